"""From a user's `cv` to splits that keep groups whole and train on the past."""

from copy import copy
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn import model_selection as ms
from sklearn.utils.metadata_routing import get_routing_for_object

from ...runtime import check_fraction, quiet
from ...splitting import Folds, Layout, Split, layout_of
from ..dataset import Dataset


def folds_for(layout: Layout, data: Dataset, seed: int) -> Folds:
    """A splitter of this layout that suits the data."""
    return Folds(
        **layout._asdict(),
        stratify=data.strata is not None,
        grouped=data.groups is not None,
        shuffle=data.shuffle,
        random_state=seed,
    )


def converted(cv: Any, data: Dataset, seed: int) -> Any:
    """`cv`, or its like if it would ignore the groups or the time order."""
    if data.shuffle and (data.groups is None or reads_groups(cv)):
        return _seeded(cv, seed)
    if isinstance(cv, ms.LeaveOneOut) or (isinstance(cv, str) and cv == "loo"):
        return ms.LeaveOneGroupOut() if data.shuffle else folds_for(Layout(), data, seed)
    layout = layout_of(cv)
    if isinstance(cv, ms.TimeSeriesSplit) and data.groups is not None and not cv.gap:
        layout = Layout(cv.n_splits)
    return cv if layout is None else folds_for(layout, data, seed)


def _seeded(cv: Any, seed: int) -> Any:
    """`cv`, or a copy with a seed if it would draw other rows each time."""
    if getattr(cv, "random_state", seed) is None and getattr(cv, "shuffle", True):
        cv = copy(cv)
        cv.random_state = seed
    return cv


def reads_groups(cv: Any) -> bool:
    """Whether a splitter asks for groups."""
    return bool(get_routing_for_object(cv).consumes("split", ["groups"]))


def make_splits(cv: Any, data: Dataset, seed: int, *, default: Layout) -> list[Split]:
    """The checked splits that a public function's `cv` stands for."""
    if cv is None or isinstance(cv, Real):
        layout = default if cv is None else layout_of(cv)
        assert layout is not None
        cv = folds_for(layout, data, seed)
    splits = splits_of(converted(cv, data, seed), data)
    if data.positions is not None and lists_rows(cv):  # They count in the user's order.
        row_at = np.argsort(data.positions)
        splits = [(np.sort(row_at[train]), np.sort(row_at[test])) for train, test in splits]
    check_splits(splits, data, cv)
    check_classes(splits, data)
    return splits


def lists_rows(cv: Any) -> bool:
    """Whether `cv` names the rows of its splits, rather than saying how to draw them."""
    draws = cv is None or isinstance(cv, Real | str) or hasattr(cv, "split")
    return isinstance(cv, ms.PredefinedSplit) or not draws


def splits_of(cv: Any, data: Dataset) -> list[Split]:
    """The splits that scikit-learn would make with this `cv`, with no time on both sides."""
    splitter = ms.check_cv(cv, data.target, classifier=data.classification)
    groups = data.stamps if data.groups is None and isinstance(cv, Folds) else data.groups
    with quiet():  # Splitters that have no use for groups say so.
        pairs = list(splitter.split(data.X, data.target, groups))
    rows = np.arange(len(data))
    splits = [(rows[train], rows[test]) for train, test in pairs]
    if (stamps := data.stamps) is None or lists_rows(cv):
        return splits
    return [(train[~np.isin(stamps[train], stamps[test])], test) for train, test in splits]


def hold_out(data: Dataset, test_size: float, seed: int) -> Split:
    """Training and test rows. Test rows are a plain random sample unless that starves a class.

    Stratifying always would fix the share of each class among them, and an interval drawn from the
    test rows alone would then be too wide wherever one class makes most of the errors.
    """
    if isinstance(test_size, Integral):
        if not 0 < test_size < len(data):
            raise ValueError(
                f"test_size={test_size} must be a count between 0 and {len(data)} rows."
            )
    else:
        check_fraction(test_size, "test_size")
    folds = folds_for(Layout(test_size=test_size), data, seed)
    folds.stratify = False
    (split,) = splits_of(folds, data)
    if data.strata is not None and any(_starves_a_class(rows, data.strata) for rows in split):
        folds.stratify = True
        (split,) = splits_of(folds, data)
    check_classes([split], data)
    return split


def _starves_a_class(rows: np.ndarray, strata: np.ndarray) -> bool:
    expected = np.bincount(strata) * len(rows) / len(strata)
    found = np.bincount(strata[rows], minlength=len(expected))
    return bool(expected.min() < 10 or (found < expected / 2).any())


def check_splits(splits: list[Split], data: Dataset, cv: Any) -> None:
    """Refuse splits that let a model see the rows, the groups or the time that it is scored on."""
    shown = f"cv={cv!r}" if hasattr(cv, "split") or cv is None or isinstance(cv, Real) else "cv"
    if not splits or not all(len(rows) for split in splits for rows in split):
        raise ValueError(f"{shown} gives no splits, or an empty one. Pass a number of folds.")
    units = np.arange(len(data)) if data.groups is None else pd.factorize(data.groups)[0]
    times = np.arange(len(data)) if data.stamps is None else data.stamps
    for train, test in splits:
        if np.isin(units[test], units[train], kind="table").any():
            raise ValueError(
                f"{shown} puts a {'row' if data.groups is None else 'group'} on both sides of a "
                "split. Use a splitter that does not, such as GroupKFold for groups."
            )
        if not data.shuffle and times[train].max() >= times[test].min():
            raise ValueError(
                f"{shown} trains on rows that come after those it scores, but the rows are "
                "in time order. Use TimeSeriesSplit, or a number of folds."
            )


def check_several(n_splits: int) -> None:
    """Refuse a single split, where the spread over splits is needed."""
    if n_splits < 2:
        raise ValueError("One split cannot show how scores vary. Use a cv with two or more.")


def check_classes(splits: list[Split], data: Dataset) -> None:
    """Refuse splits in which a model would be scored on a class that it has never seen."""
    if data.strata is None:
        return
    if data.target.dtype.kind == "f" and (data.target % 1).any():
        raise ValueError("The estimator is a classifier, but y holds fractions. Use a regressor.")
    counts = data.counts
    if len(counts) == 1:
        raise ValueError(f"y holds only the class {data.target.tolist()[0]!r}. Pass two or more.")
    for train, _ in splits:
        unseen = np.bincount(data.strata[train], minlength=len(counts)) == 0
        rare = np.flatnonzero(unseen | (counts == 1))
        if len(rare):
            label = data.classes.tolist()[rare[0]]
            raise ValueError(
                f"Class {label!r}, with {counts[rare[0]]} of the rows, is too rare to split: it "
                "cannot be both trained on and scored. Merge it with another class, drop it, or "
                "gather more of it."
            )


def overlap(splits: list[Split]) -> float:
    """Test rows over training rows: what makes the scores of different splits correlated."""
    return sum(len(test) for _, test in splits) / sum(len(train) for train, _ in splits)
