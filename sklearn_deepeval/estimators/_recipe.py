"""Settling "auto": a family's recipe, adapted to the optimiser and overruled by the parameters."""

import math
from typing import NamedTuple

import torch

from ..training.optimizers import NAMED, OptimizerSettings, default_of
from ._family import Description, Family, Recipe

# SGD's steps follow the size of the gradient, and its decay is part of the gradient.
_SGD_RATE, _SGD_DECAY = 0.05, 5e-4
_SGD = "sgd", torch.optim.SGD
_IN_OPTIMIZER_PARAMS = {"learning_rate": "lr", "weight_decay": "weight_decay"}
# A stream may pass its rows only a few times, so it takes more steps on them.
_STEPS_A_CHUNK, _LEAST_BATCH = 8, 8


class Chunk(NamedTuple):
    """The rows of one call to `partial_fit`."""

    n_rows: int
    unexplained: float | None  # the recent training loss over a constant's, where it is known


def settle(network: Family, description: Description, n_rows: int, chunk: Chunk | None) -> Recipe:
    """For `n_rows` in all, which include any chunk."""
    defaults = _for_optimizer(network._recipe(description, n_rows), optimizer_kind(network))
    if chunk is not None:
        batch_size = min(max(chunk.n_rows // _STEPS_A_CHUNK, _LEAST_BATCH), defaults.batch_size)
        if optimizer_kind(network) in _SGD:  # Nothing evens out the noise of its smaller batches.
            rate = defaults.learning_rate * batch_size / defaults.batch_size
            defaults = defaults._replace(learning_rate=rate)
        defaults = network._stream_recipe(defaults, chunk.unexplained)
        defaults = defaults._replace(batch_size=batch_size)
    settled, params = {}, network.optimizer_params or {}
    for name, default in defaults._asdict().items():
        given = getattr(network, name)
        if (alias := _IN_OPTIMIZER_PARAMS.get(name, "")) in params:
            if given not in ("auto", params[alias]):
                raise ValueError(
                    f"{name}={given!r}, but optimizer_params has {alias}={params[alias]!r}. Pass "
                    "only one of them."
                )
            given = params[alias]
        settled[name] = default if given == "auto" else type(default)(given)
    return Recipe(**settled if chunk is None else settled | {"max_epochs": 1})


def for_update(
    network: Family, recipe: Recipe, share: float, full_rate: float, *, stops: bool
) -> Recipe:
    """For a warm start on a `share` of the rows that the network has been fitted on before.

    It moves the network little, unless the user has changed the learning rate for it.
    """
    if network.learning_rate != "auto" and recipe.learning_rate != full_rate:
        return recipe
    if network.max_epochs == "auto" and not stops:
        recipe = recipe._replace(max_epochs=math.ceil(recipe.max_epochs * math.sqrt(share)))
    return recipe._replace(learning_rate=recipe.learning_rate * share)


def optimizer_settings(network: Family, recipe: Recipe) -> OptimizerSettings:
    given = dict(network.optimizer_params or {})
    if network.optimizer == "auto" and optimizer_kind(network) == network._auto_optimizer()[0]:
        given = network._auto_optimizer()[1] | given
    params = {name: x for name, x in given.items() if name not in _IN_OPTIMIZER_PARAMS.values()}
    settings = OptimizerSettings(
        optimizer_kind(network), recipe.learning_rate, recipe.weight_decay, params
    )
    settings.check()
    return settings


def optimizer_kind(network: Family) -> str | type:
    """With arguments that only torch's AdamW takes, "auto" is that."""
    if network.optimizer != "auto":
        return network.optimizer
    name = network._auto_optimizer()[0]
    known = {*NAMED[name], *_IN_OPTIMIZER_PARAMS.values()}
    return name if known.issuperset(network.optimizer_params or ()) else "adamw"


def _for_optimizer(recipe: Recipe, kind: str | type) -> Recipe:
    if kind in ("adamw", "muon", torch.optim.AdamW):
        return recipe
    if kind in _SGD:
        return recipe._replace(learning_rate=_SGD_RATE, weight_decay=_SGD_DECAY)
    # Adam's relatives do well at AdamW's rate. The few that need a larger one have it as default.
    rate = max(recipe.learning_rate, default_of(kind, "lr") or 0)
    decay = default_of(kind, "weight_decay") or 0
    return recipe._replace(learning_rate=float(rate), weight_decay=float(decay))
