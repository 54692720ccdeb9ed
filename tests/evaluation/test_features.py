import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from sklearn_deepeval.evaluation.diagnosis import QuadraticFeatures, StrongestFeatures


def test_products_are_scikit_learns_on_columns_scaled_by_the_training_rows(quantities):
    train, test = np.split(quantities[0] * 5 + 100, 2)
    expected = make_pipeline(StandardScaler(), PolynomialFeatures()).fit(train).transform(test)
    assert QuadraticFeatures().fit(train, quantities[1][:150]).transform(test) == pytest.approx(
        np.c_[test, expected[:, 7:]]
    )


def test_lines_curves_and_categories_outrank_noise():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 4)), columns=["noise", "line", "more noise", "curve"])
    X = X.assign(town=rng.choice(list("abc"), 300), constant=1)
    y = X["line"] + X["curve"] ** 2 + 2 * (X["town"] == "b")
    X.loc[::9, ["line", "town"]] = None
    assert list(StrongestFeatures(0.5).fit_transform(X, y)) == ["line", "curve", "town"]


def test_sparse_columns_stay_sparse(classes):
    X, y = classes
    kept = StrongestFeatures(0.1, classification=True).fit_transform(
        sparse.csr_array(np.c_[X, y + X[:, 0] / 9]), y
    )
    assert kept.toarray().ravel() == pytest.approx(y + X[:, 0] / 9)


def test_of_many_columns_only_the_strongest_are_multiplied():
    X = np.random.default_rng(0).normal(size=(200, 100))
    step = QuadraticFeatures().fit(X, X[:, 99] ** 2)
    assert 99 in step.columns_
    assert step.transform(X).shape == (200, 100 + 30 * 31 // 2)
