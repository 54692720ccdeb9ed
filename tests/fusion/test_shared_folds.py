"""Candidates share a fold's preparation and rows, and still equal their separate fits."""

import joblib
import numpy as np
import pandas as pd
import pytest
from joblib import Parallel, delayed
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import KFold, ParameterGrid, cross_val_predict

from sklearn_deepeval import DropoutMLPRegressor, fused
from sklearn_deepeval.inputs import TableEncoding
from sklearn_deepeval.training import Job

N = 600
rng = np.random.default_rng(0)
# Folds in order meet different categories, and differ in which columns get ramps and flags.
FRAME = pd.DataFrame(
    {
        "size": rng.lognormal(0, 1.5, N),
        "rooms": np.r_[rng.integers(0, 5, 200), rng.integers(0, 2, 400)],
        "age": np.where(np.arange(N) > 590, np.nan, rng.normal(size=N)),
        "kind": [f"k{x}" for x in np.arange(N) // 250 + rng.integers(0, 3, N)],
        "noise": rng.normal(size=N),
    }
)
TOWNS = [f"t{x}" for x in np.arange(N) // 100 + rng.integers(0, 40, N)]
y = np.sqrt(FRAME["size"].to_numpy()) + FRAME["rooms"].to_numpy() ** 2 + rng.normal(size=N)


def fit_all(X, grid):
    model = DropoutMLPRegressor((16, 16), max_epochs=12, n_iter_no_change=1, learning_rate=0.01)
    return Parallel()(
        delayed(clone(model).set_params(**params).fit)(X.iloc[rows], y[rows])
        for params in ParameterGrid(grid)
        for rows, _ in KFold(3).split(X)
    )


@pytest.mark.parametrize(
    "X", [FRAME, FRAME[["size", "noise"]].assign(town=TOWNS)], ids=["one-hot", "embedded"]
)
@pytest.mark.parametrize(
    "more",
    [
        {},
        {"numeric_embedding": [None, "auto"]},
        {"batch_norm": ["input", True]},
        {"random_state": [0, 1]},
    ],
    ids=list,
)
def test_folds_of_unequal_width_equal_their_separate_fits(X, more):
    grid = {"dropout": [0, 0.3], **more}
    with fused():
        together = fit_all(X, grid)
    for ours, alone in zip(together, fit_all(X, grid), strict=True):
        assert ours.n_iter_ == alone.n_iter_
        assert_allclose(ours.predict(X), alone.predict(X), atol=5e-3)
        further = (model.partial_fit(X, y).predict(X) for model in (ours, alone))
        assert_allclose(*further, atol=2e-2)


def test_a_fold_is_read_once_and_the_folds_train_as_one_stack(monkeypatch, stacks):
    calls, fit = [], TableEncoding.fit
    monkeypatch.setattr(TableEncoding, "fit", lambda *given: calls.append(1) or fit(*given))
    with fused():
        models = fit_all(
            FRAME.drop(columns="rooms"), {"dropout": [0, 0.1, 0.2], "weight_decay": [0, 1]}
        )
    assert len(calls) == 3
    assert len({model.encode(FRAME.drop(columns="rooms")).shape for model in models}) > 1
    assert stacks == [18]


def test_rows_that_change_in_place_between_fits_are_read_again():
    X = rng.normal(size=(N, 2))

    def fit_twice():
        first = DropoutMLPRegressor(max_epochs=1).fit(X, y).predict(X)
        X[:, 0] = y
        return first, DropoutMLPRegressor(max_epochs=1).fit(X, y).score(X, y)

    with fused():
        ((_, score),) = Parallel()([delayed(fit_twice)()])
    assert score > 0.99


@pytest.mark.parametrize(
    ("cores", "max_epochs", "options", "travels"),
    [
        (16, 10**5, {}, True),
        (2, 10**5, {}, False),
        (16, 10, {}, False),
        (16, 10**5, {"max_memory": "9GB"}, False),
    ],
    ids=["many cores", "few cores", "little work", "limited memory"],
)
def test_a_long_wave_goes_to_processes_where_threads_cannot_feed_the_cores(
    cores, max_epochs, options, travels, stacks, monkeypatch
):
    model = DropoutMLPRegressor((16,), max_epochs=max_epochs, n_iter_no_change=1)
    model.set_params(learning_rate=5 if max_epochs > 10 else 0.01, weight_decay=0)
    expected = cross_val_predict(model, FRAME, y, cv=4)
    stacks.clear()
    monkeypatch.setattr(Job, "cores", lambda job: cores)
    monkeypatch.setattr(joblib, "cpu_count", lambda: cores)
    with fused(**options):
        assert_allclose(cross_val_predict(model, FRAME, y, cv=4), expected, atol=1e-2)
    assert sum(stacks) == (0 if travels else 4)
