"""Regressors and classifiers other than the built-in least squares."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier, is_regressor
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from sklearn_deepeval import DropoutMLPRegressor, PolynomialSelector, fused

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("scoring", [None, "neg_log_loss", "roc_auc"])
def test_a_classifier_scores_as_in_a_grid_search_over_the_pipeline(scoring, disc):
    X, y = disc
    options = {"cv": KFold(3), "scoring": scoring}
    ours = PolynomialSelector(LogisticRegression(), degrees=[1, 2], **options).fit(X, y)
    steps = StandardScaler(), PolynomialFeatures(include_bias=False), StandardScaler()
    grid = {"polynomialfeatures__degree": [1, 2]}
    theirs = GridSearchCV(make_pipeline(*steps, LogisticRegression()), grid, **options).fit(X, y)

    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))
    assert_array_equal(ours.classes_, theirs.classes_)
    assert ours.score(X, y) == theirs.score(X, y)


def test_j_of_a_classifier_is_the_share_misclassified(disc):
    selector = PolynomialSelector(LogisticRegression(), degrees=[1, 2], scoring="balanced_accuracy")
    by_accuracy = PolynomialSelector(LogisticRegression(), degrees=[1, 2]).fit(*disc).cv_results_
    assert_allclose(selector.fit(*disc).summary()["J_cv"], 1 - by_accuracy["mean_test_score"])


def test_the_selector_takes_on_the_estimators_type():
    classifier, regressor = PolynomialSelector(LogisticRegression()), PolynomialSelector(Lasso())
    assert is_classifier(classifier) and hasattr(classifier, "predict_proba")
    assert is_regressor(regressor) and not hasattr(regressor, "predict_proba")


def test_folds_are_stratified(rng):
    shares = []

    def spy(model, X, y):
        shares.append(y.mean())
        return 0.0

    selector = PolynomialSelector(LogisticRegression(), degrees=[1], scoring=spy)
    selector.fit(rng.normal(size=(100, 1)), np.arange(100) < 10)
    assert set(shares) == {0.1}


def test_ridge_as_an_estimator_equals_the_built_in_one(rng):
    X = pd.DataFrame(rng.normal(50, 9, size=(60, 2)), columns=["a", "b"])
    y, weights = rng.normal(size=(60, 2)), rng.integers(0, 4, 60)
    given = PolynomialSelector(Ridge(2), degrees=[3]).fit(X, y, weights)
    built_in = PolynomialSelector(degrees=[3], alphas=[2]).fit(X, y, weights)
    assert given.best_score_ == pytest.approx(built_in.best_score_)
    assert_allclose(given.best_estimator_.predict(X), built_in.best_estimator_.predict(X))
    assert_array_equal(given.get_feature_names_out(), built_in.get_feature_names_out())


class Fragile(LinearRegression):
    def fit(self, X, y):
        if X.shape[1] == 3:
            raise FloatingPointError("diverged")
        return super().fit(X, y)


def test_a_failed_degree_is_marked_and_never_wins(cubic):
    with pytest.warns(FitFailedWarning, match=r"Degrees \[3\].*diverged"):
        selector = PolynomialSelector(Fragile(), degrees=[1, 3, 4]).fit(*cubic)
    assert selector.best_degree_ == 4
    assert "diverged" in selector.summary()["status"][1]


def test_if_every_degree_fails_the_error_is_the_estimators_own(cubic):
    with pytest.raises(FloatingPointError, match="diverged"):
        PolynomialSelector(Fragile(), degrees=[3]).fit(*cubic)


class GroupSpy(LinearRegression):
    def fit(self, X, y, groups):
        self.groups_match_ = np.array_equal(groups, y)
        return super().fit(X, y)


def test_groups_reach_an_estimator_that_takes_them(rng):
    groups = np.arange(40) // 4
    selector = PolynomialSelector(
        GroupSpy(), degrees=[1], scoring=lambda model, X, y: model[-1].groups_match_
    )
    assert selector.fit(rng.normal(size=(40, 1)), groups, groups=groups).best_score_ == 1


@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_the_splitter_of_an_inner_search(routing, cubic):
    inner = GridSearchCV(Ridge(), {"alpha": [0.1]}, cv=GroupKFold(2))
    with sklearn.config_context(enable_metadata_routing=routing):
        selector = PolynomialSelector(inner, degrees=[1, 3], cv=2)
        assert selector.fit(*cubic, groups=np.arange(120) // 6).best_degree_ == 3


def test_a_network_scores_alike_fused_and_unfused(cubic):
    selector = PolynomialSelector(DropoutMLPRegressor(max_epochs=3), degrees=[1, 3], cv=2)
    groups = np.arange(120) // 4
    alone = selector.fit(*cubic, groups=groups).summary()
    with fused():
        together = selector.fit(*cubic, groups=groups).summary()
    assert_allclose(together["J_cv"], alone["J_cv"], rtol=1e-3)


def test_weights_that_the_estimator_cannot_take_are_refused(cubic):
    with pytest.raises(ValueError, match=r"KNeighborsRegressor\.fit takes no sample_weight"):
        PolynomialSelector(KNeighborsRegressor(), degrees=[1]).fit(*cubic, np.ones(120))
