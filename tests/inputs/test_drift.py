"""The drift check names a changed column, and is silent on fresh rows."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from sklearn_deepeval import DropoutMLPRegressor, RNNRegressor, TableEncoder

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def draw_table(row_count, rng):
    return pd.DataFrame(
        {
            "a": rng.normal(size=row_count),
            "skewed": rng.lognormal(0, 3, row_count),
            "cauchy": rng.standard_cauchy(row_count),
            "rare": rng.random(row_count) < 0.02,
            "incomplete": np.where(rng.random(row_count) < 0.3, np.nan, rng.random(row_count)),
            "zipf": rng.zipf(1.5, row_count).clip(max=1000),
            "category": [
                f"kind {chr(97 + x % 26)}{x // 26}" for x in rng.geometric(0.1, row_count)
            ],
        }
    )


@pytest.fixture(scope="module")
def model():
    X = draw_table(400, np.random.default_rng(0))
    return pickle.loads(pickle.dumps(DropoutMLPRegressor(max_epochs=1).fit(X, X["a"])))


@pytest.mark.parametrize(
    ("change", "symptom"),
    [
        (lambda a: a * np.nan, "missing"),
        (lambda a: a + 1000, "outside the training range"),
        (lambda a: a * 1000, "outside the training range"),
        (lambda a: a / 1000, "far too small"),
    ],
)
@pytest.mark.parametrize("row_count", [50, 5000])
def test_a_changed_column_is_named_with_its_training_range(model, change, symptom, row_count):
    X = draw_table(row_count, np.random.default_rng(1))
    with pytest.warns(
        UserWarning, match=rf"column 'a' are {symptom}.*\(-\d\.\d+ to \d\.\d+"
    ) as log:
        model.predict(X.assign(a=change(X["a"])))
    assert len(log) == 1 and str(log[0].message).count("column '") == 1


def test_few_rows_far_outside_the_range_are_reported(model):
    with pytest.warns(UserWarning, match="column 'a' are outside"):
        model.predict(draw_table(3, np.random.default_rng(1)).assign(a=[-1200, 30, 400]))
    with pytest.warns(UserWarning, match="column 'a' are outside"):
        model.predict(draw_table(1, np.random.default_rng(1)).assign(a=1000))


@pytest.mark.parametrize("train_count", [30, 400])
def test_fresh_rows_raise_at_most_one_alarm_in_100_calls(train_count):
    rng = np.random.default_rng(train_count)
    with warnings.catch_warnings(record=True, action="always") as log:
        for _ in range(10):
            encoder = TableEncoder().fit(draw_table(train_count, rng))
            for row_count in [1, 3, 10, 100, 1000] * 4:
                encoder.transform(draw_table(row_count, rng))
    assert len(log) <= 2


def test_a_changed_sequence_channel_is_named():
    X = np.random.default_rng(0).normal(size=(60, 5, 3))
    model = RNNRegressor(max_epochs=1).fit(X, X[:, 0, 0])
    with pytest.warns(UserWarning, match="channel 2 are outside the training range"):
        model.predict(X + np.array([0, 0, 100]))


def test_a_stream_widens_the_training_range():
    X = np.random.default_rng(0).normal(size=(100, 2))
    model = DropoutMLPRegressor().partial_fit(X, X[:, 0])
    with pytest.warns(UserWarning, match="column 0 are outside"):
        model.predict(X + 20)
    assert np.isfinite(model.partial_fit(X + 20, X[:, 0]).predict(X + 20)).all()


def test_sparse_rows_are_checked():
    X = np.random.default_rng(0).normal(size=(100, 2))
    with pytest.warns(UserWarning, match="column 1 are outside"):
        DropoutMLPRegressor(max_epochs=1).fit(X, X[:, 0]).predict(sparse.csr_array(X * [1, 1000]))
