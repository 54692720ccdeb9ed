"""Splitting an error into bias and variance."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.stats import mode

from ...inputs import Indices
from ...runtime import check_count, kept_filters
from ...splitting import Seed, Split, as_seed
from .._estimators import parts_with
from .._fitting import fit, run, workers
from ..dataset import Dataset
from ..scoring import Predictions, Units
from ..splits import hold_out, prepare, reseeded
from .result import BiasVariance


@kept_filters()
def bias_variance(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    *,
    loss: str = "auto",
    n_rounds: int = 50,
    test_size: float = 0.3,
    groups: ArrayLike | None = None,
    shuffle: bool = True,
    n_jobs: int | None = None,
    random_state: Seed = 0,
) -> BiasVariance:
    """Refit on resampled training rows, and split the error on held-out rows.

    Parameters
    ----------
    estimator : estimator, pipeline or search
    X : array-like, DataFrame, sparse matrix or list, of n_rows
    y : array-like of shape (n_rows,), or (n_rows, n_targets) for squared loss
    loss : {"auto", "squared", "zero_one"}, default="auto"
        "auto" is 0-1 loss for a classifier, and otherwise squared.
    n_rounds : int, default=50
        Bootstrap samples, each fitted with a seed of its own. An estimator that has a `cv` gets
        random halves instead, which vary about as much and hold no row twice.
    test_size : float or int, default=0.3
    groups : array-like of shape (n_rows,), default=None
        Whole groups are held out, and whole groups are resampled.
    shuffle : bool, default=True
        False means time order: the last rows are held out, and stretches of time are resampled.
    n_jobs : int or None, default=None
        Processes for the fits. If one of our networks is inside, the fits fuse instead.
    random_state : int, RandomState or None, default=0

    Returns
    -------
    BiasVariance

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> stump, tree = (bias_variance(DecisionTreeRegressor(max_depth=d), X, y) for d in (1, None))
    >>> stump.variance < tree.variance and stump.bias > tree.bias
    True
    """
    check_count(n_rounds, "n_rounds", least=2)
    data, seed = (
        Dataset.read(estimator, X, y, groups=groups, shuffle=shuffle),
        as_seed(random_state),
    )
    if loss not in {"auto", "squared", "zero_one"}:
        raise ValueError(f"loss must be 'auto', 'squared' or 'zero_one'; got {loss!r}.")
    if loss == "auto":
        loss = "zero_one" if data.classification else "squared"
    if loss == "zero_one" and data.strata is None:
        raise ValueError("loss='zero_one' is for a classifier with one target. Use loss='squared'.")
    if len(data.quantiles) > 1:
        raise ValueError("Bias and variance are for one prediction a target. Pass one quantile.")
    train, test = hold_out(data, test_size, seed)

    # The copies of a row must not straddle a split. A network's own keeps them together as a group.
    halves = bool(parts_with("cv", estimator))
    resampled = data if groups is not None or halves else replace(data, groups=np.arange(len(data)))
    model, rng = prepare(estimator, resampled, seed), np.random.default_rng(seed)
    tasks = [
        partial(_predict, reseeded(model, int(rng.integers(2**30))), resampled, (rows, test))
        for rows in [_resample(train, data, rng, halves=halves) for _ in range(n_rounds)]
    ]
    with workers(estimator, n_jobs):
        predictions = np.array(run(tasks))  # (rounds, rows) or (rounds, rows, targets)
    truth = data.target[test]
    return (
        _split_squared(predictions, truth)
        if loss == "squared"
        else _split_votes(predictions, truth)
    )


def _resample(train: Indices, data: Dataset, rng: np.random.Generator, *, halves: bool) -> Indices:
    """Rows drawn a unit at a time, in their original order."""
    units = Units.of(data, train).labels
    n_units = units.max() + 1
    drawn = rng.choice(n_units, -(-n_units // 2) if halves else n_units, replace=not halves)
    copies = np.bincount(drawn, minlength=n_units)
    if data.strata is not None:  # A class that the draw missed keeps its rows.
        labels = data.strata[train]
        copies[units[~np.isin(labels, labels[copies[units] > 0])]] = 1
    return np.repeat(train, copies[units])


def _predict(estimator: Any, data: Dataset, split: Split) -> NDArray[Any]:
    predictions = Predictions.of(fit(estimator, data, split[0]), data, split[1], split[0])
    return predictions.response().reshape(predictions.target.shape)


def _split_squared(predictions: NDArray[Any], truth: NDArray[Any]) -> BiasVariance:
    predictions = predictions.astype(float)
    if not np.isfinite(predictions).all():
        raise ValueError("A model predicted NaN or infinity. Check that its training converges.")
    error = float(np.square(predictions - truth).mean())
    variance = float(predictions.var(axis=0).mean())
    return BiasVariance("squared", error, error - variance, variance, variance)


def _split_votes(predictions: NDArray[Any], truth: NDArray[Any]) -> BiasVariance:
    codes, labels = pd.factorize(predictions.ravel())
    vote = np.asarray(labels)[mode(codes.reshape(predictions.shape), axis=0).mode]
    error, bias = float(np.mean(predictions != truth)), float(np.mean(vote != truth))
    return BiasVariance("zero_one", error, bias, error - bias, float(np.mean(predictions != vote)))
