import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    LeaveOneOut,
    RandomizedSearchCV,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from sklearn_deepeval.evaluation import SealedTestSet, evaluate, one_standard_error

CLASS_SCORES = ["accuracy", "roc_auc", "neg_log_loss", "f1", "average_precision", "neg_brier_score"]
QUANTITY_SCORES = [
    "r2",
    "neg_mean_squared_error",
    "neg_root_mean_squared_error",
    "neg_mean_absolute_error",
    "neg_median_absolute_error",
]


def check_against_scorer(estimator, X, y, scoring):
    result = evaluate(estimator, X, y, scoring=scoring)
    ((train, test),) = result.splits
    model = estimator.fit(X[train], y[train])
    assert result.score == pytest.approx(
        metrics.check_scoring(model, scoring)(model, X[test], y[test])
    )
    assert result.interval.low < result.score < result.interval.high
    sealed = SealedTestSet(X[test], y[test], scoring=scoring).score(model)
    assert (sealed.score, *sealed.interval) == pytest.approx((result.score, *result.interval))


@pytest.mark.parametrize(
    "scoring", [None, *CLASS_SCORES, metrics.make_scorer(metrics.fbeta_score, beta=2, pos_label=0)]
)
def test_a_classifier_gets_scikit_learns_score_and_the_sealed_interval(classes, scoring):
    check_against_scorer(LogisticRegression(), *classes, scoring)


@pytest.mark.parametrize(
    "scoring", [None, *QUANTITY_SCORES, lambda model, X, y: np.mean(X[:, 0] * model.predict(X))]
)
def test_a_regressor_gets_scikit_learns_score_and_the_sealed_interval(quantities, scoring):
    check_against_scorer(Ridge(), *quantities, scoring)


@pytest.mark.parametrize("scoring", QUANTITY_SCORES)
def test_several_targets_are_scored_as_scikit_learn_scores_them(quantities, scoring):
    X, y = quantities
    check_against_scorer(Ridge(), X, np.column_stack([y, X[:, 0] + y / 100]), scoring)


@pytest.mark.parametrize("scoring", ["r2", "neg_mean_squared_error"])
def test_errors_are_half_the_mean_squared_error_without_the_penalty(quantities, scoring):
    X, y = quantities
    result = evaluate(GridSearchCV(Ridge(), {"alpha": [50, 500]}, scoring=scoring), X, y)
    ((train, test),) = result.splits
    model = Ridge(50).fit(X[train], y[train])
    validation = cross_val_score(model, X[train], y[train], scoring="neg_mean_squared_error")
    assert result.errors.loc["half_squared_error"].to_dict() == pytest.approx(
        {
            "J_train": metrics.mean_squared_error(y[train], model.predict(X[train])) / 2,
            "J_cv": -validation.mean() / 2,
            "J_test": metrics.mean_squared_error(y[test], model.predict(X[test])) / 2,
        }
    )


def test_a_search_is_set_beside_its_own_best_score_and_the_baselines(classes):
    X, y = classes
    search = GridSearchCV(LogisticRegression(), {"alpha": [100, 1]})
    result = evaluate(make_pipeline(StandardScaler(), search), X, y, scoring="roc_auc")
    ((train, test),) = result.splits
    model = result.estimator
    assert result.search_score == model[-1].best_score_
    assert result.optimism == pytest.approx(model[-1].best_score_ - model.score(X[test], y[test]))
    assert result.errors.loc["log_loss", "J_test"] == pytest.approx(
        metrics.log_loss(y[test], model.predict_proba(X[test]))
    )
    linear = make_pipeline(StandardScaler(), LogisticRegression()).fit(X[train], y[train])
    assert result.baselines["score"].to_dict() == pytest.approx(
        {"dummy": 0.5, "linear": metrics.roc_auc_score(y[test], linear.decision_function(X[test]))}
    )
    assert not hasattr(search, "best_score_")


def test_a_search_with_several_metrics_and_a_callable_refit_is_read_by_its_index(classes):
    refit = one_standard_error("C", metric="roc_auc")
    search = GridSearchCV(SVC(), {"C": [0.1, 1, 9]}, scoring=["f1", "roc_auc"], refit=refit)
    result = evaluate(search, *classes)
    fitted = result.estimator
    assert result.scoring == "roc_auc"
    assert result.search_score == fitted.cv_results_["mean_test_roc_auc"][fitted.best_index_]


def test_cv_is_nested_cross_validation(classes):
    search = GridSearchCV(SVC(), {"C": [0.1, 10]}, cv=3)
    result = evaluate(search, *classes, cv=KFold(4))
    assert result.score == pytest.approx(cross_val_score(search, *classes, cv=KFold(4)).mean())
    assert result.estimator.best_estimator_.shape_fit_ == classes[0].shape


def test_the_best_of_200_candidates_on_noise_is_reported_as_chance():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 3)), np.arange(200) % 2
    search = RandomizedSearchCV(
        DummyClassifier(strategy="uniform"), {"random_state": range(999)}, n_iter=200, cv=2
    )
    result = evaluate(search, X, rng.permutation(y), test_size=0.5)
    assert result.search_score > 0.6
    assert result.interval.low < 0.5 < result.interval.high
    assert result.baselines["verdict"]["dummy"] == "unclear"


def test_a_rare_class_is_on_both_sides_whatever_the_seed(classes):
    y = np.arange(300) < 5
    for seed in range(10):
        ((_, test),) = evaluate(DummyClassifier(), classes[0], y, random_state=seed).splits
        assert y[test].sum() == 1


def test_unseeded_estimators_give_the_same_result_twice_and_with_processes(classes):
    forest = RandomForestClassifier(3)
    scores = [evaluate(forest, *classes, cv=3, n_jobs=n_jobs).score for n_jobs in (None, None, 2)]
    assert len(set(scores)) == 1


@pytest.mark.parametrize(
    "container", [pd.DataFrame, pl.DataFrame, sparse.coo_array, np.ndarray.tolist]
)
def test_every_container_gives_the_result_of_an_array(classes, container):
    X, y = classes
    expected = evaluate(LogisticRegression(), X, y)
    result = evaluate(LogisticRegression(), container(X), [["no", "yes"][label] for label in y])
    assert result.interval == pytest.approx(expected.interval)
    assert list(result.baselines.index) == ["dummy", "linear"]


def test_the_linear_baseline_reads_text_dates_and_gaps():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "town": pd.Categorical(rng.choice(["a", "b", "c", None], 400)),
            "size": pd.array(rng.choice([1, 2, None], 400), dtype="Int64"),
            "day": pd.date_range("2020", periods=400, tz="UTC"),
        }
    )
    drop_day = FunctionTransformer(lambda table: table.drop(columns="day"))
    model = make_pipeline(drop_day, HistGradientBoostingClassifier(max_iter=5))
    result = evaluate(model, X, (X["town"] == "b") ^ (rng.random(400) < 0.1))
    assert result.baselines.loc["linear", "score"] > 0.82


def test_texts_are_evaluated_without_a_linear_baseline():
    texts = [f"{['bad', 'good'][row % 2]} film number {row}" for row in range(100)]
    result = evaluate(make_pipeline(CountVectorizer(), SVC()), texts, np.arange(100) % 2)
    assert result.score == 1
    assert result.notes == ["There is no linear baseline. X is not a table of features."]


def test_a_precomputed_kernel_is_cut_along_both_axes(classes):
    X, y = classes
    expected = evaluate(SVC(kernel="linear"), X, y).score
    assert evaluate(SVC(kernel="precomputed"), X @ X.T, y).score == expected


@pytest.mark.parametrize(
    ("estimator", "change", "message"),
    [
        (SVC(), {"y": [0] * 149 + [7]}, "Class 7, with 1 of the rows, is too rare"),
        (SVC(), {"y": [0] * 150}, "only the class 0"),
        (SVC(), {"y": np.arange(150) / 7}, "Use a regressor"),
        (SVC(), {"y": [0, 1, None] * 50}, r"missing in 50 of the rows.*\[2, 5,"),
        (SVC(), {"y": [0, 1]}, "inconsistent numbers"),
        (
            Ridge(),
            {"X": [[1], [2], [3]], "y": [1, 2, 3]},
            "r2 of the estimator is undefined on 1 held-out",
        ),
        (SVC(C=-1), {}, "Fitting the estimator on 120 of the 150 rows failed.*'C'"),
        (SVC(), {"test_size": 20.0}, "test_size must be a fraction"),
        (SVC(), {"test_size": 150}, "test_size=150"),
        (SVC(), {"confidence": 95}, "confidence must be a fraction"),
        (SVC(), {"cv": 1}, "cv must be a whole number, 2 or more"),
        (SVC(), {"scoring": "roc_auc"}, "roc_auc_ovr"),
        (SVC(), {"scoring": ["accuracy", "recall"]}, "recall_macro"),
        (SVC(), {"scoring": []}, "scoring is empty"),
        (SVC(), {"scoring": "neg_log_loss"}, "no predict_proba"),
        (SVC(), {"pos_label": 1}, "pos_label is for a classifier of two classes"),
        (SVC(), {"y": [0, 1] * 75, "pos_label": "yes"}, r"Pass one of \[0, 1\]"),
        (SVC(), {"sample_weight": -np.ones(150)}, "sample_weight is negative"),
        (SVC(), {"time": "day"}, "time='day' is not a column"),
        (SVC(), {"time": [1, 2]}, "time has 2 values"),
        (SVC(), {"time": ["early", "late"] * 75}, "no known order"),
        (SVC(), {"time": ["01/02/2020", "03/01/2020"] * 75}, "day or the month first"),
        (SVC(), {"time": [1, None] * 75}, r"time is missing in rows \[1, 3"),
        (GridSearchCV(SVC(), {"C": [1]}, refit=False), {}, "refit=True"),
        (GridSearchCV(SVC(), {"C": [1]}, cv=[([0], [1])]), {}, "lists fixed rows"),
        (SVC, {}, "Expected a scikit-learn estimator"),
        (FrozenEstimator(SVC().fit([[0], [1]], [0, 1])), {}, "SealedTestSet"),
    ],
)
def test_bad_input_names_its_cause(estimator, change, message):
    X, y = load_iris(return_X_y=True)
    with pytest.raises((ValueError, TypeError), match=message):
        evaluate(estimator, **{"X": X, "y": y, **change})


@pytest.mark.filterwarnings("ignore")
def test_a_search_that_chose_among_undefined_scores_is_refused(quantities):
    search = GridSearchCV(Ridge(), {"alpha": [1, 2]}, cv=LeaveOneOut())
    with pytest.raises(ValueError, match="nothing was really chosen"):
        evaluate(search, quantities[0][:20], quantities[1][:20])


@pytest.mark.filterwarnings("error")
def test_a_sealed_test_set_warns_of_a_second_model_but_not_of_the_same_one(classes):
    X, y = classes
    test = SealedTestSet(X[200:], y[200:])
    tree = DecisionTreeClassifier(random_state=0).fit(X[:200], y[:200])
    assert test.score(tree) == test.score(tree)
    with pytest.warns(UserWarning, match="model number 2.*optimistic"):
        test.score(tree.fit(X[:100], y[:100]))


def test_foreign_estimators_need_neither_torch_nor_matplotlib():
    script = """
import sys
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Lasso, Ridge
from sklearn_deepeval import compare, diagnose, evaluate
X, y = load_diabetes(return_X_y=True)
print(evaluate(Ridge(), X, y), compare({1: Ridge(), 2: Lasso()}, X, y), diagnose(Ridge(), X, y))
assert not {"torch", "matplotlib"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).stderr == b""
