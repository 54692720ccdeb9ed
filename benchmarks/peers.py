"""The MLPs that ours is measured against, with the same layers and steps, in float32."""

import warnings
from functools import partial

import skorch
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor
from torch import nn

import sklearn_deepeval as de
from benchmarks.timing import race
from sklearn_deepeval.training._hardware import has_bfloat16

warnings.filterwarnings("ignore", category=ConvergenceWarning)

# Where torch has to emulate bfloat16, one large product takes a minute.
PRECISIONS = ("float32", "bfloat16") if has_bfloat16() else ("float32",)


class TorchMLP(nn.Sequential):
    def __init__(self, n_inputs, n_outputs, layers, dropout=0.0):
        super().__init__()
        for width in layers:
            self.extend([nn.Linear(n_inputs, width), nn.ReLU(), nn.Dropout(dropout)])
            n_inputs = width
        self.append(nn.Linear(n_inputs, n_outputs))


def three_mlps(n_inputs, n_classes, *, layers=(128, 128), epochs=30, batch_size=64, seed=0):
    """Ours, skorch's and scikit-learn's. `n_classes=None` makes regressors."""
    regress = n_classes is None
    torch.manual_seed(seed)
    return {
        "ours": (de.DropoutMLPRegressor if regress else de.DropoutMLPClassifier)(
            layers,
            max_epochs=epochs,
            batch_size=batch_size,
            early_stopping=False,
            random_state=seed,
        ),
        "skorch": (skorch.NeuralNetRegressor if regress else skorch.NeuralNetClassifier)(
            TorchMLP,
            module__n_inputs=n_inputs,
            module__n_outputs=n_classes or 1,
            module__layers=layers,
            criterion=nn.MSELoss if regress else nn.CrossEntropyLoss,
            optimizer=torch.optim.Adam,
            lr=1e-3,
            max_epochs=epochs,
            batch_size=batch_size,
            iterator_train__shuffle=True,
            iterator_valid__batch_size=4096,
            train_split=None,
            verbose=0,
        ),
        "scikit-learn": (MLPRegressor if regress else MLPClassifier)(
            hidden_layer_sizes=layers,
            max_iter=epochs,
            batch_size=batch_size,
            n_iter_no_change=epochs + 1,
            random_state=seed,
        ),
    }


def at_its_best_batch(net, X, sizes):
    """A fitted skorch net, set to predict in the fastest of these batch sizes."""

    def predict(size):
        net.iterator_valid__batch_size = size
        net.predict(X)

    seconds = race({size: partial(predict, size) for size in sizes})
    net.iterator_valid__batch_size = min(seconds, key=seconds.get)
    return net
