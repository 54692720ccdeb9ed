"""A quantile range covers its nominal share of new rows."""

import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from sklearn_deepeval import DropoutMLPRegressor
from sklearn_deepeval.training.objectives import Quantile


def draw_rows(row_count, rng):
    X = rng.normal(size=(row_count, 10))
    return X, X[:, 0] + rng.normal(size=row_count)


@pytest.mark.parametrize(("row_count", "seed_count"), [(100, 10), (300, 6)])
def test_a_90_percent_range_covers_about_90_percent(row_count, seed_count):
    coverages = []
    for seed in range(seed_count):
        rng = np.random.default_rng(seed)
        model = DropoutMLPRegressor(loss="quantile", quantile=(0.05, 0.95), random_state=seed)
        model.fit(*draw_rows(row_count, rng))
        X, y = draw_rows(2000, rng)
        low, high = model.predict(X).T
        coverages.append(np.mean((low <= y) & (y <= high)))
    assert 0.86 < np.mean(coverages) < 0.94


def test_margins_are_the_conformal_order_statistic_of_each_range():
    levels = [0.9, 0.25, 0.5, 0.1, 0.75, 0.3]
    objective = Quantile.fit(np.arange(5.0), np.ones(5), quantile=levels)
    residuals = np.random.default_rng(0).normal(size=(19, 1)).repeat(6, axis=1)
    sizes = np.sort(abs(residuals[:, 0]))
    wide, narrow = sizes[16 - 1], sizes[10 - 1]  # 80% and 50% of 19 + 1
    assert_allclose(objective.compute_margins(residuals), [wide, -narrow, 0, -wide, narrow, 0])
    assert_array_equal(objective.compute_margins(residuals - 99 * (np.array(levels) - 0.5)), 0)


def test_a_rehearsal_chooses_the_margins_without_early_stopping():
    X, y = draw_rows(2100, np.random.default_rng(0))
    model = DropoutMLPRegressor(loss="quantile", quantile=(0.05, 0.95), early_stopping=False)
    low, high = model.fit(X[:100], y[:100]).predict(X).T
    unadjusted = clone(model).set_params(max_epochs=model.max_epochs_).fit(X[:100], y[:100])
    margins = np.c_[low, high] - unadjusted.predict(X)
    assert_allclose(np.median(margins, axis=0), np.median(margins[:, 1]) * np.array([-1, 1]))
    assert np.median(margins[:, 1]) > 0


def test_margins_are_saved_and_exported():
    X, y = draw_rows(100, np.random.default_rng(0))
    model = DropoutMLPRegressor(loss="quantile", quantile=(0.05, 0.95))
    model.fit(X, np.c_[y, -y], X_val=X, y_val=3 * np.c_[y, -y])
    predicted = model.predict(X)
    assert_allclose(np.mean((predicted[:, 0, 0] < 3 * y) & (3 * y < predicted[:, 0, 1])), 0.9)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), predicted)
    assert_allclose(model.export().module()(torch.tensor(X)), predicted, atol=1e-4)
