"""The MLP loses no value on the way in, and learns a line as a linear model does."""

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import load_digits, make_classification
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_deepeval import DropoutMLPClassifier, DropoutMLPRegressor, TableEncoder, fused
from sklearn_deepeval.training.stack._sparse import SparseLinear

COLUMNS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "skewed": lambda rng, n: rng.lognormal(0, 1.5, n),
    "very skewed": lambda rng, n: rng.lognormal(0, 3, n),
    "two tails": lambda rng, n: rng.standard_t(1.5, n),
    "mostly small": lambda rng, n: np.where(
        rng.random(n) < 0.8, rng.normal(0, 0.01, n), rng.uniform(10, 100, n)
    ),
    "mostly zero": lambda rng, n: rng.lognormal(1, 1, n) * (rng.random(n) < 0.15),
}
N_TEST = 2000


def line(column, n_rows, n_idle=0, noise=0.3):
    rng, n = np.random.default_rng(0), n_rows + N_TEST
    X = np.c_[COLUMNS[column](rng, n), rng.normal(size=n), rng.random((n, n_idle)) < 0.3]
    return X, 2 * X[:, 0] + X[:, 1] + noise * rng.normal(size=n)


def held_out(model, X, y):
    return model.fit(X[:-N_TEST], y[:-N_TEST]).predict(X[-N_TEST:]), y[-N_TEST:]


def error(model, X, y):
    return root_mean_squared_error(*held_out(model, X, y))


def ridge():
    return make_pipeline(StandardScaler(), RidgeCV(np.logspace(-4, 4, 9)))


@pytest.mark.parametrize("column", list(COLUMNS)[1:])
@pytest.mark.parametrize("numeric_embedding", ["auto", None])
@pytest.mark.parametrize(("n_rows", "n_idle"), [(500, 0), (5000, 60), (120_000, 0)])
def test_a_line_in_a_skewed_column_is_learned(column, numeric_embedding, n_rows, n_idle):
    X, y = line(column, n_rows, n_idle)
    model = DropoutMLPRegressor((32,), numeric_embedding=numeric_embedding, max_epochs=2)
    assert error(model, X, y) < max(1.1 * error(ridge(), X, y), 0.03 * y[-N_TEST:].std())


@pytest.mark.parametrize("n_idle", [190, 210, 1500], ids=["exact", "iterative", "wide"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_width_and_sparseness_change_nothing(n_idle, form):
    X, y = line("skewed", 4000, n_idle)
    model = DropoutMLPRegressor((8,), max_epochs=1)
    assert error(model, form(X), y) < 1.15 * error(ridge(), X, y)


@pytest.mark.parametrize(("n_columns", "n_classes"), [(30, 32), (30, 40), (500, 3)])
def test_a_classifier_starts_near_logistic_regression(n_columns, n_classes):
    X, y = make_classification(
        6000,
        n_columns,
        n_informative=20,
        n_classes=n_classes,
        n_clusters_per_class=1,
        random_state=0,
    )
    ours, linear = (
        log_loss(y[4000:], model.fit(X[:4000], y[:4000]).predict_proba(X[4000:]))
        for model in (
            DropoutMLPClassifier(max_epochs=1, learning_rate=1e-9),
            LogisticRegression(max_iter=300),
        )
    )
    assert ours < 1.25 * linear


@pytest.mark.parametrize("column", ["normal", "skewed", "mostly zero"])
@pytest.mark.parametrize(("position", "sentinel"), [(0, 999_999), (0, -9999), (1, -9999)])
@pytest.mark.parametrize("numeric_embedding", ["auto", None])
def test_a_few_sentinels_do_not_spoil_a_column(column, position, sentinel, numeric_embedding):
    X, y = line(column, 2000)
    X[:2000:200, position] = sentinel
    model = DropoutMLPRegressor(numeric_embedding=numeric_embedding, max_epochs=5)
    assert error(model, X, y) < max(0.4, 0.1 * y.std())


@pytest.mark.parametrize("column", COLUMNS)
def test_values_that_differ_reach_the_network_as_different(column):
    X, y = line(column, 3000)
    model = DropoutMLPRegressor(max_epochs=1, numeric_embedding=None).fit(X, y)
    top = np.abs(X[:, 0]).max() * np.array([[0.25], [0.5], [1]])
    assert np.diff(model.encode(np.c_[top, top])[:, 0]).min() > 0.3


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_torch_module_gives_what_predict_does(form):
    X, y = line("two tails", 500, 5)
    model = DropoutMLPRegressor(max_epochs=2, early_stopping=False).fit(form(X), y)
    outputs = model.module_(torch.from_numpy(model.encode(3 * X))).detach()[:, 0]
    assert_allclose(
        model.predict(form(3 * X)), y.mean() + y.std() * outputs.numpy(), rtol=1e-4, atol=1e-3
    )


def test_a_close_line_does_not_hold_back_what_later_rows_teach():
    X, y = line("normal", 2000, noise=0)
    model = DropoutMLPRegressor(warm_start=True).fit(X, y)
    before = model.predict(X)
    assert_allclose(
        model.set_params(learning_rate=1e-12, max_epochs=1).fit(X, y).predict(X), before, atol=1e-4
    )
    bent = y + 3 * np.abs(X[:, 1])
    assert model.set_params(learning_rate=0.01, max_epochs=20).fit(X, bent).score(X, bent) > 0.98


def random_table(seed):
    """A table, its twin as a careless person saves it, and a target that is linear in it."""
    rng = np.random.default_rng(seed)
    n = N_TEST + int(10 ** rng.uniform(2.2, 3.8))
    clean, saved, y = {}, {}, 0
    for i in range(rng.integers(1, 12)):
        kind = rng.choice(["number", "category", "time"], p=[0.6, 0.3, 0.1])
        if kind == "number":
            values = COLUMNS[rng.choice(list(COLUMNS))](rng, n) * 10.0 ** rng.integers(0, 4)
            cells = pd.Series(values.round(3))
            texts = cells.map(rng.choice(["{}", "{:,.3f}", "${:.3f}", "{:.3f} kg"]).format)
            cells = cells.astype(rng.choice(["float64", "Float64", "object"]))
        elif kind == "category":
            codes = rng.integers(0, rng.integers(2, 9), n)
            values, cells = rng.normal(size=9)[codes], pd.Series([f"kind {x}" for x in codes])
            texts = rng.choice([str.upper, str.title, "{} ".format])
            texts = cells.map(texts).astype(rng.choice(["str", "category"]))
        else:
            values = rng.integers(0, 2000, n)
            cells = pd.Series(pd.Timestamp("2015-01-01") + pd.to_timedelta(values, "D"))
            texts = cells.dt.strftime(str(rng.choice(["%Y-%m-%d", "%d/%m/%Y", "%b %d, %Y"])))
        gaps = rng.random(n) < rng.choice([0, 0, 0.1])
        clean[f"c{i}"] = cells.mask(gaps)
        saved[f"c{i}"] = texts.mask(gaps, None if kind == "category" else "?")
        y = y + np.where(gaps, 0, values - np.median(values)) / np.std(values) * rng.normal() * (
            i == 0 or rng.random() < 0.7
        )
    return pd.DataFrame(clean), pd.DataFrame(saved), y + rng.choice([0.1, 1]) * rng.normal(size=n)


@pytest.mark.parametrize("seed", range(16))
def test_any_table_is_learned_as_well_as_by_a_line_and_as_its_clean_twin(seed):
    clean, saved, y = random_table(seed)
    predicted, truth = held_out(DropoutMLPRegressor(), saved, y)
    assert_allclose(predicted, held_out(DropoutMLPRegressor(), clean, y)[0], atol=1e-3)
    linear = held_out(make_pipeline(TableEncoder(), ridge()), clean, y)[0]
    # Without the five worst rows, as a line is followed only so far beyond the training rows.
    ours, theirs = (np.sort(np.square(x - truth))[:-5].mean() for x in (predicted, linear))
    assert ours < 1.2 * theirs + 0.002 * truth.var()


def test_a_small_difference_of_two_large_columns_is_learned():
    X, _ = line("normal", 2000)
    columns = np.c_[1000 * X[:, 0] + X[:, 1], 1000 * X[:, 0]]
    assert error(DropoutMLPRegressor(max_epochs=1), columns, X[:, 1]) < 0.01


def test_pixels_get_the_same_architecture_as_any_table():
    X, y = load_digits(return_X_y=True)
    shuffled = np.random.default_rng(0).permuted(X, axis=0)
    first, second = (DropoutMLPClassifier(max_epochs=1).fit(x, y).module_ for x in (X, shuffled))
    assert [*map(type, first)] == [*map(type, second)]


@pytest.mark.parametrize(("n_columns", "as_sparse"), [(4000, False), (4200, True)])
@pytest.mark.parametrize(
    "settings",
    [{}, {"numeric_embedding": None}, {"batch_norm": True, "n_networks": 2, "optimizer": "sgd"}],
)
def test_sparse_rows_train_as_their_dense_copy_does(n_columns, as_sparse, settings, monkeypatch):
    X = sparse.random_array((300, n_columns), density=0.005, format="csr", random_state=0)
    X = sparse.vstack([X, sparse.csr_array((1, n_columns))], format="csr")
    y = X @ np.random.default_rng(0).normal(size=n_columns)
    multiplied, multiply = [], SparseLinear._multiply
    monkeypatch.setattr(SparseLinear, "_multiply", lambda self: multiplied.append(multiply(self)))
    model = DropoutMLPRegressor((8,), max_epochs=3, linear_start=False, random_state=0, **settings)

    def scores(rows):
        with fused():
            search = GridSearchCV(model, {"dropout": [0, 0.3]}, cv=2, return_train_score=True)
            return search.fit(rows, y).cv_results_["mean_train_score"]

    expected = scores(X.toarray())
    assert not multiplied
    np.testing.assert_allclose(scores(X), expected, atol=2e-3)
    assert bool(multiplied) == as_sparse


@pytest.mark.parametrize(("row_count", "column_count"), [(1000, 1500), (400, 900)])
def test_sparse_problems_with_more_columns_than_rows_match_ridge(row_count, column_count):
    rng = np.random.default_rng(1)
    X = sparse.random_array((row_count + 1000, column_count), density=0.01, rng=rng, format="csr")
    y = X @ rng.normal(size=column_count) + 0.1 * rng.normal(size=X.shape[0])
    score, expected = (
        model.fit(X[:row_count], y[:row_count]).score(X[row_count:], y[row_count:])
        for model in (DropoutMLPRegressor(), RidgeCV(np.logspace(-3, 3, 7)))
    )
    assert score > expected - 0.03
