"""skorch's callbacks meet what skorch documents, and checkpoints resume a fit."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.torch import load_file
from sklearn.base import clone
from sklearn.callback import FitCallback
from sklearn.datasets import make_classification
from sklearn.metrics import accuracy_score
from sklearn.model_selection import GridSearchCV, cross_val_predict
from skorch import callbacks as cb
from torch import nn

from sklearn_deepeval import DropoutMLPClassifier, DropoutMLPRegressor
from tests.estimators.families import every_family, network

X, y = make_classification(400, 8, flip_y=0.3, random_state=0)
TRAIN, VALID = (X[:250], y[:250]), {"X_val": X[250:], "y_val": y[250:]}
RANDOM = {
    "CNN": {"dropout": 0.2, "augment": "shift"},
    "ResNet": {"stochastic_depth": 0.3},
    "DenseNet": {"dropout": 0.2},
    "RNN": {"num_layers": 2, "dropout": 0.2},
}


class Hook(cb.Callback):
    def __init__(self, at_epoch_end):
        self.at_epoch_end = at_epoch_end

    def on_epoch_end(self, net, **kwargs):
        self.at_epoch_end(net, **kwargs)


class Crash(cb.Callback):
    """In the middle of the seventh epoch. It notes the epochs that were begun."""

    armed = False

    def initialize(self):
        self.epochs_ = []

    def on_epoch_begin(self, net, **kwargs):
        self.epochs_.append(net.history[-1, "epoch"])

    def on_batch_end(self, net, **kwargs):
        if self.armed and len(net.history) == 7:
            raise MemoryError


def assert_resumes(model, folder, *, first=(), monitor=None):
    def fit(folder):
        keeper = cb.Checkpoint(monitor=monitor, dirname=folder)
        callbacks = [*first, keeper, cb.LoadInitState(keeper), crash]
        return clone(model).set_params(skorch_callbacks=callbacks).fit(*TRAIN, **VALID)

    crash = Crash()
    expected, crash.armed = fit(folder / "whole"), True
    with pytest.raises(MemoryError):
        fit(folder / "broken")
    crash.armed = False
    for epochs in [7, 8, 9, 10], []:  # The second time, there is nothing left to do.
        resumed = fit(folder / "broken")
        assert monitor or model.get_params().get("n_networks", 1) > 1 or crash.epochs_ == epochs
        assert_array_equal(resumed.predict_proba(X), expected.predict_proba(X))
        assert_array_equal(resumed.best_epoch_, expected.best_epoch_)
        losses = ["epoch", "train_loss", "valid_loss", "valid_accuracy", "learning_rate"]
        pd.testing.assert_frame_equal(resumed.history_[losses], expected.history_[losses])


@every_family
def test_a_crashed_fit_resumes_as_if_it_had_never_stopped(family, tmp_path):
    model = network(family, max_epochs=10, n_iter_no_change=10, learning_rate=0.05, batch_size=64)
    assert_resumes(model.set_params(**RANDOM.get(family, {})), tmp_path)


@pytest.mark.parametrize(
    ("params", "options"),
    [
        ({"optimizer": "muon", "batch_norm": True}, {}),
        ({"optimizer": "sgd", "early_stopping": False}, {}),
        ({"n_networks": 2}, {}),
        ({"learning_rate": 0.3}, {"monitor": "valid_loss_best"}),
        ({}, {"first": [cb.LRScheduler("ExponentialLR", gamma=0.7), cb.Freezer("2.*", at=2)]}),
        ({}, {"first": [cb.LRScheduler("CosineAnnealingLR", T_max=99, step_every="batch")]}),
        ({"learning_rate": 0.3}, {"first": [cb.LRScheduler("ReduceLROnPlateau", patience=0)]}),
    ],
    ids=["muon", "sgd", "several", "best only", "by epoch", "by batch", "plateau"],
)
def test_every_kind_of_fit_resumes(params, options, tmp_path):
    model = DropoutMLPClassifier((16, 16), max_epochs=10, n_iter_no_change=10, **params)
    assert_resumes(model, tmp_path, **options)


def test_a_checkpoint_can_be_trained_further_and_one_of_other_rows_is_only_a_start(tmp_path):
    keeper, spy = cb.TrainEndCheckpoint(dirname=tmp_path), Crash()
    callbacks = [keeper, cb.LoadInitState(keeper), spy]
    model = network("DropoutMLP", skorch_callbacks=callbacks).fit(*TRAIN)
    assert model.set_params(max_epochs=5).fit(*TRAIN).n_iter_ == 5 and spy.epochs_ == [4, 5]
    expected = model.module_.state_dict()
    with pytest.warns(UserWarning, match="other rows or parameters"):
        model.set_params(learning_rate=1e-12).fit(X[150:], y[150:])
    assert spy.epochs_ == [1, 2, 3, 4, 5]
    torch.testing.assert_close(model.module_.state_dict(), expected)


@pytest.mark.parametrize("family", ["DropoutMLP", "CNN"])
@pytest.mark.parametrize("kind", ["checkpoint", "stopper"])
@pytest.mark.parametrize("best", [2, 6])
def test_the_epoch_that_a_callback_loads_is_kept(family, kind, best, tmp_path):
    weights = []

    def peak(net, X, y):
        weights.append({name: x.clone() for name, x in net.module_.state_dict().items()})
        return -abs(len(net.history) - best)

    keeper = cb.EarlyStopping("peak", patience=9, lower_is_better=False, load_best=True)
    if kind == "checkpoint":
        keeper = cb.Checkpoint(
            "peak_best", "{last_epoch[epoch]}.pt", dirname=tmp_path, load_best=True
        )
    callbacks = [cb.EpochScoring(peak, lower_is_better=False), keeper]
    model = network(family, max_epochs=6, learning_rate=0.2, skorch_callbacks=callbacks)
    model.set_params(n_iter_no_change=9).fit(*TRAIN, **VALID)
    assert (model.best_epoch_, model.n_iter_) == (best, 6)
    assert best == 6 or model.history_["valid_loss"].argmin() + 1 != best
    torch.testing.assert_close(model.module_.state_dict(), weights[best - 1], atol=0, rtol=0)


def test_each_fit_loads_its_own_best_weights_whoever_else_writes_the_files(tmp_path):
    keeper = cb.Checkpoint(load_best=True, dirname=tmp_path)
    model = network("DropoutMLP", max_epochs=8, skorch_callbacks=[keeper])
    expected = cross_val_predict(model, X, y, cv=4, method="predict_proba")
    apart = cross_val_predict(model, X, y, cv=4, method="predict_proba", n_jobs=2)
    assert_allclose(apart, expected, atol=1e-5)
    spoiler = Hook(lambda net, **kwargs: (tmp_path / "params.pt").write_bytes(b""))
    model.set_params(skorch_callbacks=[keeper, spoiler])
    assert_array_equal(cross_val_predict(model, X, y, cv=4, method="predict_proba"), expected)


@pytest.mark.parametrize("family", ["DropoutMLP", "CNN", "ResNet"])
def test_files_hold_the_fitted_weights(family, tmp_path):
    callbacks = [
        cb.Checkpoint(f_optimizer=None, dirname=tmp_path, use_safetensors=True),
        cb.TrainEndCheckpoint(dirname=tmp_path),
    ]
    model = network(family, max_epochs=12, learning_rate=0.2, skorch_callbacks=callbacks)
    opposite = {"X_val": X[:250], "y_val": 1 - y[:250]}  # so that learning makes its loss rise
    assert model.fit(*TRAIN, **opposite).best_epoch_ < model.n_iter_
    for saved in load_file(tmp_path / "params.pt"), torch.load(tmp_path / "train_end_params.pt"):
        torch.testing.assert_close(dict(saved), dict(model.module_.state_dict()), atol=0, rtol=0)


def test_a_checkpoint_that_cannot_be_written_says_so(tmp_path):
    keeper = cb.Checkpoint(f_params="absent/params.pt", dirname=tmp_path)
    with pytest.warns(UserWarning, match="params.pt could not be saved"):
        network("DropoutMLP", skorch_callbacks=[keeper]).fit(*TRAIN)


@pytest.mark.parametrize("family", ["DropoutMLP", "CNN", "Torch"])
def test_callbacks_may_predict_and_read_rows_without_disturbing_the_fit(family):
    plain = network(family, skorch_callbacks=[cb.Callback()]).fit(*TRAIN, **VALID)
    own_rows = plain.encode(X[:77]).astype(np.float64)

    def read(net, dataset_train, dataset_valid):
        assert [int(target) for _, target in dataset_valid] == y[250:].tolist()
        assert sum(len(rows) for rows, _ in net.get_iterator(dataset_train, training=True)) == 250
        net.history.record("on_train", accuracy_score(y[:250], net.predict(dataset_train)))

    def own(net, X, y_valid):
        return accuracy_score(y[:77], net.predict(own_rows))

    scorers = [cb.EpochScoring(scoring, use_caching=False) for scoring in (own, "roc_auc")]
    model = network(family, skorch_callbacks=[Hook(read), *scorers]).fit(*TRAIN, **VALID)
    assert_array_equal(model.predict_proba(X), plain.predict_proba(X))
    kept = model.history_.iloc[model.best_epoch_ - 1]
    assert (kept["own"], kept["on_train"]) == (model.score(X[:77], y[:77]), model.score(*TRAIN))
    assert 0.5 < kept["roc_auc"] < 1


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_callbacks_edits_to_the_weights_last(method):
    begun = []

    class Pruner(cb.Callback):
        def on_epoch_begin(self, net, **kwargs):
            begun.append(net.module_[0].weight[:5].abs().sum().item())

        def on_epoch_end(self, net, **kwargs):
            net.module_[0].weight.data[:5] = 0

    model = network("DropoutMLP", numeric_embedding=None, skorch_callbacks=[Pruner()])
    for _ in range(1 if method == "fit" else 3):
        getattr(model, method)(X, y, **{"classes": [0, 1]} if method == "partial_fit" else {})
    assert begun[0] > 0 and begun[1:] == [0, 0] and not model.module_[0].weight[:5].any()


def test_an_initializer_is_seeded_and_leaves_the_global_generator_alone():
    model = network("DropoutMLP", numeric_embedding=None, learning_rate=1e-6)
    model.set_params(skorch_callbacks=[cb.Initializer("0.weight", fn=nn.init.normal_)])
    first, _, state = model.fit(X, y).module_[0].weight, torch.rand(3), torch.get_rng_state()
    assert torch.equal(model.fit(X, y).module_[0].weight, first) and 0.9 < first.std() < 1.1
    assert torch.equal(torch.get_rng_state(), state)


def test_a_callbacks_change_to_the_rate_scales_the_schedule():
    def halve(net, **kwargs):
        net.optimizer_.param_groups[0]["lr"] /= 2

    usual, halved = (
        network("DropoutMLP", skorch_callbacks=callbacks).fit(X, y).history_["learning_rate"]
        for callbacks in (None, [Hook(halve)])
    )
    assert_allclose(halved / usual, [1, 1 / 2, 1 / 4])


def test_a_grid_reaches_a_callbacks_parameters():
    clip, key = cb.GradientNormClipping(1.0), "skorch_callbacks__clip__gradient_clip_value"
    model = network("Torch", optimizer="sgd", skorch_callbacks=[("clip", clip)])
    search = GridSearchCV(model, {key: [1e-9, 10]}, cv=2, scoring="neg_log_loss").fit(X, y)
    assert search.best_estimator_.get_params()[key] == 10 and clip.gradient_clip_value == 1
    with pytest.raises(ValueError, match=f"Invalid parameter.*{key}"):
        model.set_params(skorch_callbacks__clip__value=1)


def test_the_estimator_that_a_scikit_learn_callback_gets_can_be_pickled():
    saved = []

    class Saver(FitCallback):
        def on_fit_task_end(self, estimator, context, *, fitted_estimator):
            saved.append(pickle.dumps(fitted_estimator))

    Saver.__reduce__ = lambda self: (dict, ())
    model = network("DropoutMLP", early_stopping=False).set_callbacks(Saver()).fit(X, y)
    copies = [pickle.loads(pickled) for pickled in saved]
    assert [copy.n_iter_ for copy in copies] == [1, 2, 3, 3]
    assert_array_equal(copies[2].predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(
    "change", [{"class_weight": {0: 1, 1: 9}}, {"loss": nn.CrossEntropyLoss(label_smoothing=0.2)}]
)
def test_a_checkpoint_under_other_weights_or_another_criterion_is_only_a_start(change, tmp_path):
    keeper = cb.TrainEndCheckpoint(dirname=tmp_path)
    model = network("DropoutMLP", skorch_callbacks=[keeper, cb.LoadInitState(keeper)])
    model.set_params(loss=nn.CrossEntropyLoss()).fit(*TRAIN)
    with pytest.warns(UserWarning, match="other rows or parameters"):
        model.set_params(**change).fit(*TRAIN)


class WrappedLoss(nn.Module):
    def __init__(self, loss):
        super().__init__()
        self.loss = loss

    def forward(self, outputs, targets):
        return self.loss(outputs, targets)


@pytest.mark.parametrize(
    "losses", [(nn.MSELoss(), nn.L1Loss()), (nn.functional.mse_loss, nn.functional.l1_loss)]
)
def test_a_checkpoint_of_another_wrapped_loss_is_not_resumed(losses, tmp_path):
    def fit_with(loss, max_epochs):
        checkpoint = cb.Checkpoint(monitor=None, dirname=tmp_path)
        callbacks = [checkpoint, cb.LoadInitState(checkpoint)]
        params = {"loss": WrappedLoss(loss), "max_epochs": max_epochs}
        return DropoutMLPRegressor(skorch_callbacks=callbacks, **params).fit(X, X[:, 0])

    first = fit_with(losses[0], 2).history_
    pd.testing.assert_frame_equal(fit_with(losses[0], 3).history_[:2], first)
    with pytest.warns(UserWarning, match="other rows or parameters"):
        fit_with(losses[1], 4)


def test_loading_a_checkpoint_without_a_history_is_refused(tmp_path):
    checkpoint = cb.Checkpoint(monitor=None, f_history=None, dirname=tmp_path)
    with pytest.raises(ValueError, match="f_history=None"):
        DropoutMLPClassifier(skorch_callbacks=[checkpoint, cb.LoadInitState(checkpoint)]).fit(X, y)


def test_callbacks_can_monitor_skorchs_accuracy_keys(tmp_path):
    callbacks = [
        cb.EarlyStopping(monitor="valid_acc", lower_is_better=False, patience=2),
        cb.Checkpoint(monitor="valid_acc_best", dirname=tmp_path, load_best=True),
    ]
    model = DropoutMLPClassifier(early_stopping=True, skorch_callbacks=callbacks).fit(X, y)
    assert model.best_epoch_ == model.history_["valid_accuracy"].argmax() + 1
    assert "valid_acc" not in model.history_
