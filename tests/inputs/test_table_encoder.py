"""The public transformer."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler
from sklearn.utils import estimator_checks

from sklearn_deepeval import DropoutMLPRegressor, TableEncoder, compare, evaluate

ROW_COUNT = 401
rng = np.random.default_rng(0)
SIZE, DAYS = rng.lognormal(7, 1.5, ROW_COUNT).round(), rng.integers(0, 200, ROW_COUNT)
RAW = pd.DataFrame(
    {
        "key": [f"K-{i}" for i in range(ROW_COUNT)],
        "size": [f"{x:,.0f} m2" for x in SIZE],
        "sold": (pd.Timestamp("2020-01-01") + pd.to_timedelta(DAYS, "D")).strftime("%d/%m/%Y"),
        "town": rng.choice([f"T{i}" for i in range(40)], ROW_COUNT),
        "advert": [
            " ".join(rng.choice(["sunny", "quiet", "small", "old", "new"], 9)) for _ in SIZE
        ],
        "country": 1,
    }
)
y = SIZE / 5000 + DAYS / 50 + RAW["advert"].str.count("sunny") + rng.normal(0, 0.1, ROW_COUNT)


@estimator_checks.parametrize_with_checks([TableEncoder()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "check",
    [
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_get_feature_names_out_error",
        "check_dataframe_column_names_consistency",
    ],
)
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
def test_scikit_learns_checks_of_names(check):
    getattr(estimator_checks, check)("TableEncoder", TableEncoder())


def test_each_kind_of_column_is_encoded_as_scikit_learn_would():
    out = TableEncoder().set_output(transform="pandas").fit_transform(RAW)
    assert_allclose(
        out[["size", "sold"]], RobustScaler().fit_transform(np.c_[SIZE, DAYS]), rtol=1e-6
    )
    assert_array_equal(out["town_t7"], RAW["town"] == "T7")
    words = TfidfVectorizer(sublinear_tf=True).fit_transform(RAW["advert"]).toarray()
    assert_allclose(out.filter(like="advert_"), words, atol=1e-6)
    assert out.columns[:4].tolist() == ["size", "sold", "sold_week_sin", "sold_week_cos"]
    assert out.shape == (ROW_COUNT, 4 + 5 + 40)


def test_the_limits_keep_the_most_frequent_categories_and_words():
    names = (
        TableEncoder(max_categories=1, max_words=2)
        .fit(RAW[["town", "advert"]])
        .get_feature_names_out()
    )
    assert len(names) == 3
    assert (RAW["town"].str.lower() == names[-1][5:]).sum() == RAW["town"].value_counts().max()


def test_sparse_rows_stay_sparse_and_equal_dense_ones():
    dense = rng.lognormal(size=(ROW_COUNT, 5)) * (
        rng.random((ROW_COUNT, 5)) < [0.01, 0.1, 0.4, 0.6, 1]
    )
    dense[3, 1] = np.nan
    out = TableEncoder().fit_transform(sparse.csr_array(dense))
    assert_allclose(out.toarray(), TableEncoder().fit_transform(dense), rtol=1e-5, atol=1e-6)
    assert out.nnz < 2.6 * ROW_COUNT


def test_it_is_saved_as_plain_values():
    encoder = TableEncoder().fit(RAW)
    encoded = encoder.transform(RAW)
    saved = pickle.dumps(encoder)
    assert saved.count(b"sklearn_deepeval") == 1
    assert_array_equal(pickle.loads(saved).transform(RAW), encoded)


def test_boosting_stands_beside_the_mlp_on_a_raw_frame():
    boosting = make_pipeline(TableEncoder(), HistGradientBoostingRegressor(max_iter=30))
    models = {"boosting": boosting, "mlp": DropoutMLPRegressor(max_epochs=3)}
    assert compare(models, RAW, y, cv=3).summary()["mean"].min() > 0.3


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_the_linear_baseline_reads_what_the_mlp_reads(output):
    with config_context(transform_output=output):
        result = evaluate(DropoutMLPRegressor(max_epochs=1), RAW, y)
    assert result.baselines.score["linear"] > 0.9
