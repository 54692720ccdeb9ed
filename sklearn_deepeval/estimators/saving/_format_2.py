"""Format 2 as format 3."""

from typing import Any

from ...inputs import upgrade_encoder_fields


def from_format_2(saved: dict[str, Any]) -> dict[str, Any]:
    if (model := saved["model"]) is None:
        return saved | {"format": 3}
    blueprint, encoder, networks = model["blueprint"], model["encoder"], model["networks"]
    is_resized = blueprint.get("resized") not in (None, encoder.get("shape"))
    if "module" in blueprint and (blueprint.get("augment") or is_resized):
        networks = list(map(_unwrap_user_module, networks))
    model = model | {
        "encoder": upgrade_encoder_fields(encoder),
        "networks": networks,
        "target_schema": {},
    }
    return saved | {"format": 3, "model": model}


def _unwrap_user_module(network: dict[str, Any]) -> dict[str, Any]:
    """A `Sequential` held the augmentation, the resizing and the module, and prefixed its names."""

    def strip_prefix(name: str) -> str:
        return name.partition(".")[2]

    state = network["state"] | {"frozen": list(map(strip_prefix, network["state"]["frozen"]))}
    for key in "moments", "lead":
        state[key] = {strip_prefix(name): value for name, value in state[key].items()}
    weights = {strip_prefix(name): value for name, value in network["weights"].items()}
    return network | {"weights": weights, "state": state}
