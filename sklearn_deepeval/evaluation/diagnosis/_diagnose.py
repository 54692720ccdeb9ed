"""What is wrong with this model, and what should I try next?"""

import time as clock
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...runtime import check_fraction, kept_filters, quiet
from ...splitting import Layout, Seed, as_seed
from .._estimators import final_step, holds_network, is_search, parts_with, with_final_step
from .._fitting import OUT_OF_TIME, Trial, notes_on_weights, workers
from .._searches import own_scoring
from ..baselines import aim_of, baseline_names, predict_baselines
from ..dataset import Dataset
from ..scoring import metric_for, scoring_for_rare_class
from ..splits import check_several, find_leaks, make_splits, overlap, prepare
from ._cross_validator import CrossValidator, Experiment
from ._curve import curve_experiments
from ._forecast import Curve, forecast
from ._gains import Errors, Scale
from ._remedies import Remedy, Request, propose
from ._signal import finds_signal
from ._verdict import Evidence, Tried
from .result import Diagnosis

# Few rows give noisy folds, so up to each of these sizes the folds are run once more.
REPEAT_UP_TO = (500, 4000)
REPEAT_NETWORKS_UP_TO = (1000,)


@kept_filters()
def diagnose(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    *,
    cv: Any = None,
    scoring: Any = None,
    groups: ArrayLike | None = None,
    shuffle: bool = True,
    time: Any = None,
    sample_weight: ArrayLike | None = None,
    pos_label: Any = None,
    target_score: float | None = None,
    remedies: Any = "auto",
    min_gain: float = 0.05,
    time_budget: float | None = None,
    n_jobs: int | None = None,
    random_state: Seed = 0,
) -> Diagnosis:
    """Say what is wrong with a model, by trying each remedy and forecasting the worth of more rows.

    It chooses among remedies, so keep your test rows out of X and y.

    Parameters
    ----------
    estimator : estimator, pipeline or search
        It is copied, not changed. Of a fitted search, the winner is diagnosed.
    X : array-like, DataFrame, sparse matrix or list, of n_rows
    y : array-like of shape (n_rows,) or (n_rows, n_targets)
    cv : int, splitter, list of splits or None, default=None
        None means 5 folds, run three times up to 500 rows and twice up to 4,000; for our
        networks, twice up to 1,000.
    scoring : str, callable or None, default=None
        None means a search's own `scoring`, or else accuracy, R², or what a regressor's loss
        calls for. Where a class is rare and there is no `target_score`, it means log loss or AUC.
    groups : array-like of shape (n_rows,), default=None
        Every split and subsample keeps groups whole, those inside the estimator included.
    shuffle : bool, default=True
        False means that rows are in time order: every split then trains on the past.
    time : column name or array-like of shape (n_rows,), default=None
        Puts the rows in time order, with rows of one time on one side of each split.
    sample_weight : array-like of shape (n_rows,), default=None
        Each row's weight in the scores, and in fitting every step that takes weights.
    pos_label : label or None, default=None
        The positive one of two classes. None means 1 if that is a label, or else the rarer.
    target_score : float or None, default=None
        A score known to be possible, such as human performance, in the units of `scoring`.
    remedies : "auto", Knob, dict of estimators by name, list of those, or None, default="auto"
        `["auto", Knob(...)]` adds a row of your own to the built-in table.
    min_gain : float, default=0.05
        The least relative fall in error that is worth having.
    time_budget : float or None, default=None
        Seconds. What would not end in time is left out and named. Fits are not cut short, and the
        estimator itself is always fitted on two splits at least.
    n_jobs : int or None, default=None
        Processes for the fits. If one of our networks is inside, the fits fuse instead.
    random_state : int, RandomState or None, default=0
        Seeds the splits, and any step whose own `random_state` is None.

    Returns
    -------
    Diagnosis

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> from sklearn.linear_model import LogisticRegression
    >>> result = diagnose(LogisticRegression(), *make_circles(200, noise=0.05, random_state=0))
    >>> result.verdict, result.remedies["remedy"][0]
    ('underfit', 'added polynomial features: squares and products')
    """
    _check_numbers(target_score, min_gain, time_budget)
    deadline, seed = clock.time() + (time_budget or np.inf), as_seed(random_state)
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
    scoring = own_scoring(estimator) if scoring is None else scoring
    estimator, notes = _subject(estimator)
    if (
        scoring is None
        and target_score is None
        and (scoring := scoring_for_rare_class([estimator], data))
    ):
        notes.append(f"A class is rare, so the model is judged by {scoring} rather than accuracy.")
    metric = metric_for(scoring, estimator, data)
    request = Request.parse(remedies, estimator)
    sizes = REPEAT_NETWORKS_UP_TO if holds_network(estimator) else REPEAT_UP_TO
    n_repeats = 1 + sum(len(data) <= size for size in sizes)
    planned = make_splits(cv, data, seed, default=Layout(n_repeats=n_repeats))
    check_several(len(planned))
    leaks = find_leaks(data, planned, is_timed=time is not None)

    model, everything = prepare(estimator, data, seed), [estimator, request.estimators]
    validator = CrossValidator(data, metric, deadline, fusing=holds_network(everything))
    with workers(everything, n_jobs), validator.progress:
        splits, original = validator.run_original(model, planned)
        scale, fitted = Scale.of(metric, original, splits, validator.pool), original[0].tested.model
        target = None if target_score is None else scale.target_error(target_score)
        names = baseline_names(data, with_forest=True)
        simple, remarks = predict_baselines(names, metric, data, splits, validator.pool, deadline)
        baselines = {name: scale.errors(folds) for name, folds in simple.items()}

        candidates, skipped = propose(request, estimator, fitted, data, aim_of(metric, data))
        smaller = curve_experiments(model, fitted, data, splits, seed)
        others = [
            Experiment(remedy.name, prepare(remedy.estimator, data, seed), splits, remedy.cost)
            for remedy in candidates
        ]
        with quiet():
            outcomes = validator.run_all(smaller + others)

    whole = Experiment("", model, splits, 1.0)
    curve = _curve(scale, [*reversed(smaller), whole], outcomes | {whole.name: original})
    dummy_error = baselines["dummy"].mean if "dummy" in baselines else None
    more_data, band = forecast(
        curve, len(data), dummy_error=dummy_error, target=target, min_gain=min_gain
    )
    validation, training_error = _errors(scale, original)
    learned = [validation, *(baselines[name] for name in ("linear", "forest") if name in baselines)]
    evidence = Evidence(
        scale=scale,
        validation=validation,
        training_error=training_error,
        baselines=baselines,
        has_signal=bool(names) and finds_signal([errors.estimate for errors in learned]),
        n_untried=sum(validator.skipped.get(x.name) == OUT_OF_TIME for x in candidates),
        tried=_tried(scale, validation, candidates, outcomes),
        more_data=more_data,
        target=target,
        min_gain=min_gain,
        averages=bool(parts_with("bootstrap", estimator)),
    )
    verdict, reason = evidence.finding()
    return Diagnosis(
        verdict=verdict,
        evidence=[reason, *evidence.sentences(verdict)],
        more_data=more_data,
        remedies=_remedy_table(evidence.tried),
        errors=evidence.errors(),
        error_name=scale.name,
        curve=curve.table(),
        skipped=skipped | validator.skipped,
        notes=notes + remarks + notes_on_weights([estimator], data),
        _band=band,
        leaks=leaks,
        _headline=evidence.headline(verdict, has_leaks=bool(leaks)),
    )


def _check_numbers(target_score: float | None, min_gain: float, time_budget: float | None) -> None:
    check_fraction(min_gain, "min_gain")
    if target_score is not None and not (
        isinstance(target_score, Real) and np.isfinite(target_score)
    ):
        raise ValueError(f"target_score must be a score, such as 0.95; got {target_score!r}.")
    if time_budget is not None and not (isinstance(time_budget, Real) and time_budget > 0):
        raise ValueError(f"time_budget must be a positive number of seconds; got {time_budget!r}.")


def _subject(estimator: Any) -> tuple[Any, list[str]]:
    """The estimator to diagnose, and what the user should know of that choice."""
    search = final_step(estimator)
    if not (is_search(search) and hasattr(search, "best_estimator_")):
        return estimator, []
    note = (
        "This diagnoses the search's winner. If it was chosen on these rows, its validation error "
        "is somewhat optimistic."
    )
    return with_final_step(estimator, search.best_estimator_), [note]


def _errors(scale: Scale, trials: list[Trial]) -> tuple[Errors, float]:
    """The validation errors, and the mean training error."""
    return scale.errors([trial.tested for trial in trials]), scale.training_error(trials)


def _curve(scale: Scale, sizes: list[Experiment], outcomes: dict[str, list[Trial]]) -> Curve:
    sizes = [size for size in sizes if size.name in outcomes]
    errors = [_errors(scale, outcomes[size.name]) for size in sizes]
    return Curve(
        rows=np.array([np.mean([len(train) for train, _ in size.splits]) for size in sizes]),
        training=np.array([training for _, training in errors]),
        validation=np.array([validation.by_split for validation, _ in errors]),
        overlap=overlap(scale.splits),
    )


def _tried(
    scale: Scale, original: Errors, candidates: list[Remedy], outcomes: dict[str, list[Trial]]
) -> list[Tried]:
    """The remedies that ran, best first."""
    ran = [
        (each, *_errors(scale, outcomes[each.name])) for each in candidates if each.name in outcomes
    ]
    tried = [Tried(*one, scale.gain(original, one[1], n_tried=len(ran))) for one in ran]
    return sorted(tried, key=lambda one: one.validation.mean)


def _remedy_table(tried: list[Tried]) -> pd.DataFrame:
    table = pd.DataFrame([one.gain for one in tried], columns=["gain", "low", "high"], dtype=float)
    table.insert(0, "remedy", [one.remedy.name for one in tried])
    estimators = np.empty(len(tried), dtype=object)
    for index, one in enumerate(tried):  # One at a time, or NumPy would unpack each pipeline.
        estimators[index] = one.remedy.estimator
    return table.assign(estimator=estimators)
