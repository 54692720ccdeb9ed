"""The saved form of a network: plain values and arrays, under the names written out below.

Any change to what these names hold, be it a blueprint, the fields of an encoder or an objective, or
a module's tensors, needs a new `FORMAT`, a converter beside `_format_1`, and new fixtures beside
the old ones in tests/saving.
"""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn

from ...inputs import (
    ArrayEncoder,
    ImageEncoder,
    OneHotTableEncoding,
    SequenceEncoder,
    TableEncoding,
)
from ...runtime import check_format, migrate_metadata_request
from ...training import State, freeze, own_modes
from ...training.objectives import LOSSES, CrossEntropy, CustomRegression, Multilabel
from .._attributes import fitted_attributes, members
from .._family import Description, Family, Fitted, Recipe
from ._format_1 import from_format_1
from ._format_2 import from_format_2
from ._tensor_names import saved_names

FORMAT = 3

_ENCODERS: list[Any] = [
    ArrayEncoder,
    ImageEncoder,
    OneHotTableEncoding,
    SequenceEncoder,
    TableEncoding,
]


def save(network: Family) -> dict[str, Any]:
    fields = {field.name: field for field in dataclasses.fields(network)}
    params = {name: getattr(network, name) for name, field in fields.items() if field.init}
    if isinstance(params["device"], torch.device):
        params["device"] = str(params["device"])
    return {
        "format": FORMAT,
        "params": params,
        "model": _model(network) if hasattr(network, "module_") else None,
        # What scikit-learn or the user has put on it, such as requests for metadata.
        "others": {name: x for name, x in vars(network).items() if name not in fields},
    }


def _model(network: Family) -> dict[str, Any]:
    fitted, description = network._fitted, network._fitted.description
    networks = zip(members(network), fitted.states, np.ravel(network.best_epoch_), strict=True)
    return {
        "features": description.features,
        "encoder": {"kind": description.encoder.kind, **_fields(description.encoder)},
        "objective": {"name": description.objective.name, **_fields(description.objective)},
        "blueprint": description.blueprint,
        "target_schema": description.target_schema,
        "recipe": fitted.recipe._asdict(),
        "n_rows": fitted.n_rows,
        "full_rate": fitted.full_rate,
        "form": fitted.form,
        "history": {name: column.to_numpy() for name, column in network.history_.items()},
        "networks": [_network(*parts) for parts in networks],
    }


def _network(module: nn.Module, state: State, best_epoch: int) -> dict[str, Any]:
    names = saved_names(weights := module.state_dict())
    return {
        "weights": {names[name]: tensor.numpy(force=True) for name, tensor in weights.items()},
        "best_epoch": int(best_epoch),
        "state": _fields(state.renamed(names)),
    }


def restore(network: Family, saved: dict[str, Any]) -> None:
    check_format(network, saved["format"], FORMAT)
    if saved["format"] == 1:
        saved = from_format_1(saved)
    if saved["format"] == 2:
        saved = from_format_2(saved)
    # A parameter that is newer than the file has its default.
    defaults = {field.name: field.default for field in dataclasses.fields(network) if field.init}
    network.__dict__.update(defaults | saved["params"] | saved["others"])
    migrate_metadata_request(network)
    if saved["model"] is not None:
        with own_modes():
            network.__dict__.update(_attributes(network, saved["model"]))


def _attributes(network: Family, model: dict[str, Any]) -> dict[str, Any]:
    encoders = {encoder.kind: encoder for encoder in _ENCODERS}
    objectives: dict[str, Any] = {x.name: x for x in (CrossEntropy, Multilabel, CustomRegression)}
    encoder, objective = dict(model["encoder"]), dict(model["objective"])
    description = Description(
        model["features"],
        encoders[encoder.pop("kind")](**encoder),
        (objectives | LOSSES)[objective.pop("name")](**objective),
        model["blueprint"],
        model["target_schema"],
    )
    modules, states = [], []
    for saved in model["networks"]:
        module, row_cost, samples = network._build(description, seed=0)
        names = {saved: own for own, saved in saved_names(module.state_dict()).items()}
        module.load_state_dict(
            {names[name]: torch.tensor(x) for name, x in saved["weights"].items()}
        )
        states.append(State(**saved["state"]).renamed(names))
        if states[-1].frozen:
            freeze(module, states[-1].frozen)
        modules.append(module.eval())
    fitted = Fitted(
        description,
        Recipe(**model["recipe"]),
        model["n_rows"],
        model["full_rate"],
        states,
        row_cost,
        samples,
        model.get("form"),
    )
    best_epochs = [saved["best_epoch"] for saved in model["networks"]]
    return fitted_attributes(network, fitted, modules, pd.DataFrame(model["history"]), best_epochs)


def _fields(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
