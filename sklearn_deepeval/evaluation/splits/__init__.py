"""Splits that keep groups whole and train on the past, outside an estimator and inside it."""

from ._cv import (
    check_several,
    check_splits,
    folds_for,
    hold_out,
    make_splits,
    overlap,
    reads_groups,
    splits_of,
)
from ._inner import prepare, reseeded, takes
from ._leaks import find_leaks

__all__ = [
    "check_several",
    "check_splits",
    "find_leaks",
    "folds_for",
    "hold_out",
    "make_splits",
    "overlap",
    "prepare",
    "reads_groups",
    "reseeded",
    "splits_of",
    "takes",
]
