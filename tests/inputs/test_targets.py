"""The target's schema: its notation, and the names and order of its columns."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, cross_val_score

from sklearn_deepeval import (
    DropoutMLPClassifier,
    DropoutMLPRegressor,
    RNNClassifier,
    SealedTestSet,
    evaluate,
)

rng = np.random.default_rng(0)
PRICES = rng.integers(500, 3000, 400)
PRICE_FEATURES = (PRICES / 100 + rng.normal(0, 0.1, 400))[:, None]
EUROS = pd.Series([f"{x:,} €".replace(",", ".") for x in PRICES])
X = rng.normal(size=(400, 4))
TARGETS = pd.DataFrame({"sine": np.sin(2 * X[:, 0]), "square": X[:, 1] ** 2 - 1})
SWAPPED = TARGETS[["square", "sine"]]


def create_regressor(**params):
    return DropoutMLPRegressor((16,), max_epochs=3, **params)


def test_later_targets_are_parsed_with_the_notation_of_fit():
    model, expected = (create_regressor().fit(PRICE_FEATURES, y) for y in (EUROS, PRICES))
    rows = np.flatnonzero(PRICES >= 1000)[:10]  # Alone, they look like decimals.
    X_later = PRICE_FEATURES[rows]
    assert model.score(X_later, EUROS[rows]) == expected.score(X_later, PRICES[rows]) > 0.99
    model.partial_fit(X_later, EUROS[rows])
    expected.partial_fit(X_later, PRICES[rows])
    assert_array_equal(model.predict(X_later), expected.predict(X_later))


@pytest.mark.parametrize("y", [EUROS, [f"${x:,}" for x in PRICES]])
def test_evaluate_parses_targets_as_fit_does(y):
    result, expected = (evaluate(create_regressor(), PRICE_FEATURES, x) for x in (y, PRICES))
    assert str(result) == str(expected)


@pytest.mark.parametrize("call", [evaluate, DropoutMLPRegressor.fit])
def test_an_unreadable_target_is_named_by_its_index_label(call):
    y = EUROS.mask(EUROS.index == 7, "about 900").set_axis(range(1000, 1400))
    with pytest.raises(ValueError, match="row 1007 has 'about 900'"):
        call(create_regressor(), PRICE_FEATURES, y)


def continue_with_warm_start(model, y):
    return model.set_params(warm_start=True).fit(X, y).predict(X)


@pytest.mark.parametrize("swapped", [SWAPPED, pl.from_pandas(SWAPPED)])
@pytest.mark.parametrize(
    "use",
    [
        lambda model, y: model.score(X, y),
        lambda model, y: model.fit(X, TARGETS, X_val=X, y_val=y).history_["valid_loss"],
        lambda model, y: model.partial_fit(X, y).predict(X),
        continue_with_warm_start,
        lambda model, y: str(SealedTestSet(X + 0.01, y).score(model)),
    ],
)
def test_target_columns_are_aligned_by_name(use, swapped):
    result, expected = (use(create_regressor().fit(X, TARGETS), y) for y in (swapped, TARGETS))
    assert_array_equal(result, expected)


def test_other_target_columns_are_refused():
    with pytest.raises(ValueError, match=r"\['sine', 'cube'\], but fit had \['sine', 'square'\]"):
        create_regressor().fit(X, TARGETS).score(X, TARGETS.rename(columns={"square": "cube"}))


def test_one_hot_targets_give_one_class_per_row():
    labels = (X + np.random.default_rng(1).normal(size=X.shape)).argmax(axis=1)
    model = DropoutMLPClassifier(max_epochs=10).fit(X, pd.get_dummies(labels))
    assert_array_equal(model.predict(X).sum(axis=1), 1)
    assert model.score(X, pd.get_dummies(labels)) > np.mean(X.argmax(axis=1) == labels) - 0.05


def test_two_labels_are_scored_as_multilabel():
    y, model = (X[:, :2] > 0).astype(int), DropoutMLPClassifier(max_epochs=3)
    expected = [
        roc_auc_score(y[test], model.fit(X[train], y[train]).predict_proba(X[test]))
        for train, test in KFold(2).split(X)
    ]
    assert_allclose(cross_val_score(model, X, y, cv=KFold(2), scoring="roc_auc"), expected)


def test_one_label_per_step_is_refused():
    lengths = [3, 5, 4, 6] * 10
    with pytest.raises(ValueError, match="one label or value per sequence"):
        RNNClassifier().fit([X[:n] for n in lengths], [np.arange(n) % 2 for n in lengths])


@pytest.mark.parametrize("params", [{"quantile": 0.9}, {"quantile": [0.05, 0.95], "loss": "huber"}])
def test_quantile_with_another_loss_is_refused(params):
    with pytest.raises(ValueError, match=r"quantile=.*loss="):
        create_regressor(**params).fit(X, X[:, 0])
