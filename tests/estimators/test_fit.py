"""What the shared parameters and the arguments of `fit` mean, shown on the MLP."""

import io
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.callback import FitCallback, ProgressBar, ScoringMonitor
from sklearn.datasets import load_digits, make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_validate
from sklearn.preprocessing import scale
from skorch.callbacks import Checkpoint, EarlyStopping, EpochScoring, Freezer, LRScheduler

from sklearn_deepeval import DropoutMLPClassifier, DropoutMLPRegressor, fused, plot_history, runtime
from sklearn_deepeval.estimators._holdout import HoldoutSplitter, holdouts

X, y = make_classification(400, 8, flip_y=0.3, random_state=0)
TRAIN, VALID = (X[:250], y[:250]), {"X_val": X[250:], "y_val": y[250:]}


def net(**params):
    defaults = {"hidden_layer_sizes": (64,), "max_epochs": 5, "numeric_embedding": None}
    return DropoutMLPClassifier(**defaults | params)


@pytest.mark.parametrize("callbacks", [None, [EpochScoring("accuracy")]], ids=["stack", "single"])
def test_early_stopping_restores_the_best_epoch(callbacks):
    model = net(max_epochs=200, n_iter_no_change=4, learning_rate=0.1, skorch_callbacks=callbacks)
    weights = np.random.default_rng(0).random(150)
    losses = model.fit(*TRAIN, **VALID, sample_weight_val=weights).history_["valid_loss"]
    assert model.best_epoch_ == losses.argmin() + 1 == model.n_iter_ - 4
    kept = log_loss(y[250:], model.predict_proba(X[250:]), sample_weight=weights)
    assert kept == pytest.approx(losses.min(), rel=1e-5)


def test_a_callback_that_only_watches_changes_nothing():
    watched = net(skorch_callbacks=[EpochScoring("accuracy", name="accuracy")]).fit(*TRAIN, **VALID)
    assert_allclose(
        watched.predict_proba(X), net().fit(*TRAIN, **VALID).predict_proba(X), atol=1e-4
    )
    recorded = watched.history_["accuracy"][watched.best_epoch_ - 1]
    assert recorded == watched.score(X[250:], y[250:])


def test_without_early_stopping_validation_rows_are_only_monitored():
    watched = net(early_stopping=False, max_epochs=12).fit(*TRAIN, **VALID)
    unwatched = net(early_stopping=False, max_epochs=12).fit(*TRAIN)
    assert_array_equal(watched.predict_proba(X), unwatched.predict_proba(X))
    assert watched.n_iter_ == watched.best_epoch_ == len(watched.loss_curve_) == 12
    last = log_loss(y[250:], watched.predict_proba(X[250:]))
    assert watched.history_["valid_loss"].iloc[-1] == pytest.approx(last, rel=1e-5)


def test_auto_sets_rows_aside_only_where_there_are_enough():
    assert "valid_loss" in net().fit(X, y).history_
    assert "valid_loss" not in net().fit(X[:30], y[:30]).history_
    assert "valid_loss" not in net().fit(X, y, groups=np.arange(400) % 2).history_


def test_nothing_is_learned_from_the_rows_set_aside():
    def fit(rows, targets):
        model = DropoutMLPRegressor(
            max_epochs=1, validation_shuffle=False, validation_fraction=0.25
        )
        return model.fit(rows, targets).predict(X)

    rows, targets = X.copy(), X[:, 0].copy()
    rows[300:] *= 100
    rows[-1, 0], targets[300:] = np.nan, 1000
    assert_array_equal(fit(rows, targets), fit(X, X[:, 0]))


@pytest.mark.parametrize("seed", range(10))
def test_rows_set_aside_are_stratified_distinct_and_leave_every_class(seed):
    labels = np.random.default_rng(seed).permutation(np.repeat([0, 1, 2], [299, 100, 1]))
    splitter = HoldoutSplitter(strata=labels, groups=None, shuffle=True, seed=seed)
    splits = holdouts(np.arange(400), splitter, n_networks=5, fraction=0.2, enough_rows=None)
    for train, valid in splits:
        assert set(labels[train]) == {0, 1, 2} and not set(train) & set(valid)
        assert abs(labels[valid].sum() - 20) <= 1
    assert len({row for split in splits for row in split.valid}) == 399


@pytest.mark.parametrize(("n_rows", "params"), [(90, {}), (500, {"early_stopping": False})])
def test_without_early_stopping_the_default_epochs_do_not_learn_noise(n_rows, params):
    rows, labels = make_classification(3000, 12, flip_y=0.4, random_state=1)
    ours, linear = (
        log_loss(labels[500:], model.fit(rows[:n_rows], labels[:n_rows]).predict_proba(rows[500:]))
        for model in (DropoutMLPClassifier(**params), LogisticRegression())
    )
    assert ours < 1.08 * linear


def test_a_trend_is_followed_past_the_training_rows():
    rng = np.random.default_rng(0)
    rows = np.c_[np.arange(1200), rng.normal(size=1200)]
    target = rows @ [0.01, 1] + 0.5 * rng.normal(size=1200)
    model = DropoutMLPRegressor(validation_shuffle=False).fit(rows[:1000], target[:1000])
    assert model.score(rows[1000:], target[1000:]) > 0.7


@pytest.mark.parametrize("seed", range(10))
def test_skewed_or_later_validation_rows_are_not_taken_for_untransformed_ones(seed):
    skewed = np.random.default_rng(seed).lognormal(sigma=2, size=(400, 2))
    for rows, cut in (skewed, 300), (np.c_[np.arange(400), X[:, 0]], 380 + seed):
        model = net(max_epochs=1).fit(rows[:cut], y[:cut], X_val=rows[cut:], y_val=y[cut:])
        assert "valid_loss" in model.history_


def test_raw_digits_are_not_taken_for_standardised_ones():
    pixels, labels = load_digits(return_X_y=True)
    with pytest.raises(ValueError, match="not on the scale"):
        net().fit(scale(pixels[:1500]), labels[:1500], X_val=pixels[1500:], y_val=labels[1500:])


def test_checkpoints_of_fused_folds_do_not_mix(tmp_path):
    keeper = Checkpoint(monitor="train_loss_best", load_best=True, dirname=tmp_path)
    model = net(early_stopping=False, skorch_callbacks=[keeper])
    with fused():
        together = cross_val_predict(model, X, y, cv=4, method="predict_proba")
    assert_allclose(together, cross_val_predict(model, X, y, cv=4, method="predict_proba"))


def test_a_callback_that_needs_validation_rows_says_so():
    with pytest.raises(ValueError, match=r"needs validation rows.*X_val"):
        net(early_stopping=False, skorch_callbacks=[EarlyStopping()]).fit(X, y)


def test_a_rare_class_and_a_skewed_target_are_learned():
    rows, labels = make_classification(12_000, 8, weights=[0.99], flip_y=0, random_state=0)
    model = DropoutMLPClassifier(max_epochs=10).fit(rows[:6000], labels[:6000])
    predicted = model.predict_proba(rows[6000:])[:, 1]
    assert predicted.mean() == pytest.approx(labels.mean(), rel=0.3)
    assert log_loss(labels[6000:], predicted) < 0.7 * log_loss(labels, np.full(12_000, 0.01))
    skewed = np.exp(0.8 * rows[:, 0] + 0.3 * rows[:, 1])
    model = DropoutMLPRegressor(max_epochs=30).fit(rows[:3000], skewed[:3000])
    assert model.score(rows[3000:], skewed[3000:]) > 0.8


def test_balanced_classes_get_equal_probabilities():
    model = net(class_weight="balanced", max_epochs=100, batch_size=100, early_stopping=False)
    model.fit(np.zeros((100, 1)), np.arange(100) < 10)
    assert_allclose(model.predict_proba([[0]]), 0.5, atol=0.03)


def test_a_warm_start_goes_on_where_the_last_fit_ended():
    model = net(warm_start=True, early_stopping=False).fit(X, y)
    before = model.predict_proba(X)
    model.set_params(learning_rate=1e-9, dropout=0.3).fit(X[y == 0] + 5, y[y == 0])
    assert_allclose(model.predict_proba(X), before, atol=1e-5)
    assert model.history_["epoch"].tolist() == list(range(1, 11))
    with pytest.raises(ValueError, match="label 7"):
        model.fit(X, 7 * y)
    with pytest.raises(ValueError, match="another shape"):
        model.set_params(hidden_layer_sizes=(3,)).fit(X, y)
    assert_allclose(model.predict_proba(X), before, atol=1e-5)


def test_skorch_callbacks_stop_schedule_and_freeze():
    stopper = EarlyStopping(patience=2, threshold=10)
    assert net(max_epochs=50, skorch_callbacks=[stopper]).fit(*TRAIN, **VALID).n_iter_ == 3
    halving = LRScheduler("StepLR", step_size=1, gamma=0.5)
    model = net(max_epochs=3, learning_rate=0.08, skorch_callbacks=[halving]).fit(X, y)
    assert_allclose(model.history_["learning_rate"], [0.08, 0.04, 0.02])
    short, long = (net(max_epochs=n, skorch_callbacks=[Freezer("0.*")]).fit(X, y) for n in (1, 3))
    assert_allclose(short.module_[0].weight, long.module_[0].weight, atol=1e-7)
    assert not torch.equal(short.module_[-1].weight, long.module_[-1].weight)


def test_scikit_learn_callbacks_see_each_epoch_and_can_stop_it():
    monitor = ScoringMonitor(scoring_train="neg_log_loss")
    model = net(early_stopping=False).set_callbacks(monitor).fit(X, y)
    log = monitor.get_logs().train_scores_as_pandas
    epochs = log[log["task_name"] == "epoch"]["neg_log_loss"]
    assert len(epochs) == epochs.nunique() == 5
    assert epochs.iloc[-1] == pytest.approx(-log_loss(y, model.predict_proba(X)))

    class StopAtThree(FitCallback):
        def on_fit_task_end(self, estimator, context):
            return context.task_id == 2

    with fused():
        fits = cross_validate(net().set_callbacks(StopAtThree()), X, y, return_estimator=True)
    assert [fit.n_iter_ for fit in fits["estimator"]] == [3] * 5


def test_scikit_learns_progress_bar_follows_a_fused_search(capsys):
    search = GridSearchCV(net(), {"dropout": [0, 0.1]}, cv=2, error_score="raise")
    with fused():
        search.set_callbacks(ProgressBar(max_propagation_depth=None)).fit(X, y)
    assert capsys.readouterr().out.count("DropoutMLPClassifier") == 5


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_in_a_terminal_and_not_in_a_log(terminal, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(runtime._progress, "_DELAY", 0)
    net().fit(X, y)
    assert ("Training" in stream.getvalue()) if terminal else (stream.getvalue() == "")


def test_several_networks_are_averaged():
    model = net(n_networks=3).fit(X, y)
    encoded = torch.from_numpy(model.encode(X))
    with torch.no_grad():
        members = np.array([member(encoded).softmax(1) for member in model.module_])
    assert_allclose(model.predict_proba(X), members.mean(axis=0), atol=1e-6)
    assert not np.allclose(members[0], members[1], atol=1e-3)
    assert model.n_parameters_ == 3 * (8 * 64 + 64 + 64 * 2 + 2)
    by_network = model.history_.pivot(index="epoch", columns="network", values="valid_loss")
    assert_array_equal(model.best_epoch_, by_network.idxmin())


def test_with_given_validation_rows_every_network_validates_on_them():
    model = net(n_networks=2).fit(*TRAIN, **VALID)
    encoded = torch.from_numpy(model.encode(X[250:]))
    losses = [
        log_loss(y[250:], member(encoded).detach().double().softmax(1)) for member in model.module_
    ]
    assert_allclose(model.history_.groupby("network")["valid_loss"].min(), losses, rtol=1e-4)


@pytest.mark.parametrize(
    ("batch_norm", "layers"),
    [
        (False, "Linear Tanh Dropout Linear Tanh Dropout Linear"),
        (True, "Linear BatchNorm1d Tanh Dropout Linear BatchNorm1d Tanh Dropout Linear"),
        (
            "input",
            "BatchNorm1d Linear Tanh Dropout " * 2 + "BatchNorm1d Linear",
        ),
    ],
)
def test_the_module_is_the_textbook_network(batch_norm, layers):
    model = net(hidden_layer_sizes=(5, 4), dropout=(0.1, 0.4), activation="tanh")
    module = model.set_params(batch_norm=batch_norm).fit(X, y).module_
    assert [type(layer).__name__ for layer in module] == layers.split()
    assert [layer.p for layer in module if isinstance(layer, torch.nn.Dropout)] == [0.1, 0.4]
    assert {tuple(p.shape) for p in module.parameters() if p.ndim > 1} == {(5, 8), (4, 5), (2, 4)}


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"dropout": 1.0}, "dropout=1.0"),
        ({"dropout": 30}, "dropout=30"),
        ({"dropout": (0.1, 0.2)}, "one for each hidden layer"),
        ({"hidden_layer_sizes": (10**6, 10**6)}, "the limit is 250,000,000"),
        ({"batch_norm": True, "batch_size": 1}, "batch_size of 2"),
    ],
)
def test_an_impossible_network_is_refused(params, message):
    with pytest.raises(ValueError, match=message):
        net(**params).fit(X, y)


def test_several_targets_are_each_scaled():
    targets = pd.DataFrame({"large": 1e6 * X[:, 0], "small": 1e-6 * X[:, 1], "constant": 7.0})
    predicted = DropoutMLPRegressor(max_epochs=40).fit(X, targets).predict(X)
    errors = (predicted - targets).std()
    assert (errors[:2] < 0.2 * targets.std()[:2]).all()
    assert_array_equal(predicted[:, 2], 7)


@pytest.mark.parametrize("rate", [10, 100, 1e4, 1e6])
@pytest.mark.parametrize("seed", range(3))
def test_a_fit_far_worse_than_a_constant_has_diverged(rate, seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(30, 5))
    with pytest.raises(ValueError, match=r"diverged.*a constant has.*learning_rate"):
        DropoutMLPRegressor(learning_rate=rate).fit(rows, rows[:, 0] + rng.normal(size=30))


def test_dropout_without_a_hidden_layer_is_refused_unless_it_is_the_default():
    with pytest.raises(ValueError, match=r"dropout=0.5.*hidden_layer_sizes=\(\)"):
        net(hidden_layer_sizes=(), dropout=0.5).fit(X, y)
    assert net(hidden_layer_sizes=()).fit(X, y).n_parameters_ == 18


def test_the_history_plot_tells_the_kept_epoch_from_the_best():
    model = net(early_stopping=False, max_epochs=30, learning_rate=0.1).fit(*TRAIN, **VALID)
    best = model.history_["valid_loss"].argmin() + 1
    marks = {line.get_label(): line.get_xdata()[0] for line in plot_history(model).lines[2:]}
    assert best < 30 and marks == {"kept epoch: 30": 30, f"best epoch: {best}": best}
