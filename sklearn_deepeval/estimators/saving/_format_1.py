"""Format 1 as format 2. It held `vars(estimator)`, and left the constants below to the code."""

import math
from typing import Any

import numpy as np

from ._tensor_names import saved_names

_TABLE = {
    "clip": 3.0,
    "softness": 0.0,
    "max_one_hot": 32,
    "cycles": [365.2425 * 86_400, 7 * 86_400.0, 86_400.0],
}
_MLP = {
    "embedding_size": 8,
    "ramp_reach": 0.15,
    "scale_speed": 15,
    "least_room": 1e-5,
    "input_norm_eps": 1e-5,
}
_PATH = "linear_path_1"
_IMAGES = {"largest_map": 56}
_DERIVED = "_multiplications", "_draws_to_predict", "_fitted_on_table"


def from_format_1(saved: dict[str, Any]) -> dict[str, Any]:
    attributes = saved["attributes"]
    kept = {name: x for name, x in attributes.items() if name not in _DERIVED}
    # Parameters and all else are restored alike, and fitted attributes are then made again.
    model = _model(saved["network"], attributes) if "network" in saved else None
    return {"format": 2, "params": kept, "others": {}, "model": model}


def _model(network: dict[str, Any], attributes: dict[str, Any]) -> dict[str, Any]:
    blueprint, encoder, targets = network["blueprint"], network["encoder"], network["targets"]
    own: dict[str, Any]
    if "module" in blueprint:
        own = {"kind": "array"} if "shape" in encoder else {"kind": "one_hot_table", **_TABLE}
    elif "input_shape" in blueprint:
        own, blueprint = {"kind": "images"}, blueprint | _IMAGES
    elif "cell" in blueprint:
        own = {"kind": "sequences", "names": None, "is_table": attributes["_fitted_on_table"]}
    else:
        own, blueprint = {"kind": "table", **_TABLE}, blueprint | _MLP
    if "middle" in encoder:  # Only a first fit reads them.
        own["extremes"] = np.zeros((2, len(encoder["middle"])))
    if "classes" in targets:
        objective = {"name": "cross_entropy", "classes": targets["classes"]}
    else:
        objective = {"name": "squared_error", "center": targets["mean"], "scale": targets["scale"]}
    used = "max_epochs", "batch_size", "learning_rate", "weight_decay"
    step = attributes["n_iter_"] * math.ceil(network["n_rows"] / attributes["batch_size_"])
    best_epochs = np.ravel(attributes["best_epoch_"]).tolist()
    features = "n_features_in_", "feature_names_in_"
    return {
        "features": {name: attributes[name] for name in features if name in attributes},
        "encoder": own | encoder,
        "objective": objective,
        "blueprint": blueprint,
        "recipe": {name: attributes[f"{name}_"] for name in used} | {"n_iter_no_change": 0},
        "n_rows": network["n_rows"],
        "full_rate": attributes["learning_rate_"],
        "history": network["history"],
        "networks": [
            {"weights": _named(weights), "best_epoch": best_epoch, "state": {"step": step}}
            for weights, best_epoch in zip(network["weights"], best_epochs, strict=True)
        ],
    }


def _named(weights: dict[str, Any]) -> dict[str, Any]:
    named = {saved: weights[name] for name, saved in saved_names(weights).items()}
    if f"{_PATH}.low" in named:
        curvature, bias = named[f"{_PATH}.curvature"].reshape(()), named[f"{_PATH}.bias"][0]
        path = {"curvature": curvature, "bias": bias, "gain": np.ones_like(bias), "knots": bias[:0]}
        path["ceiling"] = np.full_like(bias, np.finfo(np.float32).max)
        path["bend"] = np.zeros_like(curvature)
        for name in "low", "high":  # They held for the clipped values.
            x = named[f"{_PATH}.{name}"][0]
            path[name] = x / np.sqrt((1 - curvature * x * x).clip(min=_MLP["least_room"]))
        named |= {f"{_PATH}.{name}": x for name, x in path.items()}
    return named
