"""Names for a module's tensors that say what each layer is, where torch says only where it stands.

"5.weight" becomes "linear_2.weight". Layers without tensors, such as dropout, are not counted, so
adding or removing one renames nothing.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

# A layer is known by a tensor that only its kind has.
_KINDS = {
    "running_mean": "batch_norm",
    "centre": "standardize",
    "slope": "ramps",
    "vectors": "category_embedding",
    "change": "column_scale",
    "low": "linear_path",
    "weight_hh_l0": "recurrent",
}
_BY_AXES_OF_WEIGHT = {2: "linear", 3: "conv", 4: "conv", 5: "conv"}


def saved_names(state_dict: Mapping[str, Any]) -> dict[str, str]:
    """The name under which each tensor or array is saved."""
    own_tensors: dict[str, dict[str, int]] = defaultdict(dict)  # axes by name, for each layer
    for name, value in state_dict.items():
        layer, _, tensor = name.rpartition(".")
        own_tensors[layer][tensor] = value.ndim
    renamed, counts = {"": ""}, Counter[tuple[str, str]]()

    def rename(path: str) -> str:
        if path not in renamed:
            parent, _, name = path.rpartition(".")
            if name.isdigit():
                kind = _kind(own_tensors.get(path, {}))
                counts[parent, kind] += 1
                name = f"{kind}_{counts[parent, kind]}"
            renamed[path] = f"{rename(parent)}.{name}".removeprefix(".")
        return renamed[path]

    return {name: rename(name) for name in state_dict}


def _kind(tensors: dict[str, int]) -> str:
    known = [kind for tensor, kind in _KINDS.items() if tensor in tensors]
    other = _BY_AXES_OF_WEIGHT.get(tensors.get("weight", 0), "layer") if tensors else "block"
    return known[0] if known else other
