"""Comparing a fitted search's candidates, from its results alone."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut, TimeSeriesSplit

from ...inputs import Indices
from ...splitting import Folds, Split, layout_of
from .._estimators import is_search
from .._searches import (
    candidate_params,
    candidate_scores,
    get_all_results,
    reported_scoring,
    score_key,
)
from ..dataset import Dataset
from ..scoring import Metric, is_row_mean, metric_for, split_interval
from ..splits import check_several, check_splits, find_leaks, overlap, reads_groups, splits_of
from .result import Comparison


def compare_candidates(
    search: Any, data: Dataset | None, scoring: Any, rope: float | None, confidence: float
) -> tuple[Comparison, dict[Hashable, int]]:
    """Compare a fitted search's candidates; also give each name's index in `get_all_results`."""
    results, key = get_all_results(search), score_key(search, scoring)
    candidates, scores = candidate_scores(results, key)
    check_several(scores.shape[1])
    names = _candidate_names(candidate_params(search), candidates)
    defined = np.isfinite(scores).all(axis=1)
    if defined.sum() < 2:
        raise ValueError(
            f"{defined.sum()} of the search's {len(scores)} candidates have a score on every "
            "split, and a comparison takes two. Fit it with error_score='raise' to see any failure."
        )

    metric = candidate_metric(search, scoring)
    splits = _splits(search, data)
    ratio = overlap(splits) if splits else _overlap_of(search.cv, scores.shape[1])
    bounds = -np.inf, np.inf if metric.best is None else metric.best
    intervals = [split_interval(row, ratio, confidence, bounds) for row in scores[defined]]
    notes = []
    if isinstance(search.cv, LeaveOneOut) and not is_row_mean(metric.name):
        notes.append(
            f"The search scored one row at a time, so these are not the {metric.name} of all "
            "the rows. Compare a dict of the candidates, which pools their predictions."
        )
    summary = pd.DataFrame(intervals, index=names[defined])
    summary.insert(0, "mean", scores[defined].mean(axis=1))
    if "mean_fit_time" in results:
        summary["fit_time"] = np.asarray(results["mean_fit_time"])[candidates[defined]]
    comparison = Comparison.of(
        pd.DataFrame(scores[defined], index=names[defined]),
        summary,
        scores[defined],
        overlap=ratio,
        failed=names[~defined].tolist(),
        scoring=metric.name,
        confidence=confidence,
        rope=rope,
        leaks=[] if data is None or splits is None else find_leaks(data, splits, is_timed=True),
        notes=notes,
    )
    return comparison, dict(zip(names, candidates.tolist(), strict=True))


def candidate_metric(search: Any, scoring: Any) -> Metric:
    """The metric by which a search's candidates are to be compared."""
    return metric_for(reported_scoring(search, score_key(search, scoring)), search)


def _candidate_names(params: list[dict[str, Any]], candidates: Indices) -> pd.Index:
    """Each candidate's settings as text, with its index too if another reads the same."""
    names = pd.Series(
        ", ".join(f"{key}={setting_text(value)}" for key, value in params[index].items())
        for index in candidates
    )
    numbered = names + " #" + pd.Series(candidates).astype(str)
    return pd.Index(names.mask(names.duplicated(keep=False), numbered))


def setting_text(value: Any) -> str:
    """A parameter's value on one line."""
    return f"{value:.6g}" if isinstance(value, float) else " ".join(str(value).split())


def _splits(search: Any, data: Dataset | None) -> list[Split] | None:
    """The search's own splits, if they can be made again."""
    if data is None or not is_search(search) or (data.groups is None and reads_groups(search.cv)):
        return None
    if data.positions is None:
        splits = splits_of(search.cv, data)
    else:  # The search saw the rows in the user's order.
        row_at = np.argsort(data.positions)
        splits = [(row_at[a], row_at[b]) for a, b in splits_of(search.cv, data.take(row_at))]
    check_splits(splits, data, search.cv)
    return splits


def _overlap_of(cv: Any, n_splits: int) -> float:
    """Test rows over training rows, from the splitter alone."""
    if isinstance(cv, list | tuple):
        return overlap(list(cv))
    if isinstance(cv, LeaveOneOut | LeaveOneGroupOut | str):
        return 1 / (n_splits - 1)
    if isinstance(cv, TimeSeriesSplit) and not (cv.test_size or cv.max_train_size or cv.gap):
        return 2 / (n_splits + 1)
    layout = layout_of(cv)
    if isinstance(cv, Folds) and not cv.shuffle:
        return 2 / (3 * n_splits - 1)
    if layout is None or (layout.test_size or 0) >= 1:
        raise ValueError(
            f"The sizes of the folds of cv={cv!r} depend on the data. "
            "Pass the X, y and groups that the search was fitted on."
        )
    share = layout.test_size or 1 / layout.n_folds
    return share / (1 - share)
