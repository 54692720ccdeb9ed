"""Choosing, splitting, weighting and reporting."""

import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import mean_absolute_error, r2_score
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_validate
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_deepeval import PolynomialSelector
from sklearn_deepeval.polynomial import PolynomialRegression


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [
        PolynomialSelector(),
        PolynomialSelector(degrees=(1, 2), alphas=(0.01, 1.0)),
        PolynomialSelector(LogisticRegression(), degrees=(1, 2), cv=2),
        PolynomialRegression(),
    ]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_units_change_neither_degree_nor_predictions(rng):
    x = rng.uniform(200, 500, (100, 1))
    y = ((x[:, 0] - 350) / 80) ** 3 + rng.normal(0, 0.3, 100)
    raw, scaled = PolynomialSelector().fit(x, y), PolynomialSelector().fit(x / 1000, y)
    assert raw.best_degree_ == scaled.best_degree_ == 3
    assert_allclose(raw.predict(x), scaled.predict(x / 1000))


@pytest.mark.parametrize("span", [(1990, 2020), (0, 1000)])
def test_training_error_never_rises_with_degree(span, rng):
    selector = PolynomialSelector().fit(np.linspace(*span, 60)[:, None], rng.normal(size=60))
    assert (np.diff(selector.summary()["J_train"]) < 0).all()


@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error", "neg_max_error"])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_ten_points_of_a_parabola_give_degree_two(scoring, offset):
    x = np.linspace(0.1, 1.7, 10)
    selector = PolynomialSelector(cv="loo", scoring=scoring).fit(x[:, None], offset + x**2 / 3)
    assert selector.best_degree_ == 2


def test_r2_with_leave_one_out_is_refused(cubic):
    with pytest.raises(ValueError, match="'r2' is undefined on one row"):
        PolynomialSelector(cv="loo", scoring="r2").fit(*cubic)


def test_a_constant_target_gets_the_lowest_degree_and_strongest_penalty(cubic):
    selector = PolynomialSelector(alphas=[1, 10, 0.1]).fit(cubic[0], np.full(120, 0.1))
    assert (selector.best_degree_, selector.best_alpha_) == (1, 10)


def test_sorted_rows_give_the_degree_of_shuffled_ones(cubic):
    x, y = cubic
    order = np.argsort(x[:, 0])
    selector = PolynomialSelector(rule="one_standard_error")
    assert selector.fit(x[order], y[order]).best_degree_ == selector.fit(x, y).best_degree_ == 3


def test_one_standard_error_takes_the_strongest_penalty_of_the_lowest_degree(cubic):
    alphas = [0.01, 1000, 0.1]
    selector = PolynomialSelector(alphas=alphas, rule="one_standard_error").fit(*cubic)
    table = selector.summary()
    best = table.loc[table["J_cv"].idxmin()]
    within = table[table["J_cv"] <= best["J_cv"] + best["J_cv_se"]]
    expected = within.sort_values(["degree", "alpha"], ascending=[True, False]).iloc[0]
    assert selector.best_params_ == {"degree": expected["degree"], "alpha": expected["alpha"]}
    assert len(within) > 2


@pytest.mark.parametrize(("cv", "n_splits"), [(4, 4), (0.25, 1), ("loo", 12), (GroupKFold(3), 3)])
def test_groups_stay_whole(cv, n_splits, rng):
    groups = np.repeat(np.arange(12), 5)
    seen = []

    def spy(model, X, y):
        seen.append(np.unique(X.round(), return_counts=True)[1])
        return 0.0

    X = (groups + rng.uniform(0, 0.1, 60))[:, None]
    selector = PolynomialSelector(degrees=[1], cv=cv, scoring=spy)
    assert selector.fit(X, X[:, 0], groups=groups.astype(str)).n_splits_ == n_splits
    assert set(np.concatenate(seen)) == {5}


def test_one_validation_set_cannot_give_a_standard_error(cubic):
    with pytest.warns(UserWarning, match="no standard error"):
        selector = PolynomialSelector(cv=0.25, rule="one_standard_error").fit(*cubic)
    assert selector.best_index_ == selector.summary()["J_cv"].argmin()


def test_an_array_of_dates_is_not_cast_to_integers():
    days = np.array([["2020-01-01"], ["NaT"]], dtype="datetime64[ns]")
    with pytest.raises(ValueError, match="column 0 holds Timestamp"):
        PolynomialSelector().fit(days, [0, 1])


def test_near_duplicates_mislead_shuffled_folds_but_not_grouped_ones(rng):
    groups = np.repeat(np.arange(12), 20)
    x = rng.uniform(0, 10, 12)[groups] + rng.normal(0, 0.01, 240)
    y = 2 * x + rng.normal(size=12)[groups] + rng.normal(0, 0.01, 240)
    assert PolynomialSelector().fit(x[:, None], y).best_degree_ >= 9
    assert PolynomialSelector().fit(x[:, None], y, groups=groups).best_degree_ == 1


@pytest.mark.parametrize("cv", [5, 0.3, "loo"])
@pytest.mark.parametrize("options", [{}, {"alphas": [0.1, 3]}])
def test_rows_of_weight_zero_leave_no_trace(cv, options, cubic):
    x, y = cubic
    weights = np.arange(120) % 4 > 0
    x[0], y[4] = 1e200, -1e200
    weighted = PolynomialSelector(cv=cv, **options).fit(x, y, sample_weight=weights)
    dropped = PolynomialSelector(cv=cv, **options).fit(x[weights], y[weights])
    assert_allclose(weighted.summary()["J_cv"], dropped.summary()["J_cv"])
    assert_allclose(weighted.coef_, dropped.coef_)


def test_a_split_whose_validation_rows_weigh_nothing_is_passed_over(cubic):
    selector = PolynomialSelector(cv=KFold(4)).fit(*cubic, sample_weight=np.arange(120) >= 30)
    expected = PolynomialSelector(cv=KFold(3)).fit(cubic[0][30:], cubic[1][30:])
    assert selector.best_score_ == pytest.approx(expected.best_score_)


def test_routing_delivers_groups_and_weights(cubic, rng):
    x, y = cubic
    params = {"groups": np.arange(120) // 6, "sample_weight": rng.uniform(size=120)}
    with sklearn.config_context(enable_metadata_routing=True):
        selector = PolynomialSelector(cv=GroupKFold(3), scoring="neg_mean_absolute_error")
        selector.set_score_request(sample_weight=True)
        routed = cross_validate(
            selector, x, y, cv=2, params=params, return_estimator=True, return_indices=True
        )
    rows = routed["indices"]["train"][0]
    selector.fit(x[rows], y[rows], **{name: values[rows] for name, values in params.items()})
    assert routed["estimator"][0].best_score_ == selector.best_score_


def test_a_scorer_without_weights_warns_and_still_scores(cubic):
    with pytest.warns(UserWarning, match="takes no sample_weight"):
        selector = PolynomialSelector(degrees=[1, 3], scoring="neg_max_error")
        assert selector.fit(*cubic, sample_weight=np.ones(120)).best_degree_ == 3


def test_a_scorer_gets_a_real_model_and_the_named_columns(cubic):
    def penalised(model, X, y):
        return -mean_absolute_error(y, model.predict(X[["size"]])) - 100 * len(model.coef_)

    X = pd.DataFrame({"size": cubic[0][:, 0]})
    assert PolynomialSelector(degrees=[1, 3], scoring=penalised).fit(X, cubic[1]).best_degree_ == 1


def test_an_undefined_score_never_wins(cubic):
    def scorer(model, X, y):
        return np.nan if model.degree == 3 else model.score(X, y)

    assert PolynomialSelector(degrees=[1, 3, 4], scoring=scorer).fit(*cubic).best_degree_ == 4


def test_score_is_r2_unless_scoring_is_given(cubic):
    x, y = cubic
    plain = PolynomialSelector().fit(x, y)
    assert plain.score(x, y) == r2_score(y, plain.predict(x))
    other = PolynomialSelector(scoring="neg_mean_absolute_error").fit(x, y)
    assert other.score(x, y) == -mean_absolute_error(y, other.predict(x))


def test_results_and_summary_agree_with_a_grid_search(cubic):
    options = {"cv": KFold(3), "scoring": "neg_mean_squared_error"}
    grid = {"degree": [1, 2, 3]}
    theirs = GridSearchCV(PolynomialRegression(), grid, return_train_score=True, **options)
    theirs = theirs.fit(*cubic).cv_results_
    ours = PolynomialSelector(degrees=[3, 1, 2], cv=KFold(3)).fit(*cubic)

    assert set(theirs) <= set(ours.cv_results_)
    assert ours.cv_results_["params"] == theirs["params"]
    for key in [key for key in theirs if key.endswith(("_score", "_degree"))]:
        assert_allclose(ours.cv_results_[key], theirs[key])
    table = ours.summary()
    assert list(table["terms"]) == [2, 3, 4]
    assert_allclose(table["J_train"], -theirs["mean_train_score"] / 2)
    assert_allclose(table["J_cv"], -theirs["mean_test_score"] / 2)
    assert_allclose(table["J_cv_se"], theirs["std_test_score"] / np.sqrt(3 - 1) / 2)


@pytest.mark.filterwarnings("error")
def test_twenty_features_say_which_degrees_were_not_tried(rng):
    X = rng.normal(size=(400, 20))
    table = PolynomialSelector().fit(X, X[:, 0] + rng.normal(size=400)).summary()
    assert list(table["status"][:2]) == ["fitted", "fitted"]
    assert table["status"][2] == "1,771 terms exceed the 320 training rows"
    assert table["status"][9] == "30,045,015 terms exceed max_terms=5000"
    assert table["J_cv"][2:].isna().all()


def test_a_search_cut_short_while_still_improving_warns(cubic):
    with pytest.warns(UserWarning, match=r"degrees \[4, 5\] were not fitted.*max_terms"):
        PolynomialSelector(degrees=range(1, 6), max_terms=4).fit(*cubic)


@pytest.mark.parametrize("options", [{"alphas": [0, 1]}, {"estimator": LinearRegression()}])
@pytest.mark.filterwarnings("ignore:Degree")
def test_only_unpenalised_degrees_are_limited_by_rows(options, cubic):
    table = (
        PolynomialSelector(degrees=[1, 9], **options).fit(cubic[0][:10], cubic[1][:10]).summary()
    )
    unpenalised = table.get("alpha", 0) == 0
    assert_array_equal(table["status"] != "fitted", unpenalised & (table["degree"] == 9))


def test_no_possible_degree_is_refused_before_allocating(rng):
    X = rng.normal(size=(50, 100))
    tracemalloc.start()
    with pytest.raises(ValueError, match=r"No degree can be fitted.*max_terms=5000"):
        PolynomialSelector(degrees=[9, 10]).fit(X, X[:, 0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e6


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x.astype(np.int8),
        lambda x: x.astype(np.float32),
        lambda x: x.tolist(),
        lambda x: pd.DataFrame(x, columns=["a"], index=range(500, 380, -1), dtype="Int64"),
        lambda x: pd.DataFrame({"a": [f" {value}" for value in x[:, 0]]}),
        lambda x: pl.DataFrame({"a": x[:, 0]}),
    ],
    ids=["int8", "float32", "list", "nullable", "text", "polars"],
)
def test_the_same_numbers_in_any_form_give_the_same_model(convert, cubic):
    x, y = np.round(60 * cubic[0]).astype(int), cubic[1]
    expected = PolynomialSelector().fit(x.astype(float), y).predict(x)
    assert_array_equal(PolynomialSelector().fit(convert(x), y).predict(convert(x)), expected)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["a", "b"] * 5, "column 'bad' holds 'a'.*OneHotEncoder"),
        (pd.Categorical(["a", "b"] * 5), "column 'bad' holds 'a'"),
        (["1"] * 9 + ["$1,200"], r"column 'bad' holds '\$1,200'"),
        (pd.date_range("2020", periods=10), "column 'bad' holds Timestamp.*days"),
        ([1.0] * 9 + [np.nan], r"missing.*\['bad'\].*rows \[9\].*SimpleImputer"),
        ([1.0] * 9 + [np.inf], r"infinite.*\['bad'\]"),
        (pd.array([1] * 9 + [None], dtype="Int64"), r"missing.*\['bad'\]"),
        (np.array([1] * 9 + [pd.NA], dtype=object), r"missing.*\['bad'\]"),
    ],
)
def test_bad_columns_are_named_with_the_cure(column, message):
    X = pd.DataFrame({"good": np.arange(10.0), "bad": column})
    with pytest.raises(ValueError, match=message):
        PolynomialSelector().fit(X, np.arange(10))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": [0.0] * 119 + [None]}, r"y is missing.*\[119\]"),
        ({"y": ["1"] * 119 + [np.nan]}, r"y is missing.*\[119\]"),
        ({"y": ["1"] * 119 + [""]}, "y holds ''"),
        ({"y": ["cat"] * 120}, "y holds 'cat'.*LogisticRegression"),
        ({"sample_weight": -np.ones(120)}, "negative"),
        ({"groups": [1, 2]}, "inconsistent numbers"),
    ],
)
def test_bad_arguments_of_fit_are_named(arguments, message, cubic):
    with pytest.raises(ValueError, match=message):
        PolynomialSelector().fit(cubic[0], **{"y": cubic[1]} | arguments)


@pytest.mark.parametrize(
    "options",
    [
        *({"degrees": value} for value in (3, [], [0, 1], [1.5])),
        *({"alphas": value} for value in ([], [-1], [np.nan])),
        *({"cv": value} for value in (1, 1.0, "LOO", [])),
        {"rule": "1se"},
        {"scoring": ["r2"]},
        {"max_terms": 0},
        {"estimator": "ridge"},
        {"alphas": [1], "estimator": LinearRegression()},
    ],
    ids=str,
)
def test_bad_parameters_are_named(options, cubic):
    with pytest.raises(ValueError, match=next(iter(options))):
        PolynomialSelector(**options).fit(*cubic)


@pytest.mark.parametrize("estimator", [None, LogisticRegression()])
def test_a_saved_selector_holds_no_private_class_and_predicts_the_same(estimator, cubic):
    X = pd.DataFrame({"a": cubic[0][:, 0]})
    selector = PolynomialSelector(estimator, degrees=[1, 3]).fit(X, cubic[1] > 0)
    pickled, saved = pickle.dumps(selector), skops.io.dumps(selector)
    assert b"sklearn_deepeval.polynomial._" not in pickled
    trusted = [
        f"sklearn_deepeval.polynomial.{n.lower()}.Polynomial{n}" for n in ("Selector", "Regression")
    ]
    for loaded in (pickle.loads(pickled), skops.io.loads(saved, trusted=trusted)):
        assert_array_equal(loaded.predict(X), selector.predict(X))
        assert loaded.summary().equals(selector.summary())


def test_a_polynomial_saved_in_format_one_predicts_as_written():
    model = PolynomialRegression.__new__(PolynomialRegression)
    state = {
        "format_version_": 1,
        "n_features_in_": 2,
        "nodes_": np.array([[1.0, 3], [0, 1]]),
        "scales_": np.array([[0.5, 2], [1, 1]]),
        "slopes_": np.array([[0.0, 0], [2, 0]]),
        "centre_": np.array([4.0, 0]),
        "interaction_only_": False,
        "basis_coef_": np.arange(1.0, 7),
    }
    model.__setstate__({"degree": 2, "alpha": 0.0, "interaction_only": False} | state)
    # At (5, 6) the second feature becomes 6 − 2·(5 − 4) = 4, and the terms are 1, 2, 4, 8, 8, 12.
    assert model.predict([[5, 6]]) == [1 + 2 * 2 + 3 * 4 + 4 * 8 + 5 * 8 + 6 * 12]


def test_fitting_imports_neither_torch_nor_matplotlib():
    script = (
        "import sys; from sklearn_deepeval import PolynomialSelector;"
        "PolynomialSelector(cv=2).fit([[k] for k in range(30)], range(30)).summary();"
        "sys.exit('torch' in sys.modules or 'matplotlib' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize("cv", [5, "loo"])
def test_a_degree_that_the_scorer_refuses_loses_and_the_others_go_on(cv):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 1))
    counts = rng.poisson(5 + x[:, 0] ** 2)
    options = {"scoring": "neg_mean_poisson_deviance", "cv": cv, "degrees": [1, 2, 10]}
    selector = PolynomialSelector(**options).fit(x, counts)
    assert np.isnan(selector.cv_results_["mean_test_score"]).tolist() == [False, False, True]
    assert selector.best_degree_ == 2
    with pytest.raises(ValueError, match="non-negative"):
        selector.fit(np.c_[x, x], -counts)
    assert selector.predict(x).shape == (60,)


def test_times_are_refused_in_any_frame_and_as_the_target():
    days = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=30)})
    for frame in pl.from_pandas(days), days.assign(day=days["day"].dt.to_period("D")):
        with pytest.raises(ValueError, match="column 'day' holds"):
            PolynomialSelector().fit(frame, np.arange(30))
    with pytest.raises(ValueError, match="y holds times"):
        PolynomialSelector().fit(np.arange(30)[:, None], days["day"])
