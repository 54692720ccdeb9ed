"""Scorers and searches in the less usual forms that scikit-learn allows."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import model_selection as ms
from sklearn.datasets import make_friedman1, make_multilabel_classification
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, get_scorer, make_scorer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from sklearn_deepeval import reporting
from sklearn_deepeval.evaluation import SealedTestSet, compare, diagnose, evaluate, plot_search

GRID = {"alpha": [1000, 10, 0.1]}


def own_score(model, X, y):
    return model.score(X, y)


def accuracy_and_f1(model, X, y):
    return {"accuracy": model.score(X, y), "f1": f1_score(y, model.predict(X))}


@pytest.fixture
def labels():
    return make_multilabel_classification(150, 6, n_classes=3, random_state=0)


@pytest.mark.parametrize(
    ("options", "scoring"),
    [
        ({"scoring": accuracy_and_f1, "refit": "f1"}, None),
        ({"scoring": ["accuracy", "f1"], "refit": lambda r: r["mean_test_f1"].argmax()}, "f1"),
    ],
)
def test_one_of_several_metrics_gives_what_it_gives_alone(classes, options, scoring):
    plain = evaluate(ms.GridSearchCV(LogisticRegression(), GRID, scoring="f1"), *classes)
    search = ms.GridSearchCV(LogisticRegression(), GRID, **options)
    result = evaluate(search, *classes, scoring=scoring)
    assert (result.score, result.optimism) == pytest.approx((plain.score, plain.optimism))
    assert compare(result.estimator, scoring=scoring).pairs.equals(compare(plain.estimator).pairs)


def test_a_halving_search_in_a_pipeline_is_compared_by_its_last_contest(classes):
    search = ms.HalvingGridSearchCV(
        LogisticRegression(), GRID, cv=3, min_resources=60, random_state=0
    )
    comparison = compare(make_pipeline(StandardScaler(), search).fit(*classes))
    assert search.n_candidates_ == [3, 1]
    assert comparison.summary()["mean"].tolist() == pytest.approx(
        sorted(search.all_cv_results_["mean_test_score"][:3], reverse=True)
    )


def test_a_scorer_is_given_the_series_that_the_user_gave(quantities):
    X, y = quantities
    scorer = make_scorer(lambda truth, guess: (truth - guess).abs().loc[truth.index].mean())
    result = evaluate(Ridge(), X, pd.Series(y, index=np.arange(300)[::-1]), scoring=scorer)
    plain = evaluate(Ridge(), X, y, scoring="neg_mean_absolute_error")
    assert result.score == pytest.approx(-plain.score)


def test_a_score_that_happens_to_be_negative_is_not_taken_for_a_loss(quantities):
    X, y = quantities
    model = Ridge().fit(X, y)
    shift = model.score(X, y) + 0.03
    score = SealedTestSet(X, y, scoring=lambda *given: own_score(*given) - shift).score(model)
    plain = SealedTestSet(X, y, scoring=own_score).score(model)
    assert score.interval.high == pytest.approx(plain.interval.high - shift)
    assert score.interval.high > 0

    noisy = X[:, 0] + 2 * np.random.default_rng(0).normal(size=300)
    result = diagnose(DecisionTreeRegressor(), X, noisy, cv=3, scoring=own_score, remedies=None)
    assert result.errors["training"] == 0
    assert result.errors["validation"] > 1


def test_probabilities_of_several_labels_are_scored(labels):
    X, y = labels
    result = evaluate(KNeighborsClassifier(), X, y, scoring="roc_auc")
    ((_, test),) = result.splits
    assert result.score == pytest.approx(get_scorer("roc_auc")(result.estimator, X[test], y[test]))


def test_sparse_labels_score_as_dense_ones_do(labels):
    X, y = labels
    model, packed = OneVsRestClassifier(LogisticRegression()), sparse.csr_matrix(y)
    assert evaluate(model, X, packed).score == evaluate(model, X, y).score
    assert SealedTestSet(X, packed).score(model.fit(X, packed)).score == model.score(X, packed)


@pytest.mark.parametrize("options", [{"groups": np.arange(150) // 5}, {"shuffle": False}])
def test_a_chain_that_makes_no_splits_is_given_none(labels, options):
    assert evaluate(ClassifierChain(LogisticRegression()), *labels, **options).estimator.cv is None


def test_test_labels_that_are_written_differently_are_refused(classes):
    X, y = classes
    with pytest.raises(ValueError, match="as they were written in training"):
        SealedTestSet(X, y.astype(str)).score(LogisticRegression().fit(X, y))


def test_splitters_without_a_seed_repeat_and_are_left_unchanged(quantities):
    cv = ms.ShuffleSplit(2)
    search = ms.GridSearchCV(Ridge(), {"alpha": [1, 10]}, cv=ms.KFold(2, shuffle=True))
    first, second = (evaluate(search, *quantities, cv=cv) for _ in range(2))
    assert (first.score, first.search_score) == (second.score, second.search_score)
    assert cv.random_state is search.cv.random_state is None


@pytest.mark.parametrize("options", [{"shuffle": False, "cv": 5}, {"cv": ms.KFold(10)}])
def test_r2_within_unlike_folds_is_not_given_the_interval_of_their_pooled_rows(options):
    time = np.arange(600.0)
    y = time + 17 * np.random.default_rng(0).normal(size=600)
    result = evaluate(Ridge(), time[:, None], y, **options)
    spread = np.var(np.arange(60))  # Of the time within a fold.
    assert result.interval.low < spread / (spread + 17**2) < result.interval.high < 0.8
    assert result.interval.low < result.score - 0.02


def test_halving_search_with_one_finalist_compares_and_plots_the_previous_iteration():
    tree, grid = DecisionTreeRegressor(random_state=0), {"max_depth": range(1, 28)}
    search = ms.HalvingGridSearchCV(tree, grid, random_state=0)
    search.fit(*make_friedman1(900, random_state=5))
    assert search.n_candidates_[-2:] == [3, 1]
    finalists = search.all_cv_results_["param_max_depth"][-4:-1]
    assert set(compare(search).summary().index) == {f"max_depth={x}" for x in finalists}
    assert set(plot_search(search).lines[0].get_xdata()) == set(finalists)


def test_plot_search_marks_the_winner_of_a_halving_search(classes, monkeypatch):
    tables = []
    monkeypatch.setattr(reporting, "draw_search", lambda table, **_: tables.append(table))
    grid = {"alpha": np.logspace(4, -1, 6)}
    search = ms.HalvingGridSearchCV(LogisticRegression(), grid, cv=3, random_state=0).fit(*classes)
    plot_search(search)
    assert tables[0].query("chosen")["value"].tolist() == [search.best_params_["alpha"]]
