"""Scoring several models on the same splits."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...inputs import Floats
from ...runtime import check_count, check_fraction, kept_filters
from ...splitting import Layout, Seed, Split, as_seed
from .._estimators import final_step, parts_with, predictor, quantile_levels, task_of
from .._fitting import Trial, notes_on_weights, run, run_trial, workers
from .._searches import scoring_of_loss
from ..dataset import Dataset
from ..scoring import Estimate, Metric, metric_for, must_pool, scoring_for_rare_class, split_scores
from ..splits import check_several, find_leaks, make_splits, overlap, prepare, reseeded
from ._candidates import compare_candidates
from .result import Comparison

# With more folds or repeats the corrected test calls equal but unstable models different too often.
DEFAULT_SPLITS = Layout(n_folds=4, n_repeats=3)


@kept_filters()
def compare(
    estimators: Any,
    X: Any = None,
    y: ArrayLike | None = None,
    *,
    cv: Any = None,
    scoring: Any = None,
    groups: ArrayLike | None = None,
    shuffle: bool = True,
    time: Any = None,
    sample_weight: ArrayLike | None = None,
    pos_label: Any = None,
    rope: float | None = None,
    n_seeds: int = 1,
    confidence: float = 0.95,
    n_jobs: int | None = None,
    random_state: Seed = 0,
) -> Comparison:
    """Score models on the same splits, and say which differences are more than noise.

    Parameters
    ----------
    estimators : dict of estimators by name, a fitted search, or a pipeline that ends in one
        A search's candidates are compared from its `cv_results_`, and nothing is fitted.
    X : array-like, DataFrame, sparse matrix or list, of n_rows
    y : array-like of shape (n_rows,) or (n_rows, n_targets)
        A fitted search needs X and y only if its `cv` does not tell the sizes of its folds.
    cv : int, splitter, list of splits or None, default=None
        None means 4 folds, repeated 3 times.
    scoring : str, callable or None, default=None
        None means accuracy or R², or what the models' loss calls for. Where a class is rare and
        there is no `rope`, it means log loss or the AUC. For a search with several metrics, it is
        the name of one.
    groups : array-like of shape (n_rows,), default=None
        Every split keeps groups whole, those inside the estimators included.
    shuffle : bool, default=True
        False means that rows are in time order: every split then trains on the past.
    time : column name or array-like of shape (n_rows,), default=None
        Puts the rows in time order, with rows of one time on one side of each split.
    sample_weight : array-like of shape (n_rows,), default=None
        Each row's weight in the scores, and in fitting every step that takes weights.
    pos_label : label or None, default=None
        The positive one of two classes. None means 1 if that is a label, or else the rarer.
    rope : float or None, default=None
        Differences in score smaller than this are of no practical interest.
    n_seeds : int, default=1
        Fit each randomised estimator this often on each split, with new seeds.
    confidence : float, default=0.95
    n_jobs : int or None, default=None
        Processes for the fits. If one of our networks is inside, the fits fuse instead.
    random_state : int, RandomState or None, default=0
        Seeds the splits, and any step whose own `random_state` is None.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from sklearn.svm import SVC
    >>> X, y = make_moons(noise=0.352, random_state=1)
    >>> models = {"rbf": SVC(), "linear": SVC(kernel="linear")}
    >>> models["quadratic"] = SVC(kernel="poly", degree=2)
    >>> compare(models, X, y, scoring="roc_auc").tied
    ['rbf', 'linear']
    """
    check_fraction(confidence, "confidence")
    check_count(n_seeds, "n_seeds", least=1)
    if rope is not None and not (isinstance(rope, Real) and rope >= 0):
        raise ValueError(f"rope must be a difference in score, such as 0.01; got {rope!r}.")
    search = final_step(estimators)
    if hasattr(search, "cv_results_"):
        if n_seeds > 1 or any(x is not None for x in (cv, sample_weight, pos_label)):
            raise ValueError(
                "A fitted search is compared on its own splits, seeds and scores. Leave out cv, "
                "n_seeds, sample_weight and pos_label, or pass a dict of estimators."
            )
        data = (
            None
            if X is None
            else Dataset.read(search, X, y, groups=groups, shuffle=shuffle, time=time)
        )
        return compare_candidates(search, data, scoring, rope, confidence)[0]

    _check_models(estimators)
    models, seed = list(estimators.values()), as_seed(random_state)
    data = Dataset.read(
        models[0],
        X,
        y,
        groups=groups,
        shuffle=shuffle,
        cv=cv,
        time=time,
        sample_weight=sample_weight,
        pos_label=pos_label,
    )
    data = replace(data, quantiles=max(map(quantile_levels, models), key=len))
    if scoring is None:
        scoring = _scoring_of_losses(models) or (
            scoring_for_rare_class(models, data) if rope is None else None
        )
    metric = metric_for(scoring, models[0], data)
    splits = make_splits(cv, data, seed, default=DEFAULT_SPLITS)
    check_several(len(splits))
    leaks = find_leaks(data, splits, is_timed=time is not None)
    with workers(estimators, n_jobs):
        trials = _run_trials(estimators, data, splits, metric, n_seeds, seed)

    tested = [[[x.tested for x in by_seed] for by_seed in by_split] for by_split in trials]
    pool = any(must_pool(metric, [x for own in by_split for x in own]) for by_split in tested)
    summary, notes = [], notes_on_weights(models, data)
    for name, by_split, own in zip(estimators, tested, trials, strict=True):
        folds = [fold for by_seed in by_split for fold in by_seed]
        score = Estimate.of(metric, folds, overlap(splits), pool=pool, name=repr(name)).summary(
            confidence
        )
        seconds = np.mean([[x.seconds for x in by_seed] for by_seed in own])
        row = {"mean": score.score, **score.interval._asdict(), "fit_time": seconds}
        seeded = (
            np.array(
                [
                    split_scores(metric, [[x] for x in own], pool)
                    for own in zip(*by_split, strict=True)
                ]
            )
            if n_seeds > 1
            else None
        )
        summary.append(row if seeded is None else row | _noise(seeded.T))
        notes += [f"There is no interval for one model alone. {score.note}"] * bool(score.note)
    if pool:
        notes.append(f"The folds are small, so {metric.name} is that of all their rows together.")
    names = pd.Index(list(estimators), tupleize_cols=False)
    return Comparison.of(
        pd.DataFrame([split_scores(metric, by_split, False) for by_split in tested], index=names),
        pd.DataFrame(summary, index=names),
        np.array([split_scores(metric, by_split, pool) for by_split in tested]),
        overlap=overlap(splits),
        failed=[],
        scoring=metric.name,
        confidence=confidence,
        rope=rope,
        leaks=leaks,
        notes=list(dict.fromkeys(notes)),
    )


def _scoring_of_losses(models: list[Any]) -> Any:
    """Models of one loss are judged by it, and so is any model beside them."""
    found = {
        quantile_levels(x) or predictor(x).loss: own for x in models if (own := scoring_of_loss(x))
    }
    return next(iter(found.values())) if len(found) == 1 else None


def _check_models(estimators: Any) -> None:
    if not isinstance(estimators, Mapping):
        raise TypeError(
            "Pass a dict of estimators by name, or a search that has been fitted; "
            f"got {estimators!r:.80}."
        )
    if len(estimators) < 2:
        raise ValueError(f"A comparison takes two models or more; got {len(estimators)}.")
    classifiers = [name for name, model in estimators.items() if task_of(model) == "classifier"]
    if 0 < len(classifiers) < len(estimators):
        raise ValueError(f"Only {classifiers} are classifiers. Compare models of one kind.")


def _run_trials(
    estimators: Mapping[Hashable, Any],
    data: Dataset,
    splits: list[Split],
    metric: Metric,
    n_seeds: int,
    seed: int,
) -> list[list[list[Trial]]]:
    """Every fit, by model, split and seed."""
    seeds = np.random.default_rng(seed).integers(2**30, size=(len(splits), n_seeds)).tolist()
    tasks = []
    for name, estimator in estimators.items():
        model = prepare(estimator, data, seed)
        randomised = n_seeds > 1 and parts_with("random_state", model)
        variants = [[reseeded(model, s) for s in row] if randomised else [model] for row in seeds]
        tasks.append(
            [
                [
                    partial(run_trial, variant, data, split, [metric], name=repr(name))
                    for variant in by_seed
                ]
                for split, by_seed in zip(splits, variants, strict=True)
            ]
        )
    done = iter(run([task for by_split in tasks for by_seed in by_split for task in by_seed]))
    return [[[next(done).on(data) for _ in by_seed] for by_seed in by_split] for by_split in tasks]


def _noise(scores: Floats) -> dict[str, float]:
    """The components of variance in scores of shape (splits, seeds)."""
    n_seeds = scores.shape[1]
    from_seed = (scores - scores[:, :1]).var(axis=1, ddof=1).mean() if n_seeds > 1 else 0.0
    from_split = max(scores.mean(axis=1).var(ddof=1) - from_seed / n_seeds, 0.0)
    return {"seed_std": np.sqrt(from_seed), "split_std": np.sqrt(from_split)}
