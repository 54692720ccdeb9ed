"""A fitted network as one torch program, from unscaled input to predictions."""

import copy
import warnings
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram

from .. import training
from ..inputs import SequenceEncoder, Sequences, TableEncoding, count_axes
from ._family import Description, Fitted


def form_of(X: Any, read: Any) -> dict[str, Any]:
    """The shape of a row and the dtype, were X one array. `read` is X as a network has read it."""
    shape, dtype = list(read.shape[1:]), getattr(read, "dtype", None)
    if isinstance(read, Sequences):
        has_three_axes, dtype = count_axes(X) > 2, read.values.dtype
        shape = shape if has_three_axes else shape[:1]
    elif isinstance(read, pd.DataFrame):
        dtype = np.float32 if (read.dtypes == np.float32).all() else np.float64
    return {"shape": shape, "dtype": np.dtype(dtype).name}


class _FromEncoded(nn.Module):
    def __init__(self, network: nn.Module, description: Description) -> None:
        super().__init__()
        self.network, self.description = network, description

    def forward(self, encoded: Tensor) -> Tensor:
        return self.description.objective.predict(self.network(encoded).double())


class _FromNumbers(_FromEncoded):
    def forward(self, X: Tensor) -> Tensor:
        return super().forward(self.description.encoder.encode_tensor(X, torch))


def export(network: nn.Module, fitted: Fitted, form: dict[str, Any] | None) -> ExportedProgram:
    """Without a `form`, as in a file of format 1, the input has the encoder's usual one."""
    encoder, kind = fitted.description.encoder, _FromNumbers
    form = form or {"shape": _usual_shape(fitted.description), "dtype": "float32"}
    shape, dtype = form["shape"], form["dtype"]
    if isinstance(encoder, SequenceEncoder) and not encoder.channels_last:
        shape = shape[::-1]
    if isinstance(encoder, TableEncoding) and not encoder.reads_numbers:
        kind, shape, dtype = _FromEncoded, getattr(encoder, "shape", [encoder.width]), "float32"  # type: ignore[assignment]
    with training.own_modes(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*_flat_weights")  # of torch's own recurrent layers
        # A copy, since the program shares its weights.
        whole = kind(copy.deepcopy(network), fitted.description).eval().requires_grad_(False)
        for weight in whole.parameters():  # torch.export.save knows no other layout.
            weight.data = weight.data.contiguous()
        rows = torch.from_numpy(np.zeros((2, *shape), dtype))
        return torch.export.export(whole, (rows,), dynamic_shapes=[{0: Dim("rows")}])


def _usual_shape(description: Description) -> list[int]:
    encoder = description.encoder
    if isinstance(encoder, TableEncoding):
        return [description.features["n_features_in_"]]
    if isinstance(encoder, SequenceEncoder):
        return [round(encoder.mean_length), len(encoder.mean)][: 2 - encoder.is_table]
    first, *others = encoder.shape
    return [*others, first] if getattr(encoder, "channels_last", False) else encoder.shape
