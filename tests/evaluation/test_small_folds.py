"""Folds too small for a metric, and the ties that few folds allow."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn import model_selection as ms
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks import ties
from sklearn_deepeval import compare, diagnose, evaluate


def own_f1(model, X, y):
    return metrics.f1_score(y, model.predict(X))


@pytest.mark.parametrize(
    ("scoring", "function"),
    [
        ("f1", metrics.f1_score),
        ("matthews_corrcoef", metrics.matthews_corrcoef),
        ("jaccard", metrics.jaccard_score),
        (own_f1, metrics.f1_score),
    ],
)
@pytest.mark.parametrize(
    "cv", [ms.LeaveOneOut(), ms.LeaveOneGroupOut()], ids=["rows", "groups of one class"]
)
def test_small_folds_are_scored_on_their_pooled_predictions(classes, scoring, function, cv):
    X, y = (part[:30] for part in classes)
    options = {"cv": cv, "groups": 2 * (np.arange(30) // 8) + y if "Group" in str(cv) else None}
    model = LogisticRegression()
    expected = pytest.approx(function(y, ms.cross_val_predict(model, X, y, **options)))
    assert evaluate(model, X, y, scoring=scoring, **options).score == expected
    models = {"a": model, "b": LogisticRegression(alpha=100)}
    assert compare(models, X, y, scoring=scoring, **options).summary()["mean"]["a"] == expected


@pytest.mark.parametrize(
    ("scoring", "function"),
    [
        ("r2", metrics.r2_score),
        ("neg_root_mean_squared_error", lambda *x: -metrics.root_mean_squared_error(*x)),
    ],
)
def test_leave_one_out_regression_is_pooled_in_every_entry_point(quantities, scoring, function):
    (X, y), cv = (part[:25] for part in quantities), ms.LeaveOneOut()
    expected = function(y, ms.cross_val_predict(Ridge(), X, y, cv=cv))
    result = evaluate(Ridge(), X, y, cv=cv, scoring=scoring)
    assert result.score == pytest.approx(expected)
    assert "all their rows together" in result.notes[0]
    error = diagnose(Ridge(), X, y, cv=cv, scoring=scoring, remedies=None).errors["validation"]
    assert error == pytest.approx((scoring == "r2") - expected)


@pytest.mark.parametrize(("n_rows", "is_pooled"), [(87, True), (90, False)])
def test_folds_of_thirty_rows_keep_their_mean_score(quantities, n_rows, is_pooled):
    (X, y), cv = (part[:n_rows] for part in quantities), ms.KFold(3)
    pooled = metrics.r2_score(y, ms.cross_val_predict(Ridge(), X, y, cv=cv))
    mean = ms.cross_val_score(Ridge(), X, y, cv=cv).mean()
    assert evaluate(Ridge(), X, y, cv=cv).score == pytest.approx(pooled if is_pooled else mean)


def test_a_dummy_is_at_chance_under_leave_one_out():
    X, y = np.random.default_rng(0).normal(size=(30, 2)), np.arange(30) % 2
    result = evaluate(
        LogisticRegression(), X, y, cv=ms.LeaveOneOut(), scoring=["accuracy", "roc_auc"]
    )
    assert result.metrics["dummy"].tolist() == [0.5, 0.5]


@pytest.mark.filterwarnings("ignore")
def test_a_search_that_scored_single_rows_by_f1_is_said_to_be_wrong(classes):
    search = ms.GridSearchCV(SVC(), {"C": [1, 9]}, cv=ms.LeaveOneOut(), scoring="f1")
    assert "one row at a time" in compare(search.fit(classes[0][:20], classes[1][:20])).notes[0]


@pytest.mark.parametrize(("n_values", "cv"), [(50, 5), (20, 3)])
def test_far_worse_candidates_never_tie(n_values, cv):
    model, grid = make_pipeline(StandardScaler(), SVC()), {"svc__C": np.logspace(-3, 3, n_values)}
    result = compare(ms.GridSearchCV(model, grid, cv=cv).fit(*load_wine(return_X_y=True)))
    means = result.summary()["mean"]
    assert means.min() < 0.5 < 0.9 < means[result.tied].min()
    assert set(means.index[means > 0.98]) <= set(result.tied)
    assert ("too few" in str(result)) == (cv == 3)


@pytest.mark.parametrize("population", [ties.one_feature_each, ties.one_stranger])
@pytest.mark.parametrize(("n_candidates", "n_folds"), [(5, 3), (60, 3), (200, 10)])
def test_the_truly_best_candidate_is_nearly_always_tied(population, n_candidates, n_folds):
    rng = np.random.default_rng(0)
    trials = [ties.trial(population, n_candidates, n_folds, rng) for _ in range(100)]
    assert np.mean([one["holds the best"] for one in trials]) >= 0.93
    assert np.mean([one["share tied"] for one in trials]) < 0.81


def own_average_precision(model, X, y):
    return metrics.average_precision_score(y, model.decision_function(X))


@pytest.mark.parametrize("n_positive", [9, 10])
@pytest.mark.parametrize("scoring", ["average_precision", own_average_precision, "f1", own_f1])
def test_a_pooled_ranking_needs_ten_of_each_class_for_an_interval(scoring, n_positive):
    y = np.arange(100) < n_positive
    X = np.random.default_rng(0).normal(size=(100, 2)) + 2 * y[:, None]
    result = evaluate(LogisticRegression(), X, y, scoring=scoring, cv=5)
    is_refused = n_positive < 10 and scoring not in ("f1", own_f1)
    assert np.isnan(result.interval).all() == is_refused
    assert ("have only 9 of the class True" in " ".join(result.notes)) == is_refused
