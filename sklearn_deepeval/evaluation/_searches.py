"""Reading a search: its scorer, its winner, and each candidate's score on each split."""

import re
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer_names

from ..fusion import Fusible
from ..inputs import Floats, Indices
from ..polynomial import PolynomialSelector
from ._estimators import final_step, is_search, parts_with, predictor, quantile_levels


def chooses(estimator: Any) -> bool:
    """Whether the final step is a search or a `PolynomialSelector`."""
    step = final_step(estimator)
    return is_search(step) or isinstance(step, PolynomialSelector)


def own_scoring(estimator: Any) -> Any:
    """The `scoring` by which an estimator tunes itself, or which its loss calls for, or None."""
    step = final_step(estimator)
    if chooses(step) and step.scoring is not None:
        return reported_scoring(step, score_key(step))
    if step in parts_with("cv", step) and is_scoring(scoring := getattr(step, "scoring", None)):
        return scoring
    return scoring_of_loss(step)


def is_scoring(value: Any) -> bool:
    return value in get_scorer_names() if isinstance(value, str) else callable(value)


def scoring_of_loss(estimator: Any) -> Any:
    """The `scoring` that matches a network's loss or any model's quantile, or None."""
    if isinstance(step := predictor(estimator), Fusible):
        return step.default_scoring()
    return "neg_mean_pinball_loss" if quantile_levels(step) else None


def reported_scoring(search: Any, key: str) -> Any:
    """The `scoring` behind a key of `cv_results_`. `PolynomialSelector`'s is squared error."""
    scoring = search.scoring
    if scoring is None and isinstance(search, PolynomialSelector) and not is_classifier(search):
        return "neg_mean_squared_error"
    if scoring is None:
        return step.default_scoring() if isinstance(step := predictor(search), Fusible) else None
    if not _has_several_metrics(search):
        return scoring
    if callable(scoring):
        return OneOfSeveral(scoring, key)
    return scoring[key] if isinstance(scoring, dict) else key


class OneOfSeveral:
    """One entry of a scorer that returns a dict."""

    def __init__(self, scorer: Any, key: str) -> None:
        self.scorer = scorer
        self.__name__ = key

    def __call__(self, model: Any, X: Any, y: Any) -> float:
        return self.scorer(model, X, y)[self.__name__]


def _refit_key(search: Any) -> str | None:
    """The metric that a search's `refit` names, if any."""
    refit = getattr(search, "refit", None)
    key = getattr(refit, "metric", refit)
    return key if isinstance(key, str) else None


def _has_several_metrics(search: Any) -> bool:
    if callable(search.scoring):  # Until it has been called, only `refit` can tell.
        return getattr(search, "multimetric_", _refit_key(search) not in {None, "score"})
    return isinstance(search.scoring, list | tuple | set | dict)


def choosing_key(search: Any, scoring: Any) -> str:
    """The key of the metric that chose the winner; of `scoring`, where `refit` does not tell."""
    untold = _has_several_metrics(search) and _refit_key(search) is None
    return score_key(search, scoring if untold else None)


def score_key(search: Any, scoring: Any = None) -> str:
    """What follows "test_" in the keys of `cv_results_` for the metric in question."""
    if not _has_several_metrics(search):
        if scoring is not None and scoring != reported_scoring(search, "score"):
            raise ValueError(
                f"The search was scored with scoring={search.scoring!r}, not {scoring!r}. "
                "Leave scoring out, or fit the search again with it."
            )
        return "score"
    key = scoring or _refit_key(search)
    known = [key] if callable(search.scoring) else list(search.scoring)
    if not isinstance(key, str) or key not in known:
        metrics = "several metrics" if callable(search.scoring) else f"the metrics {known}"
        raise ValueError(
            f"The search has {metrics}. Name one of them as scoring, as its refit, or as the "
            "metric of one_standard_error."
        )
    return key


def winning_score(search: Any, key: str) -> float:
    """The mean validation score of a fitted search's choice."""
    if hasattr(search, "best_score_"):
        score = search.best_score_
    else:
        score = search.cv_results_[f"mean_test_{key}"][search.best_index_]
    if not np.isfinite(score):
        raise ValueError(
            f"The search's winner has a validation score of {score}, so nothing was really chosen. "
            "Fit it with error_score='raise' to see why."
        )
    return float(score)


def get_all_results(search: Any) -> Mapping[str, Any]:
    """Return `cv_results_`, with every iteration of a halving search instead of only the last."""
    return getattr(search, "all_cv_results_", search.cv_results_)


def get_best_index(search: Any) -> int | None:
    """Return the index of the search's winner in `get_all_results`, or None if it has none."""
    if not hasattr(search, "all_cv_results_"):
        return getattr(search, "best_index_", None)
    iterations = search.all_cv_results_["iter"]
    return int(np.flatnonzero(iterations == iterations.max())[search.best_index_])


def candidate_scores(results: Mapping[str, Any], key: str) -> tuple[Indices, Floats]:
    """The candidates that were scored alike, and their scores, shape (candidates, splits)."""
    columns = [name for name in results if re.fullmatch(rf"split\d+_test_{re.escape(key)}", name)]
    if not columns:
        known = [name.removeprefix("mean_test_") for name in results if "mean_test_" in name]
        raise ValueError(f"The search has no scores by split for {key!r}. Its metrics are {known}.")
    scores = np.array([results[name] for name in columns], dtype=float).T
    # Successive halving gives each round other rows, so only its last contest compares.
    rounds = np.asarray(results.get("iter", np.zeros(len(scores))), dtype=int)
    contests = np.flatnonzero(np.bincount(rounds) > 1)
    candidates = np.flatnonzero(rounds == contests.max(initial=0))
    return candidates, scores[candidates]


def candidate_params(search: Any) -> list[dict[str, Any]]:
    """Each candidate's settings. Optuna keeps them in its trials."""
    results = get_all_results(search)
    return results["params"] if "params" in results else [x.params for x in search.trials_]


def magnitude(value: Any) -> float | None:
    """A parameter's value as one number: layers add up, and None, as in max_depth, is no limit."""
    if value is None:
        return np.inf
    values = value if isinstance(value, tuple | list) else [value]
    return float(sum(values)) if all(isinstance(item, Real) for item in values) else None
