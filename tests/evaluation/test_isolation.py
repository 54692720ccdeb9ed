"""Spies prove that no fit, scaler or choice sees a row, group or time that it is scored on."""

from functools import partial

import numpy as np
import pytest
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier
from sklearn.feature_selection import RFECV
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import Binarizer, StandardScaler, TargetEncoder

from sklearn_deepeval.evaluation import Folds, bias_variance, compare, diagnose, evaluate

FITTED, SCORED, STOPPED = [], [], []


@pytest.fixture(autouse=True)
def forget():
    for record in FITTED, SCORED, STOPPED:
        record.clear()


class SpyScaler(StandardScaler):
    def fit(self, X, y=None):
        FITTED.append(X[:, 0])
        return self

    def transform(self, X):
        return X


class Spy(ClassifierMixin, BaseEstimator):
    def __init__(self, cut=0.0):
        self.cut = cut

    def fit(self, X, y):
        self.rows_, self.classes_ = X[:, 0], np.unique(y)
        FITTED.append(self.rows_)
        return self

    def decision_function(self, X):
        if set(X[:, 0]).isdisjoint(self.rows_):  # Not a training score.
            SCORED.append((self.rows_, X[:, 0]))
        return X[:, 1] - self.cut

    def predict(self, X):
        return (self.decision_function(X) > 0).astype(int)


class StoppingSpy(Spy):
    """Has the means by which our networks are told about groups and time."""

    def __init__(self, cut=0.0, validation_shuffle=True):
        self.cut, self.validation_shuffle = cut, validation_shuffle

    def fit(self, X, y, groups=None):
        STOPPED.append((X[:, 0], groups, self.validation_shuffle))
        return super().fit(X, y)


def search(cv=None, spy=Spy):
    return ms.GridSearchCV(
        make_pipeline(SpyScaler(), spy()), {f"{spy.__name__.lower()}__cut": [0, 1]}, cv=cv
    )


def compare_with_a_spy(estimator, X, y, **options):
    return compare({"a": estimator, "b": Spy()}, X, y, **options)


ENTRY_POINTS = {
    "evaluate": evaluate,
    "nested": partial(evaluate, cv=3),
    "converted": partial(evaluate, cv=ms.KFold(3, shuffle=True, random_state=0)),
    "compare": partial(compare_with_a_spy, cv=2),
    "diagnose": partial(diagnose, cv=2, remedies=None),
    "bias_variance": partial(bias_variance, n_rounds=2),
}
INNER = {
    "default": search(),
    "number": search(3),
    "k-fold": search(ms.StratifiedKFold(3, shuffle=True)),
    "holdout": search(ms.ShuffleSplit(1)),
    "group k-fold": search(ms.GroupKFold(3)),
    "in a pipeline": make_pipeline(SpyScaler(), search(3)),
    "in a search": ms.GridSearchCV(search(2), {"refit": [True]}, cv=2),
    "calibration": CalibratedClassifierCV(Spy(), cv=2),
}
CASES = [
    *(pytest.param(evaluate, inner, id=name) for name, inner in INNER.items()),
    *(pytest.param(call, search(2), id=name) for name, call in ENTRY_POINTS.items()),
]


@pytest.mark.parametrize("estimator", [search(), make_pipeline(SpyScaler(), Spy())])
def test_test_rows_reach_no_fit_and_no_choice_and_are_predicted_once(numbered, estimator):
    X, y, _ = numbered
    ((train, test),) = evaluate(estimator, X, y, scoring="f1").splits
    assert len(test) == 40
    assert set(np.concatenate(FITTED)) == set(train) == set(range(200)) - set(test)
    assert [set(rows) for _, rows in SCORED if set(rows) & set(test)] == [set(test)]


def test_changing_the_test_rows_changes_nothing_that_is_learned(quantities):
    X, y = quantities
    ridge = ms.GridSearchCV(Ridge(), {"alpha": [1, 10, 100]})
    before = evaluate(ridge, X, y)
    test = before.splits[0][1]
    X[test], y[test] = 1000 * X[test], -y[test]
    after = evaluate(ridge, X, y)
    assert after.errors[["J_train", "J_cv"]].equals(before.errors[["J_train", "J_cv"]])
    assert (
        after.estimator.best_estimator_.coef_.tolist()
        == before.estimator.best_estimator_.coef_.tolist()
    )


@pytest.mark.parametrize(("call", "estimator"), CASES)
def test_no_model_is_scored_on_a_group_that_it_has_seen(numbered, call, estimator):
    X, y, groups = numbered
    call(estimator, X, y, groups=groups)
    assert len(SCORED) > 2
    assert not any(set(fitted // 5) & set(scored // 5) for fitted, scored in SCORED)


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize(("call", "estimator"), CASES)
def test_without_shuffling_every_model_is_trained_on_the_past(numbered, call, estimator, grouped):
    X, y, groups = numbered
    call(estimator, X, y, shuffle=False, groups=groups if grouped else None)
    assert len(SCORED) > 2
    assert all(fitted.max() < scored.min() for fitted, scored in SCORED)
    assert all((np.diff(fitted) >= 0).all() for fitted in FITTED)


@pytest.mark.parametrize(
    "estimator",
    [
        StoppingSpy(),
        search(2, StoppingSpy),
        ms.GridSearchCV(Pipeline([("model", Spy())]), {"model": [Spy(), StoppingSpy()]}),
        ms.GridSearchCV(Pipeline([("model", StoppingSpy())]), {"model": [Spy(), StoppingSpy()]}),
    ],
)
@pytest.mark.filterwarnings("error")
def test_early_stopping_is_told_of_groups_and_time(numbered, estimator):
    X, y, groups = numbered
    evaluate(estimator, X, y, groups=groups, shuffle=False)
    assert STOPPED
    for rows, given, shuffled in STOPPED:
        assert given.tolist() == (rows // 5).tolist()
        assert not shuffled


def test_rows_of_a_group_that_reach_back_into_the_past_are_not_scored():
    groups = np.arange(40) // 4
    groups[10] = 9
    ((train, test),) = Folds(test_size=0.25, shuffle=False).split(groups, groups=groups)
    assert 10 not in {*train, *test}
    assert train.max() < test.min()


class Halves:
    def get_n_splits(self, *_, **__):
        return 2

    def split(self, X, *_, **__):
        even = np.arange(len(X)) % 2 == 0
        return [(np.flatnonzero(side), np.flatnonzero(~side)) for side in (even, ~even)]


@pytest.mark.parametrize(
    ("estimator", "options", "message"),
    [
        (search(Halves()), {"groups": np.arange(200) // 5}, "group on both sides"),
        (search(Halves()), {"shuffle": False}, "come after those it scores"),
        (Spy(), {"cv": Halves(), "groups": np.arange(200) // 5}, "group on both sides"),
        (Spy(), {"cv": Halves(), "shuffle": False}, "come after those it scores"),
        (Spy(), {"cv": [([0, 1, 2], [2, 3])]}, "row on both sides"),
        (Spy(), {"groups": np.arange(200) % 10, "shuffle": False}, "overlap so much in time"),
        (search(ms.TimeSeriesSplit()), {}, "Pass shuffle=False"),
        (StackingClassifier([("spy", Spy())]), {"groups": np.arange(200) // 5}, "by voting"),
    ],
)
def test_a_split_that_cannot_be_made_safe_is_refused(numbered, estimator, options, message):
    with pytest.raises(ValueError, match=message):
        evaluate(estimator, *numbered[:2], **options)


@pytest.mark.parametrize("options", [{"groups": np.arange(200) // 5}, {"shuffle": False}])
@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(Binarizer(), TargetEncoder(), LogisticRegression()),
        ms.TunedThresholdClassifierCV(LogisticRegression(), thresholds=9),
        RFECV(LogisticRegression()),
    ],
)
def test_other_steps_that_cross_validate_still_learn(numbered, estimator, options):
    X, y, _ = numbered
    assert evaluate(estimator, X[:, 1:], y, **options).score > 0.6
