"""`partial_fit` and warm starts."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_friedman1
from sklearn.metrics import root_mean_squared_error
from skorch.callbacks import Callback, Freezer, LRScheduler
from torch import nn

from sklearn_deepeval import DropoutMLPClassifier, DropoutMLPRegressor, TorchRegressor
from tests.estimators.families import every_family, network

X, y = make_friedman1(9000, noise=2, random_state=0)
LABELS = np.array(["low", "mid", "top"])[np.digitize(y, [12, 17])]
TEST = slice(7000, None)


def test_ten_passes_in_twenty_chunks_come_near_one_fit():
    streamed = DropoutMLPRegressor()
    for rows in np.array_split(np.arange(4000), 20) * 10:
        streamed.partial_fit(X[rows], y[rows])
    ours, whole = (
        root_mean_squared_error(y[TEST], model.predict(X[TEST]))
        for model in (streamed, DropoutMLPRegressor().fit(X[:4000], y[:4000]))
    )
    assert ours < 1.05 * whole
    assert streamed.history_["epoch"].tolist() == list(range(1, 201))


@pytest.mark.parametrize("callbacks", [None, [Callback()]], ids=["stack", "plain"])
@pytest.mark.parametrize("optimizer", ["adamw", "sgd"])
def test_calls_of_one_batch_equal_one_torch_loop_that_keeps_its_optimizer(optimizer, callbacks):
    model = DropoutMLPRegressor((8,), dropout=0, numeric_embedding=None, optimizer=optimizer)
    model.set_params(batch_size=50, learning_rate=1e-12, weight_decay=0, skorch_callbacks=callbacks)
    module = copy.deepcopy(model.partial_fit(X[:50], y[:50]).module_)
    plain = {
        "adamw": torch.optim.Adam(module.parameters(), betas=(0.9, 0.95)),
        "sgd": torch.optim.SGD(module.parameters(), momentum=0.9),
    }[optimizer]
    average = copy.deepcopy(module)
    for step, rows in enumerate(np.split(np.arange(1500), 30), start=1):
        if step > 1:
            model.set_params(learning_rate=0.02).partial_fit(X[rows], y[rows])
        targets = torch.tensor((y[rows, None] - y[:50].mean()) / y[:50].std())
        plain.zero_grad()
        ((module(torch.tensor(model.encode(X[rows]))) - targets) ** 2 / 2).mean().backward()
        plain.param_groups[0]["lr"] = 0.02 * min(1, step / 20) * (step > 1)
        plain.step()
        for mean, weight in zip(average.parameters(), module.parameters(), strict=True):
            mean.data.lerp_(weight.data, min(1, 10 / step))
    torch.testing.assert_close(model.module_.state_dict(), average.state_dict(), atol=1e-4, rtol=0)


@every_family
def test_a_stream_learns_classes_that_its_first_rows_lack_and_survives_saving(family):
    model, first = network(family, learning_rate=0.02), np.flatnonzero(LABELS == "mid")[:60]
    model.partial_fit(X[first, :5], LABELS[first], classes=["top", "mid", "low"])
    twin = pickle.loads(pickle.dumps(model))
    for rows in np.split(np.arange(4000), 20):
        model.partial_fit(X[rows, :5], LABELS[rows])
    assert model.score(X[TEST, :5], LABELS[TEST]) > 0.5
    for rows in np.split(np.arange(4000), 20):
        twin = pickle.loads(pickle.dumps(twin.partial_fit(X[rows, :5], LABELS[rows])))
    assert_array_equal(twin.predict_proba(X[:99, :5]), model.predict_proba(X[:99, :5]))


def test_classes_follow_scikit_learns_convention_and_a_failed_call_changes_nothing():
    model = DropoutMLPClassifier(n_networks=2)
    with pytest.raises(ValueError, match="classes must be passed on the first call"):
        model.partial_fit(X[:50], LABELS[:50])
    expected = model.partial_fit(X[:50], LABELS[:50], np.unique(LABELS)).predict_proba(X[:9])
    with pytest.raises(ValueError, match="not the same as on the last call"):
        model.partial_fit(X[:50], LABELS[:50], classes=["low", "mid"])
    with pytest.raises(ValueError, match="label 'new'"):
        model.partial_fit(X[:2], ["low", "new"])
    with pytest.raises(ValueError, match="diverged"):
        model.set_params(learning_rate=1e6).partial_fit(X[:50], LABELS[:50])
    with pytest.raises(ValueError, match="'balanced' needs all the rows"):
        model.set_params(class_weight="balanced").partial_fit(X[:50], LABELS[:50])
    assert_array_equal(model.predict_proba(X[:9]), expected)
    with pytest.raises(ValueError, match="pass sample_weight="):
        DropoutMLPRegressor().partial_fit(X[:50], y[:50], np.ones(50))


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "poisson"])
def test_a_stream_of_single_rows_learns(loss):
    model = DropoutMLPRegressor((16,), loss=loss, learning_rate=0.02)
    for row in range(250):
        model.partial_fit(X[[row], 3:4], 10 * X[[row], 3])
    assert model.score(X[TEST, 3:4], 10 * X[TEST, 3]) > 0.7


@pytest.mark.parametrize(
    ("family", "params"),
    [
        ("DropoutMLP", {"hidden_layer_sizes": (128, 128), "max_epochs": "auto"}),
        ("DropoutMLP", {"batch_norm": True, "learning_rate": 0.01, "max_epochs": 20}),
        ("CNN", {"learning_rate": 0.01, "max_epochs": 6}),
        ("Torch", {"max_epochs": 20}),
    ],
)
def test_a_small_update_changes_little(family, params):
    for task, target, updates in (
        ("Regressor", y, [np.arange(6000, 6020), np.arange(6000, 6050)]),
        ("Classifier", LABELS, [np.flatnonzero(LABELS == "top")[:10]]),
    ):
        model = network(family, task, warm_start=True, **params).fit(X[:6000], target[:6000])
        before = model.score(X[TEST], target[TEST])
        for rows in updates:
            for method in "fit", "partial_fit":
                updated = getattr(copy.deepcopy(model), method)(X[rows], target[rows])
                assert updated.score(X[TEST], target[TEST]) > before - 0.02
                assert updated.n_iter_ > model.n_iter_


def test_a_rate_that_is_changed_for_a_small_update_is_used_as_given():
    model = DropoutMLPRegressor(warm_start=True, max_epochs=2, early_stopping=False)
    assert model.fit(X[:1000], y[:1000]).fit(X[:100], y[:100]).learning_rate_ == 0.0015
    assert model.set_params(learning_rate=0.02).fit(X[:100], y[:100]).learning_rate_ == 0.02
    with pytest.raises(ValueError, match="fitted with squared_error loss"):
        model.set_params(loss="poisson").fit(X[:100], y[:100].clip(0))


def late_table():
    """The first 200 rows have one dose, no weight and two of the towns."""
    rng, late = np.random.default_rng(0), np.arange(2400) >= 200
    frame = pd.DataFrame(
        {
            "dose": 5 + late * rng.normal(size=2400),
            "town": np.where(late, rng.choice(list("ABCD"), 2400), rng.choice(list("AB"), 2400)),
            "street": [f"Road {n}" for n in rng.integers(40, size=2400)],
            "weight": np.where(late, 1e6 + rng.normal(size=2400), np.nan),
        }
    )
    towns = frame["town"].map({"A": 0, "B": 1, "C": 3, "D": -3})
    return frame, frame["dose"] + towns + (frame["weight"] - 1e6).fillna(0)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("batch_norm", [False, "input"])
@pytest.mark.parametrize("method", ["partial_fit", "fit"])
def test_a_column_or_category_that_the_first_rows_lack_is_learned(method, batch_norm):
    frame, target = late_table()
    model = DropoutMLPRegressor(warm_start=True, max_epochs=5, batch_norm=batch_norm)
    for rows in np.split(np.arange(2000), 10) * (6 if method == "partial_fit" else 1):
        model = pickle.loads(pickle.dumps(getattr(model, method)(frame.iloc[rows], target[rows])))
    assert model.score(frame[2000:], target[2000:]) > 0.9


def test_room_for_new_categories_at_first_changes_nothing():
    frame, target = late_table()
    frame = frame[["town", "street"]]
    model = DropoutMLPRegressor(max_epochs=3, n_networks=2).fit(frame[:200], target[:200])
    before, width = model.predict(frame), model.encode(frame).shape[1]
    model.set_params(learning_rate=1e-12).partial_fit(frame, target)
    assert model.encode(frame).shape[1] > width + 1
    assert_allclose(model.predict(frame), before, atol=1e-5)


def test_a_users_module_cannot_be_widened_so_new_categories_are_named():
    frame, target = late_table()
    model = TorchRegressor(lambda shape, n: nn.Linear(shape[0], n))
    model.partial_fit(frame[["town"]][:200], target[:200])
    with pytest.warns(UserWarning, match=r"\{'town': \['c', 'd'\]\}"):
        model.partial_fit(frame[["town"]], target)


@pytest.mark.parametrize("family", ["CNN", "RNN", "Torch"])
def test_a_channel_that_was_constant_is_read_once_it_varies(family):
    model = network(family, "Regressor").partial_fit(np.ones((20, 1, 10)), y[:20])
    assert model.partial_fit(X[:99, None], y[:99]).encode(X[:99, None]).std() > 0.3


def test_to_callbacks_a_stream_is_one_fit():
    callbacks = [LRScheduler("StepLR", step_size=1, gamma=0.5), Freezer("0.*", at=2)]
    model = DropoutMLPRegressor(numeric_embedding=None, learning_rate=0.008)
    model.set_params(skorch_callbacks=callbacks, batch_size=50)
    first = [model.partial_fit(X[:50], y[:50]).module_[0].weight for _ in range(4)]
    assert_allclose(model.history_["learning_rate"], [0.008, 0.004, 0.002, 0.001])
    assert torch.equal(first[0], first[3])


def test_counts_are_learned_after_a_first_chunk_of_zeros():
    counts = np.random.default_rng(0).poisson(0.2 * np.exp(2 * X[:, 0]) / 3)
    model = DropoutMLPRegressor(loss="poisson").partial_fit(X[:50], np.zeros(50))
    for rows in np.array_split(np.arange(3000), 20):
        model.partial_fit(X[rows], counts[rows])
    assert 0.4 < model.predict(X[TEST]).mean() / counts.mean() < 1.5


@pytest.mark.parametrize("loss", ["poisson", "squared_error"])
def test_sgd_learns_a_stream_of_skewed_targets_at_its_default_rate(loss):
    costs = np.random.default_rng(1).lognormal(3 * X[:, 0], 1)
    model = DropoutMLPRegressor(loss=loss, optimizer="sgd")
    for rows in np.array_split(np.arange(2000), 20):
        model.partial_fit(X[rows], costs[rows])
    assert model.score(X[TEST], costs[TEST]) > 0.05


def test_class_weight_holds_in_chunks_of_one_class():
    model = DropoutMLPClassifier(class_weight={0: 1, 1: 9})
    for label in [0, 1] * 60:
        model.partial_fit(np.zeros((8, 1)), [label] * 8, classes=[0, 1])
    assert model.predict_proba([[0]])[0, 1] == pytest.approx(0.9, abs=0.1)


@pytest.mark.parametrize(("n_rows", "has_line"), [(49, False), (50, True)])
def test_a_stream_fits_its_line_only_to_a_first_chunk_of_five_rows_an_input(n_rows, has_line):
    model = DropoutMLPRegressor(learning_rate=1e-9).partial_fit(X[:n_rows], X[:n_rows, 0])
    assert (model.score(X, X[:, 0]) > 0.99) == has_line
