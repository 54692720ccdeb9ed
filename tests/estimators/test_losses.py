"""Each loss learns what it is meant to, in every family."""

import pickle
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import minimize_scalar
from scipy.special import huber
from sklearn import metrics
from sklearn.datasets import make_multilabel_classification
from sklearn.linear_model import GammaRegressor, PoissonRegressor, QuantileRegressor
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.neural_network import MLPClassifier
from torch import nn

from sklearn_deepeval import (
    DropoutMLPClassifier,
    DropoutMLPRegressor,
    SealedTestSet,
    compare,
    evaluate,
    fused,
)
from sklearn_deepeval.training.objectives import LOSSES, Regression
from tests.estimators.families import every_family, network

rng = np.random.default_rng(0)
X = rng.normal(size=(3000, 3))
MEAN = np.exp(1 + 0.6 * X[:, 0] - 0.3 * X[:, 1])
COUNTS, COSTS = rng.poisson(MEAN), 1000 * rng.gamma(2, MEAN / 2)
# Two kinds of row, whose skewed targets have a mean and quantiles far apart.
KIND = np.arange(400) % 2
TWO_ROWS, SKEWED = np.c_[KIND, 1 - KIND], (1 + 3 * KIND) * rng.lognormal(size=400)
SETTLES = {"max_epochs": 60, "batch_size": 400, "learning_rate": 0.03, "early_stopping": False}


@every_family
@pytest.mark.parametrize(
    ("params", "statistic"),
    [
        ({"loss": "poisson"}, np.mean),
        ({"loss": "gamma"}, np.mean),
        ({"loss": "absolute_error"}, np.median),
        ({"loss": nn.L1Loss}, np.median),
        ({"loss": "quantile", "quantile": [0.8, 0.3]}, lambda y: np.quantile(y, [0.8, 0.3])),
    ],
    ids=["poisson", "gamma", "absolute", "criterion", "quantiles"],
)
def test_a_loss_learns_its_statistic_and_is_saved(family, params, statistic):
    # Muon's steps keep their size as the gradient vanishes, and would not settle at this rate.
    model = network(family, "Regressor", optimizer="adamw", **SETTLES, **params)
    model.fit(TWO_ROWS, SKEWED)
    expected = [statistic(SKEWED[kind == KIND]) for kind in (0, 1)]
    assert_allclose(model.predict(TWO_ROWS[:2]), expected, rtol=0.15)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(TWO_ROWS), model.predict(TWO_ROWS))


@pytest.mark.parametrize(
    ("params", "y", "linear"),
    [
        ({"loss": "poisson"}, COUNTS, PoissonRegressor(alpha=0)),
        ({"loss": "gamma"}, COSTS, GammaRegressor(alpha=0)),
        ({"loss": "absolute_error"}, COSTS, QuantileRegressor(alpha=0)),
        ({"loss": "quantile", "quantile": 0.9}, COSTS, QuantileRegressor(alpha=0, quantile=0.9)),
    ],
    ids=["poisson", "gamma", "absolute", "quantile"],
)
def test_the_linear_start_and_the_score_follow_the_loss(params, y, linear):
    def d2(predicted, **weights):
        if hasattr(linear, "quantile"):
            return metrics.d2_pinball_score(y[1000:], predicted, alpha=linear.quantile, **weights)
        power = 1 + isinstance(linear, GammaRegressor)
        return metrics.d2_tweedie_score(y[1000:], predicted, power=power, **weights)

    untrained = DropoutMLPRegressor(max_epochs=1, learning_rate=1e-9, **params)
    predicted = untrained.fit(X[:1000], y[:1000]).predict(X[1000:])
    assert d2(predicted) > d2(linear.fit(X[:1000], y[:1000]).predict(X[1000:])) - 0.025
    score = untrained.score(X[1000:], y[1000:], sample_weight=MEAN[1000:])
    assert score == pytest.approx(d2(predicted, sample_weight=MEAN[1000:]))


def test_huber_scores_the_share_of_the_best_constants_loss_that_it_removes():
    model = DropoutMLPRegressor(loss="huber", max_epochs=2, early_stopping=False).fit(X, COSTS)
    delta = float(model._objective.scale)
    constant = minimize_scalar(lambda c: huber(delta, COSTS - c).sum(), (0, 5000)).fun
    expected = 1 - huber(delta, COSTS - model.predict(X)).sum() / constant
    assert model.score(X, COSTS) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("loss", ["absolute_error", "huber"])
def test_wild_targets_do_not_spoil_a_robust_loss(loss):
    y = np.where(np.arange(3000) % 50 == 0, 1e6, X[:, 0] * X[:, 1])
    model = DropoutMLPRegressor(loss=loss, max_epochs=30).fit(X, y)
    assert metrics.r2_score(X[:, 0] * X[:, 1], model.predict(X)) > 0.9


def test_early_stopping_watches_the_loss_that_is_trained():
    model = DropoutMLPRegressor(loss="poisson", max_epochs=8)
    model.fit(X[:500], COUNTS[:500], X_val=X[500:], y_val=COUNTS[500:])
    deviance = metrics.mean_poisson_deviance(COUNTS[500:], model.predict(X[500:]))
    assert model.history_["valid_loss"].min() == pytest.approx(deviance / 2 / COUNTS[:500].mean())


@pytest.mark.parametrize("seed", range(5))
def test_far_from_the_rows_quantiles_never_cross_and_counts_are_never_negative(seed):
    draws = np.random.default_rng(seed)
    levels, far = draws.permutation([0.1, 0.49, 0.5, 0.51]), 100 * draws.standard_cauchy((500, 3))
    model = DropoutMLPRegressor(max_epochs=2, n_networks=1 + seed % 2, random_state=seed)
    model.set_params(loss="quantile", quantile=levels).fit(X[:300], np.c_[COSTS, COUNTS][:300])
    assert model.predict(far).shape == (500, 2, 4)
    assert (np.diff(model.predict(far)[..., levels.argsort()]) >= 0).all()
    counts = model.set_params(loss="poisson", quantile=0.5).fit(X[:300], COUNTS[:300]).predict(far)
    assert 0 <= counts.min() <= counts.max() < 100 * COUNTS.max()


def test_two_quantiles_enclose_their_share_of_new_costs():
    model = DropoutMLPRegressor(loss="quantile", quantile=[0.05, 0.95])
    low, high = model.fit(X[:1500], COSTS[:1500]).predict(X[1500:]).T
    assert 0.87 < np.mean((low <= COSTS[1500:]) & (high >= COSTS[1500:])) < 0.93


def test_several_networks_average_their_rates_and_their_probabilities():
    def of_members(model, link):
        with torch.no_grad():
            rows = torch.from_numpy(model.encode(X[:200]))
            return np.mean([link(member(rows)).numpy() for member in model.module_], axis=0)

    options = {"n_networks": 2, "max_epochs": 2, "numeric_embedding": None, "early_stopping": False}
    model = DropoutMLPRegressor(loss="poisson", **options).fit(X[:200], COUNTS[:200])
    expected = COUNTS[:200].mean() * of_members(model, torch.exp)[:, 0]
    assert_allclose(model.predict(X[:200]), expected, rtol=1e-5)
    model = DropoutMLPClassifier(**options).fit(X[:200], X[:200] > 0)
    assert_allclose(model.predict_proba(X[:200]), of_members(model, torch.sigmoid), rtol=1e-5)


@pytest.mark.parametrize(
    ("params", "y", "message"),
    [
        ({"loss": "poisson"}, [1, -2, 3], "non-negative targets, but y holds -2, in row 1"),
        ({"loss": "gamma"}, [1, 2, 0], "positive targets.*row 2.*loss='poisson'"),
        ({"loss": "mse"}, [1, 2, 3], "'absolute_error'.*loss='mse'"),
        ({"quantile": 90}, [1, 2, 3], "quantile=90"),
        ({"quantile": [0.5, 0.5]}, [1, 2, 3], "several different"),
        ({"loss": nn.MSELoss}, 1e9 + np.arange(3), "float32.*Subtract"),
    ],
)
def test_a_loss_that_cannot_apply_is_refused(params, y, message):
    with pytest.raises(ValueError, match=message):
        DropoutMLPRegressor(**params).fit(X[:3], y)


@pytest.mark.parametrize("loss", LOSSES)
def test_a_constant_target_is_predicted_and_units_change_nothing(loss):
    model = DropoutMLPRegressor(loss=loss, max_epochs=3)
    assert_allclose(model.fit(X[:50], np.full(50, 0.1)).predict(X[:5]), 0.1, rtol=0.05)
    expected = model.fit(X[:50], COSTS[:50]).predict(X)
    assert_allclose(
        model.fit(X[:50], 2.0**-40 * COSTS[:50]).predict(X) * 2**40, expected, rtol=1e-4
    )


@pytest.mark.parametrize("optimizer", ["adamw", "muon", "sgd"])
@pytest.mark.parametrize("loss", LOSSES)
def test_named_losses_and_optimizers_stack_and_equal_their_solo_fits(loss, optimizer, stacks):
    model = DropoutMLPRegressor((8, 8), loss=loss, optimizer=optimizer, max_epochs=6)
    model.set_params(
        quantile=0.8 if loss == "quantile" else 0.5, n_iter_no_change=1, precision="float32"
    )
    solo = cross_val_predict(model, X[:180], COSTS[:180], cv=3)
    with fused():
        assert_allclose(cross_val_predict(model, X[:180], COSTS[:180], cv=3), solo, rtol=1e-3)
    assert stacks == [1, 1, 1, 3]


def test_one_small_class_adds_a_loss(monkeypatch, stacks):
    @dataclass(frozen=True, eq=False, kw_only=True)
    class Expectile(Regression):
        name = "expectile"

        def errors(self, outputs, targets):
            return (outputs - targets) ** 2 * (0.1 + 0.8 * (targets > outputs))

    monkeypatch.setitem(LOSSES, "expectile", Expectile)
    model = DropoutMLPRegressor(loss="expectile", n_networks=2, **SETTLES).fit(TWO_ROWS, SKEWED)
    y = SKEWED[KIND == 1]
    expected = minimize_scalar(lambda c: ((c - y) ** 2 * (0.1 + 0.8 * (y > c))).sum()).x
    assert pickle.loads(pickle.dumps(model)).predict([[1, 0]]) == pytest.approx(expected, rel=0.1)
    assert stacks == [2] and 0 < model.score(TWO_ROWS, SKEWED) < 1


# Criteria.


class Spy(nn.Module):
    seen = None

    def forward(self, predictions, targets):
        Spy.seen = predictions.detach(), targets
        return (predictions - targets).abs().mean()


def test_a_criterion_gets_predictions_and_targets_in_the_units_of_y():
    model = DropoutMLPRegressor(loss=Spy, max_epochs=2).fit(X[:200], COSTS[:200])
    predictions, targets = Spy.seen
    assert predictions.shape == targets.shape and targets.shape[1:] == (1,)
    assert np.isin(targets, COSTS.astype(np.float32)).all()
    assert predictions.mean() > 1000 and model.history_["valid_loss"].min() > 100


@pytest.mark.parametrize("optimizer", ["adamw", "sgd"])
@pytest.mark.parametrize("unit", [1e-9, 1, 1e6])
def test_torchs_mse_is_the_squared_error_in_any_units(unit, optimizer):
    options = {"max_epochs": 4, "numeric_embedding": None, "optimizer": optimizer}
    named, own = (
        DropoutMLPRegressor(loss=loss, **options).fit(X[:300], unit * MEAN[:300]).predict(X)
        for loss in ("squared_error", nn.MSELoss())
    )
    assert_allclose(own / unit, named / unit, atol=0.02)


@pytest.mark.parametrize("loss", [nn.CrossEntropyLoss, nn.NLLLoss()], ids=["class", "instance"])
def test_weights_apply_to_a_criterion_as_to_the_named_loss(loss):
    model = DropoutMLPClassifier(max_epochs=3, class_weight={0: 1, 1: 3})
    named, own = (
        model.set_params(loss=x).fit(X[:300], COUNTS[:300] > 2, MEAN[:300]).predict_proba(X)
        for x in ("log_loss", loss)
    )
    assert_allclose(own, named, atol=1e-4)
    assert getattr(loss, "reduction", "mean") == "mean"


def test_weights_are_refused_where_a_criterion_has_no_reduction():
    with pytest.raises(ValueError, match=r"Spy has no `reduction`.*sample_weight"):
        DropoutMLPRegressor(loss=Spy).fit(X, COSTS, sample_weight=MEAN)


def test_a_criterion_for_other_shapes_is_told_what_it_was_given():
    with pytest.raises(ValueError, match=r"given outputs of shape \(8, 2\), and torch.int64"):
        DropoutMLPClassifier(loss=nn.BCEWithLogitsLoss).fit(X, COUNTS > 2)


# Classifiers.


@every_family
def test_label_smoothing_sets_how_sure_a_classifier_gets(family):
    model = network(family, label_smoothing=0.4, **SETTLES).fit(TWO_ROWS, KIND)
    assert_allclose(model.predict_proba(TWO_ROWS[:2]), [[0.8, 0.2], [0.2, 0.8]], atol=0.04)


@every_family
def test_multilabel_y_gives_a_probability_for_each_label(family):
    labels = np.c_[KIND, 1 - KIND, np.ones(400), np.arange(400) % 8 < 2].astype(int)
    model = network(family, **SETTLES).fit(TWO_ROWS, sparse.csr_array(labels))
    assert_allclose(model.predict_proba(TWO_ROWS[:2]), [[0, 1, 1, 0.25], [1, 0, 1, 0.25]], atol=0.1)
    assert_array_equal(model.predict(TWO_ROWS[:2]), [[0, 1, 1, 0], [1, 0, 1, 0]])
    assert_allclose(np.exp(model.predict_log_proba(TWO_ROWS)), model.predict_proba(TWO_ROWS))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_multilabel_search_does_as_well_as_scikit_learns_mlp():
    rows, labels = make_multilabel_classification(1500, n_classes=4, random_state=0)
    search = GridSearchCV(DropoutMLPClassifier(max_epochs=30), {"dropout": [0, 0.2]}, cv=2)
    with fused():
        search.set_params(scoring="roc_auc").fit(rows[:1000], labels[:1000])
    peer = MLPClassifier(max_iter=100, random_state=0).fit(rows[:1000], labels[:1000])
    scorer = metrics.get_scorer("roc_auc")
    assert (
        search.score(rows[1000:], labels[1000:]) > scorer(peer, rows[1000:], labels[1000:]) - 0.01
    )
    assert_array_equal(search.classes_, peer.classes_)


@every_family
@pytest.mark.parametrize("y", [COUNTS.clip(1, 3), X > 0], ids=["classes", "multilabel"])
def test_valid_accuracy_is_the_score_on_the_validation_rows(family, y):
    valid = {"X_val": X[200:333], "y_val": y[200:333], "sample_weight_val": MEAN[200:333]}
    model = network(family).fit(X[:200], y[:200], **valid)
    recorded = model.history_["valid_accuracy"][model.best_epoch_ - 1]
    assert recorded == pytest.approx(model.score(*valid.values()), abs=1e-5)


@pytest.mark.parametrize("wild", [1e4, 1e12])
def test_wild_targets_of_negligible_weight_are_as_rows_of_weight_zero(wild):
    y, light = np.r_[np.full(20, wild), MEAN[20:300]], np.arange(300) < 20
    tiny, zero = (
        DropoutMLPRegressor(max_epochs=3).fit(X[:300], y, np.where(light, weight, 1)).predict(X)
        for weight in (1e-12, 0)
    )
    assert_array_equal(tiny, zero)


def test_targets_are_scaled_by_their_weighted_spread():
    y, weights = np.r_[np.full(20, 1e3), MEAN[20:1000]], np.r_[np.full(20, 1e-5), np.ones(980)]
    model = DropoutMLPRegressor(max_epochs=30).fit(X[:1000], y, weights)
    assert model.score(X[1000:], MEAN[1000:]) > 0.9


@pytest.mark.parametrize(
    "params",
    [{"loss": "gamma"}, {"loss": "huber"}, {"quantile": 0.9}, {"quantile": [0.1, 0.9]}],
    ids=str,
)
@pytest.mark.parametrize("searched", [False, True])
def test_evaluation_scores_a_network_as_it_scores_itself(params, searched):
    model = DropoutMLPRegressor(**{"loss": "quantile", "max_epochs": 2} | params)
    estimator = GridSearchCV(model, {"dropout": [0, 0.3]}, cv=2) if searched else model
    fitted = estimator.fit(X[:400], COSTS[:400])
    tested = SealedTestSet(X[400:800], COSTS[400:800]).score(fitted)
    assert tested.score == pytest.approx(fitted.score(X[400:800], COSTS[400:800]))
    assert (
        tested.scoring
        == evaluate(estimator, X[:400], COSTS[:400]).scoring
        == f"d2_{model.loss}_score"
    )
    assert (
        compare({"a": estimator, "b": model}, X[:400], COSTS[:400], cv=2).scoring
        == f"d2_{model.loss}_score"
    )


def test_under_a_log_link_the_line_stops_at_the_largest_target():
    model = DropoutMLPRegressor(
        loss="poisson", max_epochs=1, learning_rate=1e-9, early_stopping=False
    )
    assert model.fit(X, COUNTS).predict([[9, -9, 0]]) == pytest.approx(COUNTS.max(), rel=1e-3)
