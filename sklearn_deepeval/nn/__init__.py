"""The architectures, one a file, as plain torch modules."""

from ._activations import ACTIVATIONS
from ._augment import AUGMENTATIONS, Augment, Resize, prepend_layers
from ._average import Average
from ._cnn import CNN
from ._convolutional import ConvNet
from ._densenet import DenseNet
from ._inference import fold_batch_norm, trial_run
from ._mlp import MLP, WIDE_INPUTS
from ._modes import batch_norms, evaluating, frozen_parts
from ._output import Head
from ._published import PUBLISHED, in_our_names, layer_names, published_network
from ._random import (
    Dropout,
    DropoutMask,
    RandomLayer,
    bit_patterns,
    restore_streams,
    seed_layers,
    stream_states,
    use_random_source,
)
from ._resnet import BLOCKS, ResNet
from ._rnn import CELLS, RNN
from ._table_layers import (
    CategoryEmbedding,
    ClippedLinearPath,
    ColumnScale,
    LinearPath,
    Ramps,
    fixed_layers,
)
from ._weights import initialize, outline

__all__ = [
    "ACTIVATIONS",
    "AUGMENTATIONS",
    "BLOCKS",
    "CELLS",
    "CNN",
    "MLP",
    "PUBLISHED",
    "RNN",
    "WIDE_INPUTS",
    "Augment",
    "Average",
    "CategoryEmbedding",
    "ClippedLinearPath",
    "ColumnScale",
    "ConvNet",
    "DenseNet",
    "Dropout",
    "DropoutMask",
    "Head",
    "LinearPath",
    "Ramps",
    "RandomLayer",
    "ResNet",
    "Resize",
    "batch_norms",
    "bit_patterns",
    "evaluating",
    "fixed_layers",
    "fold_batch_norm",
    "frozen_parts",
    "in_our_names",
    "initialize",
    "layer_names",
    "outline",
    "prepend_layers",
    "published_network",
    "restore_streams",
    "seed_layers",
    "stream_states",
    "trial_run",
    "use_random_source",
]
