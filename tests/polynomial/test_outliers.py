"""Validation errors on features with far outliers, against arithmetic of 200 digits."""

from decimal import Decimal, localcontext

import numpy as np
import pytest
from sklearn.model_selection import KFold

from sklearn_deepeval import PolynomialSelector


def exact_error(X, y, degree, cv):
    powers = [(i, total - i) for total in range(degree + 1) for i in range(total + 1)]
    with localcontext(prec=200):
        rows = np.array(
            [
                [Decimal(a) ** i * Decimal(b) ** j for i, j in powers] + [Decimal(t)]
                for (a, b), t in zip(X.tolist(), y.tolist(), strict=True)
            ]
        )
        errors = []
        for train, test in cv.split(X):
            system = rows[train, :-1].T @ rows[train]
            for k in range(len(powers)):
                system[k] /= system[k, k]
                others = np.arange(len(powers)) != k
                system[others] -= np.outer(system[others, k], system[k])
            errors.append(float(np.mean((rows[test, :-1] @ system[:, -1] - rows[test, -1]) ** 2)))
    return np.mean(errors) / 2


@pytest.mark.filterwarnings("ignore:Degree")
@pytest.mark.parametrize(
    "spoil",
    [
        lambda X: np.exp(3 * X),
        lambda X: np.where(np.arange(150)[:, None] == 0, -9999, X),
        lambda X: np.where(np.arange(150)[:, None] % 20 == 0, -9999, X),
        lambda X: np.where(np.abs(X) < 0.03, -9999, X),
    ],
    ids=["heavy tails", "one row", "several rows", "cells"],
)
def test_each_degree_is_right_or_marked_as_not_computable(spoil):
    rng, cv = np.random.default_rng(0), KFold(3)
    Z = rng.normal(size=(150, 2))
    X, y = spoil(Z), Z[:, 0] + Z[:, 1] ** 2 + rng.normal(size=150)
    table = PolynomialSelector(cv=cv).fit(X, y).summary()
    fitted = table[table["status"] == "fitted"]
    assert 3 <= len(fitted) < 10
    assert table.drop(fitted.index)["status"].str.startswith("not computable").all()
    assert table.drop(fitted.index)["J_cv"].isna().all()
    for row in fitted.itertuples():
        assert row.J_cv == pytest.approx(exact_error(X, y, row.degree, cv), rel=0.01)
