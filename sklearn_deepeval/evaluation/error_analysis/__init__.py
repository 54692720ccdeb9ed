"""What a model gets wrong: other metrics, weak slices, important columns and mistakes."""

from ._importances import importances
from ._sections import error_sections, plot_mistakes
from ._slices import find_slices
from ._table import prediction_table
from .held_out import HeldOut

__all__ = [
    "HeldOut",
    "error_sections",
    "find_slices",
    "importances",
    "plot_mistakes",
    "prediction_table",
]
