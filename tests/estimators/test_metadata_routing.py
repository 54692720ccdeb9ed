"""Metadata routing to a network, and from a network to scikit-learn's callbacks."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.callback import AutoPropagatedCallbackMixin, FitCallback, ScoringMonitor
from sklearn.datasets import load_diabetes
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from skorch.callbacks import GradientNormClipping

from sklearn_deepeval import DropoutMLPRegressor, PolynomialSelector, evaluate

X, y = load_diabetes(return_X_y=True)
WEIGHTS = np.linspace(0.5, 2, len(y))


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


def create_model(**params):
    return DropoutMLPRegressor(**{"max_epochs": 3} | params)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_weighted_fit_is_the_same_with_and_without_routing(method):
    expected = getattr(create_model(), method)(X, y, sample_weight=WEIGHTS).predict(X)
    with sklearn.config_context(enable_metadata_routing=True):
        model = getattr(create_model(), method)(X, y, sample_weight=WEIGHTS)
    assert_array_equal(model.predict(X), expected)


@pytest.mark.parametrize("scoring", ["r2", None])
def test_search_routes_sample_weight_without_an_explicit_request(routing, scoring):
    train, test = next(KFold(3).split(X))
    search = GridSearchCV(create_model(), {"dropout": [0.2]}, scoring=scoring, cv=3)
    search.fit(X, y, sample_weight=WEIGHTS)
    model = create_model(dropout=0.2).fit(X[train], y[train], sample_weight=WEIGHTS[train])
    expected = r2_score(y[test], model.predict(X[test]), sample_weight=WEIGHTS[test])
    assert search.cv_results_["split0_test_score"][0] == pytest.approx(expected)


def test_explicit_request_overrides_the_auto_request(routing):
    pipeline = make_pipeline(create_model().set_fit_request(X_val=None))
    with pytest.raises(UnsetMetadataPassedError, match="X_val"):
        pipeline.fit(X[:300], y[:300], X_val=X[300:], y_val=y[300:])


@pytest.mark.parametrize("has_auto_requests", [True, False])
def test_evaluate_passes_sample_weight_through_a_search_over_a_pipeline(has_auto_requests):
    pipeline = make_pipeline(StandardScaler(), create_model())
    search = GridSearchCV(pipeline, {"dropoutmlpregressor__dropout": [0.1]}, scoring="r2", cv=2)
    with sklearn.config_context(enable_metadata_auto_requests=has_auto_requests):
        result = evaluate(search, X, y, sample_weight=WEIGHTS)
    ((train, test),) = result.splits
    scaled = StandardScaler().fit(X[train], sample_weight=WEIGHTS[train]).transform(X)
    model = create_model().fit(scaled[train], y[train], sample_weight=WEIGHTS[train])
    expected = r2_score(y[test], model.predict(scaled[test]), sample_weight=WEIGHTS[test])
    assert result.score == pytest.approx(expected, abs=1e-5)


def test_callback_on_a_pipeline_receives_each_epoch():
    class TaskRecorder(AutoPropagatedCallbackMixin, FitCallback):
        max_propagation_depth = None

        def on_fit_task_end(self, estimator, context):
            task_names.append(context.task_name)

    task_names = []
    pipeline = make_pipeline(create_model(max_epochs=4, early_stopping=False))
    pipeline.set_callbacks(TaskRecorder()).fit(X, y)
    assert task_names.count("epoch") == 4


# With skorch callbacks, epochs end on another thread.
@pytest.mark.parametrize("skorch_callbacks", [None, [GradientNormClipping(10)]])
def test_scoring_monitor_scores_validation_rows_in_each_epoch(routing, skorch_callbacks):
    monitor = ScoringMonitor(scoring_val="r2")
    model = create_model(early_stopping=False, skorch_callbacks=skorch_callbacks)
    validation = {"X_val": X[300:], "y_val": y[300:], "sample_weight_val": WEIGHTS[300:]}
    model.set_callbacks(monitor).fit(X[:300], y[:300], **validation)
    scores = monitor.get_logs().val_scores_as_pandas.query("task_name == 'epoch'")["r2"]
    assert len(scores) == 3
    expected = r2_score(y[300:], model.predict(X[300:]), sample_weight=WEIGHTS[300:])
    assert_allclose(scores.iloc[-1], expected)


@pytest.mark.parametrize("is_routed", [True, False])
def test_scoring_monitor_receives_sample_weight(is_routed):
    monitor = ScoringMonitor(scoring_train="r2")
    with sklearn.config_context(enable_metadata_routing=is_routed):
        model = create_model().set_callbacks(monitor).fit(X, y, sample_weight=WEIGHTS)
    expected = r2_score(y, model.predict(X), sample_weight=WEIGHTS)
    assert_allclose(monitor.get_logs().train_scores[0]["r2"], expected)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_callback_receives_the_metadata_that_it_requests(routing, method):
    class TagRecorder(FitCallback):
        def on_fit_task_end(self, estimator, context, *, tag=None):
            tags.add(tag)

    tags = set()
    model = create_model().set_callbacks(TagRecorder().set_on_fit_task_end_request(tag=True))
    getattr(model, method)(X, y, tag="first")
    assert tags == {"first"}


@pytest.mark.parametrize("is_routed", [True, False])
def test_fit_raises_type_error_for_unknown_keyword(is_routed):
    routing_context = sklearn.config_context(enable_metadata_routing=is_routed)
    with routing_context, pytest.raises(TypeError, match="sample_weights"):
        create_model().fit(X, y, sample_weights=WEIGHTS)


def test_search_over_polynomial_selector_routes_sample_weight_to_its_score(routing):
    train, test = next(KFold(3).split(X))
    search = GridSearchCV(PolynomialSelector(), {"degrees": [[1]]}, cv=3)
    search.fit(X, y, sample_weight=WEIGHTS)
    line = LinearRegression().fit(X[train], y[train], sample_weight=WEIGHTS[train])
    expected = line.score(X[test], y[test], sample_weight=WEIGHTS[test])
    assert search.cv_results_["split0_test_score"][0] == pytest.approx(expected)
