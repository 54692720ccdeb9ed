"""Readying a fitted MLP for rows that may differ from those of its first fit."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ...nn import ColumnScale, LinearPath
from ...training import State
from ...training.optimizers import NAMED
from .._family import Blueprint


def with_full_gain(module: nn.Module) -> dict[str, Tensor]:
    """Weights that predict the same, but are free to make large corrections to the linear path."""
    weights, layers = module.state_dict(), list(module.named_children())
    if isinstance(path := layers[-1][1], LinearPath):
        last = layers[-2][0]
        weights[f"{last}.weight"] = weights[f"{last}.weight"] * path.gain[:, None]
        weights[f"{last}.bias"] = weights[f"{last}.bias"] * path.gain
        weights[f"{layers[-1][0]}.gain"] = torch.ones_like(path.gain)
    return weights


def widened(
    module: nn.Module, weights: dict[str, Tensor], state: State, blueprint: Blueprint, n_new: int
) -> tuple[dict[str, Tensor], State]:
    """The weights and state, with inputs after the plain ones. At first they change nothing."""
    n_codes = len(blueprint["embedded_sizes"])
    n_embedded = n_codes * blueprint["embedding_size"]
    # For each tensor with an entry for each input: that axis, the entries that follow, and a fill.
    places: dict[str, tuple[int, int, int]] = {}
    is_before_first_linear = True
    for i, layer in module.named_children():
        if isinstance(layer, ColumnScale):
            places[f"{i}.change"] = 0, n_codes, 0
        elif isinstance(layer, LinearPath):
            places |= {f"{i}.{name}": (0, 0, 0) for name in ("low", "high", "weight")}
        elif isinstance(layer, nn.BatchNorm1d) and is_before_first_linear:
            fills = {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 1}
            places |= {f"{i}.{name}": (0, n_embedded, fill) for name, fill in fills.items()}
        elif isinstance(layer, nn.Linear) and is_before_first_linear:
            places[f"{i}.weight"], is_before_first_linear = (1, n_embedded, 0), False

    def widen(name: str, array: Any, *, is_weight: bool = False) -> NDArray[Any]:
        if name not in places or not np.ndim(array):
            return array
        axis, n_after, fill = places[name]
        return np.insert(array, [array.shape[axis] - n_after] * n_new, fill * is_weight, axis)

    weights = {
        name: torch.from_numpy(widen(name, tensor.numpy(), is_weight=True))
        for name, tensor in weights.items()
    }
    # Another optimiser's state may be laid out in any way, so it starts afresh.
    kept = state.moments if state.optimizer in (*NAMED, "adam", "rmsprop") else {}
    moments = {name: {key: widen(name, x) for key, x in own.items()} for name, own in kept.items()}
    lead = {name: widen(name, x) for name, x in state.lead.items()}
    return weights, replace(state, moments=moments, lead=lead)
