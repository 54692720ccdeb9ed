"""The fields of format 2's encoders, as those of format 3."""

from typing import Any

import numpy as np


def upgrade_encoder_fields(fields: dict[str, Any]) -> dict[str, Any]:
    if "unit" in fields:  # Images, whose files were always decoded to 8 bits.
        return fields | {"dtype": "uint8" if fields["unit"] == 255 else "float32"}
    if "mean_length" in fields:  # Sequences, which were not compressed.
        return fields | {"clip": np.inf}
    if "columns" not in fields:
        return fields
    names = {"middle": "medians", "flagged": "missing_indicator_indices"}
    fields = {names.get(name, name): x for name, x in fields.items() if name != "is_picture"}
    return fields | {"columns": fields["columns"] and list(map(_upgrade_column, fields["columns"]))}


def _upgrade_column(column: dict[str, Any]) -> dict[str, Any]:
    column = dict(column)
    if column.pop("is_percent", False):
        column["max_ambiguous"] = 1.0
    if column["kind"] == "time":
        column["has_fixed_century"] = True
    if column["kind"] == "category":
        column["unknown_share"] = 1.01 - column.pop("known_share", 0)
    return column
