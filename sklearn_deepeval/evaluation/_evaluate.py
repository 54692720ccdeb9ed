"""How good is the model that a procedure chooses?"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..inputs import Indices, sample_indices
from ..runtime import check_fraction, kept_filters
from ..splitting import Layout, Seed, Split, as_seed
from ._estimators import final_step, is_search, with_final_step
from ._fitting import Trial, fit, notes_on_weights, run, run_trial, workers
from ._searches import chooses, choosing_key, own_scoring, reported_scoring, winning_score
from .dataset import Dataset
from .error_analysis import HeldOut
from .result import Evaluation
from .scoring import (
    Metric,
    Predictions,
    checked_score,
    metric_for,
    metrics_for,
    parts_to_score,
    plain_errors,
)
from .splits import find_leaks, folds_for, hold_out, make_splits, prepare, splits_of

MAX_ROWS_FOR_COST = 20_000  # For J_train and a lone J_cv. Every test row is scored.
VALIDATION_SHARE = 0.25  # Of the rows left by a test set of a fifth, which makes 60/20/20.


@kept_filters()
def evaluate(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    *,
    test_size: float = 0.2,
    cv: Any = None,
    scoring: Any = None,
    groups: ArrayLike | None = None,
    shuffle: bool = True,
    time: Any = None,
    sample_weight: ArrayLike | None = None,
    pos_label: Any = None,
    confidence: float = 0.95,
    n_jobs: int | None = None,
    random_state: Seed = 0,
) -> Evaluation:
    """Set test rows aside, fit and choose on the rest, and score the test rows once.

    Parameters
    ----------
    estimator : estimator, pipeline or search
        It is copied, not changed.
    X : array-like, DataFrame, sparse matrix or list, of n_rows
    y : array-like of shape (n_rows,) or (n_rows, n_targets)
    test_size : float or int, default=0.2
        The fraction or count of rows to set aside. Not used with `cv`.
    cv : int, splitter, list of splits or None, default=None
        If given, every split's test rows are set aside in turn: nested cross-validation.
    scoring : str, callable, list of those or None, default=None
        None means a search's own `scoring`, or else accuracy, R², or what a regressor's loss
        calls for. The first of a list is `score`, and all are in `metrics`.
    groups : array-like of shape (n_rows,), default=None
        Every split keeps groups whole, those inside the estimator included.
    shuffle : bool, default=True
        False means that rows are in time order: every split then trains on the past.
    time : column name or array-like of shape (n_rows,), default=None
        Puts the rows in time order, with rows of one time on one side of each split.
    sample_weight : array-like of shape (n_rows,), default=None
        Each row's weight in the scores, and in fitting every step that takes weights.
    pos_label : label or None, default=None
        The positive one of two classes. None means 1 if that is a label, or else the rarer.
    confidence : float, default=0.95
    n_jobs : int or None, default=None
        Processes for the fits. If one of our networks is inside, the fits fuse instead.
    random_state : int, RandomState or None, default=0
        Seeds the splits, and any step whose own `random_state` is None.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 9]})
    >>> result = evaluate(search, *load_digits(return_X_y=True))
    >>> 0.95 < result.interval.low < result.score < result.interval.high
    True
    """
    check_fraction(confidence, "confidence")
    data = Dataset.read(
        estimator,
        X,
        y,
        groups=groups,
        shuffle=shuffle,
        cv=cv,
        time=time,
        sample_weight=sample_weight,
        pos_label=pos_label,
    )
    if is_search(final_step(estimator)) and not final_step(estimator).refit:
        raise ValueError("A search with refit=False leaves no model to test. Pass refit=True.")
    seed, used = as_seed(random_state), own_scoring(estimator) if scoring is None else scoring
    metrics = metrics_for(used, estimator, data)
    if cv is None:
        splits = [hold_out(data, test_size, seed)]
    else:
        splits = make_splits(cv, data, seed, default=Layout())
    leaks = find_leaks(data, splits, is_timed=time is not None)

    named = scoring[0] if isinstance(scoring, list | tuple) else scoring
    key = choosing_key(final_step(estimator), named) if chooses(estimator) else ""
    study = _Study(prepare(estimator, data, seed), data, metrics, key, seed)
    with workers(estimator, n_jobs):
        model, trials, validation = (
            study.holdout(splits[0]) if len(splits) == 1 else study.nested(splits)
        )
    folds = [trial.tested for trial in trials]
    search_score, optimism = study.optimism(model, folds)
    errors = _error_table(trials, validation)
    held_out, score, baselines, notes = HeldOut.of(folds, splits, metrics, used, confidence)
    return Evaluation(
        score=score.score,
        interval=score.interval,
        scoring=score.scoring,
        confidence=confidence,
        estimator=model,
        errors=errors,
        baselines=baselines,
        search_score=search_score,
        optimism=optimism,
        leaks=leaks,
        notes=notes + notes_on_weights([estimator], data),
        splits=[(data.position_of(train), data.position_of(test)) for train, test in splits],
        _held_out=held_out,
        _search_scoring=study.search_metric(final_step(model)).name if chooses(model) else "",
    )


Errors = dict[str, float]


@dataclass(frozen=True)
class _Study:
    """The fits behind one evaluation. Each way gives the model, its trials, and J_cv by split."""

    estimator: Any
    data: Dataset
    metrics: Sequence[Metric]
    search_key: str  # Names a search's own metric in its `cv_results_`.
    seed: int

    def holdout(self, split: Split) -> tuple[Any, list[Trial], list[Errors]]:
        tasks: list[Any] = [partial(self._trial, split)]
        if not chooses(self.estimator):  # Submitted with the main fit, so that the two can fuse.
            tasks.append(partial(self._validate_once, split[0]))
        trial, *validation = run(tasks)
        model = trial.tested.model
        return model, [trial.on(self.data)], validation or self._validate_winner(model, split[0])

    def nested(self, splits: list[Split]) -> tuple[Any, list[Trial], list[Errors]]:
        rows = np.arange(len(self.data))
        if self.data.shuffle:
            rows = np.random.default_rng(self.seed).permutation(rows)
        tasks: list[Any] = [partial(self._trial, split) for split in splits]
        model, *trials = run([partial(fit, self.estimator, self.data, rows), *tasks])
        validation = self._validate_winner(model, rows) if chooses(self.estimator) else []
        return model, [trial.on(self.data) for trial in trials], validation

    def optimism(self, model: Any, folds: list[Predictions]) -> tuple[float | None, float | None]:
        """The score that a search gave its winner, and how far that is above the test score."""
        if not chooses(search := final_step(model)):
            return None, None
        for fold in folds:
            winning_score(final_step(fold.model), self.search_key)  # Refuses a choice among NaN.
        metric = self.search_metric(search)
        own = winning_score(search, self.search_key)
        return own, own - checked_score(metric, parts_to_score(metric, folds))

    def search_metric(self, search: Any) -> Metric:
        return metric_for(reported_scoring(search, self.search_key), search, self.data)

    def _trial(self, split: Split) -> Trial:
        return run_trial(
            self.estimator,
            self.data,
            split,
            self.metrics,
            n_training_rows=MAX_ROWS_FOR_COST,
            keep_model=True,
            responses=["predict", "predict_proba"],
        )

    def _validate_winner(self, model: Any, rows: Indices) -> list[Errors]:
        """The errors of a search's choice on the search's own validation rows.

        The winner is fitted again on those splits, unless the search's scores already give them.
        """
        search = final_step(model)
        metric, score = self.search_metric(search).name, winning_score(search, self.search_key)
        if metric == "neg_mean_squared_error" and not (
            self.data.classification or self.data.quantiles
        ):
            return [{"half_squared_error": -score / 2}]
        if metric == "accuracy" and not hasattr(search, "predict_proba"):
            return [{"misclassified": 1 - score}]
        if not is_search(search):
            return [self._validate_once(rows)]
        inner = splits_of(search.cv, self.data.take(rows))
        winner = with_final_step(model, search.best_estimator_)
        return run([partial(self._errors, winner, (rows[a], rows[b])) for a, b in inner])

    def _validate_once(self, rows: Indices) -> Errors:
        """The errors on one validation set, taken from the training rows."""
        folds = folds_for(Layout(test_size=VALIDATION_SHARE), self.data, self.seed)
        ((train, validation),) = splits_of(folds, self.data.without_features().take(rows))
        return self._errors(
            self.estimator, (rows[train], sample_indices(rows[validation], MAX_ROWS_FOR_COST))
        )

    def _errors(self, estimator: Any, split: Split) -> Errors:
        model = fit(estimator, self.data, split[0])
        return plain_errors(Predictions.of(model, self.data, split[1], split[0]))


def _error_table(trials: list[Trial], validation: list[Errors]) -> pd.DataFrame:
    """Without validation errors, nothing was chosen, and J_cv is J_test."""
    folds = [trial.tested for trial in trials]
    tested = plain_errors(Predictions.pooled(folds))
    by_split = {
        "J_train": [trial.training_errors for trial in trials],
        "J_cv": validation or [tested],
        "J_test": [tested],
    }
    return pd.DataFrame(
        {name: pd.DataFrame(found).mean() for name, found in by_split.items()}
    ).dropna()
