"""scikit-learn's tools give under `fused()` what they give without it, from shared stacks."""

import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection as selection
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier, StackingClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from skorch.callbacks import Callback

from sklearn_deepeval import DropoutMLPClassifier, fused

X, y = make_classification(143, 6, n_informative=4, random_state=0)
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, len(y))
RATES = {"dropout": [0, 0.2, 0.5]}
LOSS = {"scoring": "neg_log_loss", "cv": 3}


def net(**params):
    defaults = {"max_epochs": 4, "batch_size": 32, "precision": "float32"}
    return DropoutMLPClassifier((16, 16), **defaults | params)


def scores(search, **fit_params):
    return search.fit(X, y, **fit_params).cv_results_["mean_test_score"]


def weighted_and_grouped():
    with sklearn.config_context(enable_metadata_routing=True):
        model = net(early_stopping=True).set_fit_request(sample_weight=True)
        scorer = sklearn.metrics.get_scorer("neg_log_loss").set_score_request(sample_weight=False)
        search = selection.GridSearchCV(model, RATES, cv=selection.GroupKFold(3), scoring=scorer)
        return scores(search, sample_weight=WEIGHTS, groups=np.arange(len(y)) // 4)


TOOLS = {
    "grid": lambda: scores(selection.GridSearchCV(net(), RATES, pre_dispatch=1, **LOSS)),
    "random": lambda: scores(
        selection.RandomizedSearchCV(
            net(), {"learning_rate": [0.001, 0.01, 0.1], **RATES}, n_iter=4, random_state=0, **LOSS
        )
    ),
    "halving": lambda: scores(selection.HalvingGridSearchCV(net(), RATES, random_state=0, **LOSS)),
    "routed": weighted_and_grouped,
    "pipeline": lambda: selection.cross_val_score(
        make_pipeline(StandardScaler(), net()), X, y, scoring="neg_log_loss", cv=10, n_jobs=2
    ),
    "validate": lambda: selection.cross_validate(net(n_networks=2), X, y, **LOSS)["test_score"],
    "predict": lambda: selection.cross_val_predict(net(), X, y, method="predict_proba"),
    "validation curve": lambda: selection.validation_curve(
        net(), X, y, param_name="max_epochs", param_range=[1, 2, 5], **LOSS
    ),
    "learning curve": lambda: selection.learning_curve(net(), X, y, train_sizes=[0.5, 1.0], **LOSS)[
        2
    ],
    "nested": lambda: selection.cross_val_score(
        selection.GridSearchCV(net(), RATES, **LOSS), X, y, **LOSS
    ),
    "calibration": lambda: CalibratedClassifierCV(net(), cv=3).fit(X, y).predict_proba(X),
    "bagging": lambda: (
        BaggingClassifier(net(), 6, n_jobs=-1, random_state=0).fit(X, y).predict_proba(X)
    ),
    "stacking": lambda: (
        StackingClassifier([("a", net()), ("b", net(dropout=0))], cv=2).fit(X, y).predict_proba(X)
    ),
    "threshold": lambda: (
        selection.TunedThresholdClassifierCV(net(), cv=2).fit(X, y).best_threshold_
    ),
    "features": lambda: (
        SequentialFeatureSelector(net(), n_features_to_select=1, **LOSS).fit(X, y).support_
    ),
}


@pytest.mark.parametrize("tool", TOOLS)
def test_tool_gives_its_usual_result_from_shared_stacks(tool, stacks):
    with joblib.parallel_config("sequential"):
        expected = TOOLS[tool]()
    usual_stacks = len(stacks)
    stacks.clear()
    with fused():
        assert_allclose(TOOLS[tool](), expected, atol=1e-4)
    assert len(stacks) < usual_stacks


def test_stacks_sent_to_processes_give_the_same_scores(stacks):
    with fused(backend="loky"):
        sent = TOOLS["pipeline"]()
    assert stacks == [] or joblib.cpu_count() == 1
    assert_allclose(sent, TOOLS["pipeline"](), atol=1e-4)


@pytest.mark.parametrize("tool", ["grid", "nested", "validate"])
def test_waves_that_train_ahead_give_the_same_scores(tool, stacks, monkeypatch):
    expected = TOOLS[tool]()
    monkeypatch.setattr("sklearn_deepeval.fusion._memory.Budget.is_ample", lambda _, n: n > 1)
    monkeypatch.setattr("sklearn_deepeval.training.Job.max_stack", 1)
    stacks.clear()
    with fused():
        assert_allclose(TOOLS[tool](), expected, atol=1e-4)
    assert set(stacks) == {1}


def test_a_nested_search_fuses_across_its_outer_folds(stacks):
    with fused():
        TOOLS["nested"]()
    assert stacks == [27, 3]


@pytest.mark.parametrize("batch_norm", [False, True])
def test_members_that_stop_at_different_epochs_equal_their_solo_fits(batch_norm, stacks):
    model = net(early_stopping=True, n_iter_no_change=2, max_epochs=30, batch_norm=batch_norm)
    model.set_params(learning_rate=0.05, validation_fraction=0.3, dropout=0.2)
    solo = selection.cross_validate(model, X, y, cv=6, return_estimator=True)["estimator"]
    with fused():
        together = selection.cross_validate(model, X, y, cv=6, return_estimator=True)["estimator"]
    assert stacks[6:] == [6]
    assert len({member.n_iter_ for member in solo}) > 1
    for one, other in zip(solo, together, strict=True):
        assert one.best_epoch_ == other.best_epoch_
        pd.testing.assert_frame_equal(one.history_, other.history_, atol=1e-4)
        assert_allclose(one.predict_proba(X), other.predict_proba(X), atol=1e-4)


def test_jobs_that_cannot_stack_train_beside_the_others(stacks):
    grid = {"hidden_layer_sizes": [(8,), (9,)], "skorch_callbacks": [None, [Callback()]]}
    search = selection.GridSearchCV(net(), grid, refit=False, **LOSS)
    with fused():
        together = scores(search)
    assert sorted(stacks) == [1] * 6 + [3, 3]
    assert_allclose(together, scores(search), atol=1e-4)
    assert_allclose(together[0], together[1], atol=1e-4)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("model", "method"),
    [
        (LinearSVC(dual=True, random_state=0), "decision_function"),
        (RandomForestClassifier(8, random_state=0), "predict_proba"),
        (LatentDirichletAllocation(3, max_iter=2, random_state=0), "transform"),
    ],
)
def test_foreign_estimators_give_exactly_their_usual_results(model, method):
    def outputs():
        models = selection.cross_validate(model, abs(X), y, cv=3, return_estimator=True)
        return [getattr(m, method)(abs(X)) for m in [*models["estimator"], model.fit(abs(X), y)]]

    with fused():
        together = outputs()
    assert_array_equal(together, outputs())


@pytest.mark.filterwarnings("ignore:One or more of the")
def test_a_failing_candidate_follows_error_score():
    grid = [{"dropout": [0.1]}, {"dropout": [30]}, {"learning_rate": [1e6]}, {"dropout": [0.3]}]
    with fused(), pytest.warns(FitFailedWarning, match="6 fits failed"):
        together = scores(selection.GridSearchCV(net(), grid, error_score=-9, **LOSS))
    alone = scores(selection.GridSearchCV(net(), grid[::3], **LOSS))
    assert_allclose(together, [alone[0], -9, -9, alone[1]], atol=1e-4)
    with fused(), pytest.raises(ValueError, match="dropout=30"):
        scores(selection.GridSearchCV(net(), grid, error_score="raise", **LOSS))


def test_each_task_keeps_its_own_settings_while_the_others_run():
    def task(own):
        assert sklearn.get_config()["assume_finite"] and not torch.is_grad_enabled()
        with (
            sklearn.config_context(working_memory=own),
            warnings.catch_warnings(record=True) as caught,
            torch.set_grad_enabled(own % 2 == 1),
        ):
            warnings.simplefilter("always" if own % 2 else "ignore")
            net().fit(X, y)
            warnings.warn(str(own), stacklevel=1)
            memory = sklearn.get_config()["working_memory"]
            return memory, torch.is_grad_enabled(), [str(w.message) for w in caught]

    before = list(warnings.filters)
    with fused(), sklearn.config_context(assume_finite=True), torch.no_grad():
        seen = joblib.Parallel()(joblib.delayed(task)(own) for own in (1, 2, 3))
    assert seen == [(1, True, ["1"]), (2, False, []), (3, True, ["3"])]
    assert warnings.filters == before


def test_a_wave_is_bounded_by_memory_and_by_count(stacks, monkeypatch):
    def task():
        copy_of_a_fold = np.ones(5_000_000)  # 40 MB
        return net(max_epochs=1).fit(X, y).n_iter_ * copy_of_a_fold[0]

    task()
    stacks.clear()
    with fused(max_memory="400MB"):  # Less than twice the process, so it may grow by 200 MB.
        assert joblib.Parallel()(joblib.delayed(task)() for _ in range(12)) == [1] * 12
    assert 1 < max(stacks) <= 9

    stacks.clear()
    monkeypatch.setattr("sklearn_deepeval.fusion._memory.MAX_WAVE", 4)
    with fused():
        selection.cross_val_score(net(), X[:140], y[:140], cv=10)
    assert stacks == [4, 4, 2]


@pytest.mark.parametrize("size", ["lots", -1, 6])
def test_a_senseless_memory_bound_is_refused(size):
    with pytest.raises(ValueError, match=r"max_memory=.*'6GB'"), fused(max_memory=size):
        pass
