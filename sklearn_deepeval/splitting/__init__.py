"""Dividing rows into parts that respect classes, groups and time order."""

from ._layout import Layout, layout_of
from ._partition import Seed, Split, as_seed, count_rows, partition
from ._three_parts import train_val_test_split
from .folds import Folds

__all__ = [
    "Folds",
    "Layout",
    "Seed",
    "Split",
    "as_seed",
    "count_rows",
    "layout_of",
    "partition",
    "train_val_test_split",
]
