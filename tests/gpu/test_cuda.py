"""Training and prediction on a CUDA device: a real one, or the simulator of `test_simulator.py`.

The oracles are skorch's own eager loop on the same device, and the same fit on the CPU.
"""

import gc
import os
import pickle
import subprocess
import sys
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import cross_val_predict
from skorch import callbacks as cb
from torch import nn

import sklearn_deepeval as de
from sklearn_deepeval import nn as layers
from sklearn_deepeval.training import _device_data
from sklearn_deepeval.training.net._net import Net
from sklearn_deepeval.training.objectives import LOSSES
from tests.saving.user_code import build_perceptron

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no CUDA device.")
SIMULATOR = sys.modules.get("simulated_cuda")
needs_real_gpu = pytest.mark.skipif(SIMULATOR is not None, reason="It is not simulated.")

rng = np.random.default_rng(0)
ROW_COUNT = 66  # Seven batches of at most 10 rows, in two sizes.
NUMBERS = rng.normal(size=(ROW_COUNT, 3))
TABLE = pd.DataFrame(NUMBERS).assign(town=[f"town {chr(65 + x % 33)}" for x in range(ROW_COUNT)])
TABLE = TABLE.rename(columns=str)
IMAGES = rng.integers(256, size=(ROW_COUNT, 6, 6, 3), dtype=np.uint8)
SEQUENCES = [rng.normal(size=(2 + index % 3, 2)) for index in range(ROW_COUNT)]
VALUES = np.exp(NUMBERS[:, 0] / 2 + np.sin(2 * NUMBERS[:, 1]))
LABELS = np.digitize(VALUES, [0.7, 1.5])
WEIGHTS = rng.uniform(0.2, 2, ROW_COUNT)

# Each family's parameters, its X, and the parameters that make its training random.
FAMILIES = {
    "DropoutMLP": (
        {"hidden_layer_sizes": (8, 6), "dropout": 0, "learning_rate": 0.02},
        TABLE,
        {"dropout": 0.3},
    ),
    "CNN": (
        {"channels": 4, "hidden_layer_sizes": 6},
        IMAGES,
        {"dropout": 0.3, "augment": ["shift", "flip"]},
    ),
    "ResNet": ({"depth": 8, "width": 2}, IMAGES, {"stochastic_depth": 0.5}),
    "DenseNet": (
        {"depth": 7, "growth_rate": 3, "bottleneck": False},
        IMAGES / 255,
        {"dropout": 0.2},
    ),
    "RNN": ({"hidden_size": 4, "num_layers": 1, "bidirectional": True}, SEQUENCES, {}),
}


class BatchObserver(cb.Callback):
    """A per-batch callback, which makes a fit use skorch's eager loop."""

    def on_batch_end(self, net, **kwargs):
        pass


@pytest.fixture
def counts(monkeypatch):
    """The numbers of training steps, of captures and of replays."""
    counter = Counter()

    def count_calls(owner, method, name):
        original = getattr(owner, method)

        def count_call(*args, **kwargs):
            counter[name] += 1
            return original(*args, **kwargs)

        monkeypatch.setattr(owner, method, count_call)

    count_calls(torch.cuda.CUDAGraph, "replay", "replays")
    count_calls(torch.cuda.CUDAGraph, "capture_begin", "captures")
    count_calls(Net, "end_step", "steps")
    return counter


def create_model(family="DropoutMLP", task="Regressor", **params):
    defaults = {"device": "cuda", "max_epochs": 3, "batch_size": 10, "early_stopping": False}
    defaults |= {"learning_rate": 0.002, "precision": "float32"}
    own = FAMILIES[family][0] if family in FAMILIES else {"module": build_perceptron}
    return getattr(de, family + task)(**defaults | own | params)


def predict_values(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def assert_same_fit(actual, expected, X, tolerance=2e-3):
    columns = expected.history_.columns
    assert_allclose(actual.history_[columns], expected.history_, rtol=tolerance)
    assert_allclose(predict_values(actual, X), predict_values(expected, X), atol=tolerance)


def check_against_oracles(model, X, y, counts, random_params=None, **fit_params):
    """Captured training equals eager training and, without random layers, training on the CPU."""
    captured = clone(model).fit(X, y, **fit_params)
    assert counts["replays"] > 0.9 * counts["steps"] > 0
    assert counts["captures"] == 2
    assert_same_fit(captured, clone(model).set_params(device="cpu").fit(X, y, **fit_params), X)
    if random_params:
        deterministic_curve = captured.loss_curve_
        captured = clone(model.set_params(**random_params)).fit(X, y, **fit_params)
        assert not np.allclose(captured.loss_curve_, deterministic_curve, rtol=1e-3)
    counts.clear()
    eager = model.set_params(skorch_callbacks=[BatchObserver()]).fit(X, y, **fit_params)
    assert counts["replays"] == 0
    assert_same_fit(captured, eager, X)


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_matches_eager_and_cpu_training(family, counts):
    _, X, random_params = FAMILIES[family]
    model = create_model(family, "Classifier")
    check_against_oracles(model, X, LABELS, counts, random_params, sample_weight=WEIGHTS)


def test_lstm_matches_eager_and_cpu_training(counts):
    model = create_model("RNN", cell="lstm", num_layers=2, bidirectional=False)
    check_against_oracles(model, SEQUENCES, VALUES, counts, {"dropout": 0.5})


@pytest.mark.parametrize(
    ("task", "params", "y"),
    [
        *(("Regressor", {"loss": loss}, VALUES) for loss in LOSSES),
        ("Regressor", {"loss": "quantile", "quantile": (0.2, 0.9)}, VALUES),
        ("Classifier", {"label_smoothing": 0.2, "class_weight": "balanced"}, LABELS),
        ("Classifier", {}, (NUMBERS > 0).astype(int)),
    ],
    ids=[*LOSSES, "quantiles", "smoothed", "multilabel"],
)
def test_each_loss_matches_eager_and_cpu_training(task, params, y, counts):
    model = create_model(task=task, numeric_embedding=None, linear_start=False, **params)
    # Adam would magnify the rounding in a gradient that cancels, as the absolute error's can.
    model.set_params(optimizer="sgd")
    check_against_oracles(model, NUMBERS, y, counts)


@pytest.mark.parametrize("optimizer", ["adamw", "sgd", "muon"])
def test_each_optimizer_matches_eager_and_cpu_training(optimizer, counts):
    # Muon gets a wide and a tall matrix in one padded batch, and a larger one in another.
    sizes = (8, 3, 130, 131) if optimizer == "muon" else (8,)
    model = create_model(hidden_layer_sizes=sizes, optimizer=optimizer, numeric_embedding=None)
    check_against_oracles(model.set_params(linear_start=False), NUMBERS, VALUES, counts)


@pytest.mark.parametrize("family", ["DropoutMLP", "CNN"])
def test_validation_and_weight_averaging_match_the_cpu(family):
    X, model = FAMILIES[family][1], create_model(family, "Classifier", early_stopping=True)
    model.set_params(validation_fraction=0.4).fit(X, LABELS, WEIGHTS)
    expected = clone(model).set_params(device="cpu").fit(X, LABELS, WEIGHTS)
    assert "valid_accuracy" in expected.history_
    assert_same_fit(model, expected, X)


@pytest.mark.parametrize("optimizer", ["adamw", "muon"])
def test_training_continues_across_devices(optimizer):
    models = [create_model(optimizer=optimizer, warm_start=True, max_epochs=1) for _ in range(2)]
    for model, devices in zip(models, [["cpu"] * 4, ["cuda", "cpu", "cuda", "cuda"]], strict=True):
        for method, device in zip(["fit", "fit", *["partial_fit"] * 2], devices, strict=True):
            getattr(model.set_params(device=device), method)(NUMBERS, VALUES)
    assert_same_fit(*models, NUMBERS)


@pytest.mark.parametrize(
    ("family", "params"),
    [
        ("Torch", {}),
        ("DropoutMLP", {"loss": nn.HuberLoss()}),
        ("DropoutMLP", {"optimizer": torch.optim.RMSprop}),
    ],
    ids=["module", "criterion", "optimizer"],
)
def test_user_code_runs_eagerly_and_matches_the_cpu(family, params, counts):
    model = create_model(family, max_epochs=2, **params).fit(NUMBERS, VALUES, WEIGHTS)
    assert counts["replays"] == 0
    expected = clone(model).set_params(device="cpu").fit(NUMBERS, VALUES, WEIGHTS)
    assert_same_fit(model, expected, NUMBERS, 0.01)


class ChangeAtEpochTwo(cb.Callback):
    def __init__(self, change):
        self.change = change

    def on_epoch_begin(self, net, **kwargs):
        if len(net.history) == 2:
            self.change(net)


@pytest.mark.parametrize(
    "callback",
    [
        cb.LRScheduler("StepLR", step_size=1, gamma=0.3),
        cb.Freezer("*.bias", at=2),
        ChangeAtEpochTwo(lambda net: setattr(net.module_[2], "p", 0.5)),
        ChangeAtEpochTwo(lambda net: net.optimizer_.param_groups[0].update(weight_decay=50.0)),
        ChangeAtEpochTwo(lambda net: net.module_.register_forward_hook(lambda *x: 2 * x[2])),
        ChangeAtEpochTwo(lambda net: setattr(net, "criterion_", nn.L1Loss())),
    ],
    ids=["scheduler", "freezer", "dropout", "weight_decay", "hook", "criterion"],
)
def test_captured_step_follows_changes_by_epoch_callbacks(callback, counts):
    model = create_model(numeric_embedding=None, linear_start=False, learning_rate=0.01)
    captured = clone(model).set_params(skorch_callbacks=[callback]).fit(NUMBERS, VALUES)
    assert counts["replays"] > 0
    eager = model.set_params(skorch_callbacks=[callback, BatchObserver()]).fit(NUMBERS, VALUES)
    assert_same_fit(captured, eager, NUMBERS, 1e-4)


def test_epoch_callback_reads_the_last_steps_gradients():
    class GradientNorm(cb.Callback):
        def on_epoch_end(self, net, **kwargs):
            norm = sum(weight.grad.square().sum() for weight in net.module_.parameters())
            net.history.record("gradient_norm", norm.item())

    # Of 37 rows, only the first batch has 10, so its graph is captured last.
    model = create_model(linear_start=False, skorch_callbacks=[GradientNorm()])
    on_cpu = clone(model).set_params(device="cpu").fit(NUMBERS[:37], VALUES[:37])
    assert_same_fit(model.fit(NUMBERS[:37], VALUES[:37]), on_cpu, NUMBERS)


def test_callback_can_fit_several_networks_on_the_gpu():
    inner = create_model(n_networks=2, max_epochs=1)
    callback = ChangeAtEpochTwo(lambda net: inner.fit(NUMBERS, VALUES))
    create_model(skorch_callbacks=[callback], max_epochs=2).fit(NUMBERS, VALUES)
    assert inner.n_iter_ == 1


def test_cudnn_settings_are_restored():
    cudnn = torch.backends.cudnn
    cudnn.conv.fp32_precision, cudnn.benchmark = "ieee", True
    try:
        create_model(max_epochs=1).fit(NUMBERS, VALUES)
        assert (cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision) == ("ieee", "tf32")
        assert (cudnn.benchmark, cudnn.deterministic) == (True, False)
    finally:
        cudnn.conv.fp32_precision, cudnn.benchmark = "tf32", False


@needs_real_gpu  # The simulator does not keep the device of a saved tensor.
@pytest.mark.parametrize("family", ["CNN", "Torch"])
def test_interrupted_fit_resumes_exactly(family, tmp_path):
    def raise_interrupt(net):
        if not (marker := tmp_path / "interrupted").exists():
            marker.touch()
            raise InterruptedError

    def build_with_dropout(input_shape, n_outputs):
        return nn.Sequential(nn.Dropout(0.3), build_perceptron(input_shape, n_outputs))

    params = FAMILIES["CNN"][2] if family == "CNN" else {"module": build_with_dropout}
    expected = create_model(family, skorch_callbacks=[cb.Callback()], **params).fit(IMAGES, VALUES)
    checkpoint = cb.Checkpoint(monitor=None, dirname=tmp_path)
    callbacks = [checkpoint, cb.LoadInitState(checkpoint), ChangeAtEpochTwo(raise_interrupt)]
    model = create_model(family, skorch_callbacks=callbacks, **params)
    with pytest.raises(InterruptedError):
        model.fit(IMAGES, VALUES)
    assert_same_fit(model.fit(IMAGES, VALUES), expected, IMAGES, 1e-5)


@pytest.mark.parametrize("family", ["CNN", "RNN"])
def test_data_that_does_not_fit_is_streamed_with_the_same_result(family, counts, monkeypatch):
    _, X, random_params = FAMILIES[family]
    expected = create_model(family, **random_params).fit(X, VALUES)
    monkeypatch.setattr(_device_data, "get_free_memory", lambda: 0)
    counts.clear()
    assert_same_fit(create_model(family, **random_params).fit(X, VALUES), expected, X, 1e-4)
    assert counts["replays"] > 0.9 * counts["steps"]


def test_dataset_is_read_again_in_each_epoch():
    class CountingDataset(torch.utils.data.Dataset):
        read_count = 0

        def __len__(self):
            return ROW_COUNT

        def __getitem__(self, index):
            self.read_count += 1
            return IMAGES[index]

    datasets = CountingDataset(), CountingDataset()
    for epoch_count, dataset in enumerate(datasets, 1):
        create_model("CNN", max_epochs=epoch_count, batch_norm=False).fit(dataset, VALUES)
    assert datasets[1].read_count - datasets[0].read_count == ROW_COUNT


def count_host_accesses(model):
    if SIMULATOR is not None:
        SIMULATOR.COUNTERS.clear()
        model.fit(NUMBERS, LABELS)
        return SIMULATOR.COUNTERS["synchronizations"] + SIMULATOR.COUNTERS["transfers"]
    with warnings.catch_warnings(record=True, action="always") as caught:
        torch.cuda.set_sync_debug_mode("warn")
        try:
            model.fit(NUMBERS, LABELS)
        finally:
            torch.cuda.set_sync_debug_mode("default")
    return sum("called a synchronizing" in str(warning.message) for warning in caught)


@pytest.mark.parametrize("family", ["DropoutMLP", "Torch"])
def test_host_waits_for_the_device_once_in_an_epoch(family):
    short, long = (create_model(family, "Classifier", max_epochs=n) for n in (2, 8))
    # The divergence check reads up to three more values, depending on the losses.
    assert abs(count_host_accesses(long) - count_host_accesses(short) - 6) <= 3


def test_dropout_and_stochastic_depth_keep_the_expected_value():
    ones = torch.ones(300, 300, device="cuda")
    dropped = layers.Dropout(0.3)(ones).cpu()
    assert dropped.unique().tolist() == pytest.approx([0, 1 / 0.7])
    assert dropped.mean().item() == pytest.approx(1, abs=0.02)
    block = layers.BLOCKS["basic"](1, 1, (1, 1), 0.8, True)
    block.branch = nn.Identity()
    sums = torch.cat([block.add_branch(ones[0, :1], ones[0, :1]) for _ in range(400)]).cpu()
    assert sums.unique().tolist() == pytest.approx([1, 1 + 1 / 0.8])
    assert sums.mean().item() == pytest.approx(2, abs=0.12)


def test_prediction_runs_on_the_requested_device():
    model, devices = create_model("CNN", max_epochs=1, device="cpu").fit(IMAGES, VALUES), []
    model.module_.register_forward_hook(lambda *given: devices.append(given[2].device.type))
    expected = model.predict(IMAGES)
    assert_allclose(model.set_params(device="cuda").predict(IMAGES), expected, atol=1e-5)
    assert devices == ["cpu", "cuda"]
    assert all(tensor.is_cpu for tensor in model.module_.state_dict().values())


@pytest.fixture(scope="module")
def pretrained_path(tmp_path_factory):
    """ResNet-18 with random weights, in torchvision's layout."""
    arguments = {"name": "resnet18", "input_shape": [3, 32, 32], "resized": [3, 32, 32]}
    body = layers.initialize(layers.outline(layers.published_network, arguments), 0).split()[0]
    weighted = [x for x in body.modules() if isinstance(x, nn.Conv2d | nn.BatchNorm2d)]
    tensors = {
        f"{name}.{key}": tensor
        for name, layer in zip(layers.layer_names("resnet18"), weighted, strict=True)
        for key, tensor in layer.state_dict().items()
    }
    torch.save(tensors, path := tmp_path_factory.mktemp("weights") / "resnet18.pth")
    return path


def test_frozen_features_are_computed_on_the_requested_device(pretrained_path, monkeypatch):
    devices, forward = [], nn.MaxPool2d.forward
    monkeypatch.setattr(
        nn.MaxPool2d, "forward", lambda self, x: devices.append(x.device.type) or forward(self, x)
    )
    embedder = de.ImageEmbedder(pretrained_path, image_size=16)
    on_gpu, on_cpu = (
        embedder.set_params(device=device).fit_transform(IMAGES[:9]) for device in ("cuda", "cpu")
    )
    assert devices == ["cuda", "cpu"]
    assert_allclose(on_gpu, on_cpu, rtol=1e-3, atol=1e-6)


@needs_real_gpu  # It would take the simulator a minute.
@pytest.mark.parametrize("params", [{}, {"augment": "flip"}, {"fine_tune": True}], ids=str)
def test_pretrained_network_trains_with_replays(pretrained_path, params, counts):
    model = de.ResNetClassifier(18, pretrained=pretrained_path, image_size=32, device="cuda")
    model.set_params(max_epochs=5, batch_size=10, **params).fit(IMAGES, LABELS)
    assert counts["replays"] > 0.9 * counts["steps"]
    on_gpu = model.predict_proba(IMAGES)
    assert_allclose(model.set_params(device="cpu").predict_proba(IMAGES), on_gpu, atol=1e-3)


def test_model_predicts_where_its_device_is_absent():
    model = create_model(max_epochs=1).fit(TABLE, VALUES)
    expected = model.predict(TABLE)
    loaded = pickle.loads(pickle.dumps(model)).set_params(device="cuda:99")
    assert_allclose(loaded.predict(TABLE), expected, atol=1e-5)


@needs_real_gpu
def test_model_with_callbacks_loads_in_a_process_without_a_gpu():
    callbacks = [cb.LRScheduler("StepLR", step_size=1), cb.EarlyStopping(load_best=True)]
    model = create_model("CNN", early_stopping=True, skorch_callbacks=callbacks).fit(IMAGES, VALUES)
    script = """
import pickle, sys, numpy, torch
model, X, expected = pickle.load(sys.stdin.buffer)
assert not torch.cuda.is_available()
numpy.testing.assert_allclose(model.predict(X), expected, atol=1e-4)
"""
    subprocess.run(
        [sys.executable, "-c", script],
        input=pickle.dumps((model, IMAGES, model.predict(IMAGES))),
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
        cwd=Path(__file__).parents[2],
        check=True,
    )


def test_auto_stays_on_the_cpu(counts):
    create_model("CNN", device="auto", max_epochs=1).fit(IMAGES, VALUES)
    assert not counts["replays"]


@pytest.mark.parametrize("family", ["DropoutMLP", "CNN"] if SIMULATOR is None else ["DropoutMLP"])
def test_fused_fits_equal_separate_fits_exactly(family):
    _, X, random_params = FAMILIES[family]
    model = create_model(family, max_epochs=2 if SIMULATOR else 20, **random_params)
    fold_count = 2 if SIMULATOR else 12
    expected = cross_val_predict(model, X, VALUES, cv=fold_count)
    with de.fused():
        assert_array_equal(cross_val_predict(model, X, VALUES, cv=fold_count), expected)


def test_out_of_memory_error_names_the_remedies(monkeypatch):
    def raise_out_of_memory(*args):
        raise torch.OutOfMemoryError("Tried to allocate 9 GiB.")

    monkeypatch.setattr(layers.MLP, "forward", raise_out_of_memory)
    with pytest.raises(torch.OutOfMemoryError, match=r"smaller batch_size.*device='cpu'.*9 GiB"):
        create_model().fit(NUMBERS, VALUES)


@needs_real_gpu
def test_fit_releases_device_memory_also_after_running_out():
    def get_memory():
        return torch.cuda.memory_allocated(), torch.cuda.memory_reserved()

    callbacks = [cb.LRScheduler("StepLR", step_size=1)]
    model = create_model("CNN", early_stopping=True, channels=256, skorch_callbacks=callbacks)
    model.fit(IMAGES, VALUES)  # cuBLAS allocates its workspaces once.
    gc.collect()
    gc.disable()
    try:
        torch.cuda.empty_cache()
        expected = get_memory()
        fitted = clone(model).fit(IMAGES, VALUES)
        fitted.predict(IMAGES)
        assert get_memory() == expected
        total = torch.cuda.mem_get_info()[1]
        torch.cuda.set_per_process_memory_fraction((expected[1] + 2**27) / total)
        with pytest.raises(torch.OutOfMemoryError, match="smaller batch_size") as caught:
            clone(model).set_params(image_size=56, batch_size=64).fit(IMAGES, VALUES)
        assert caught.value is not None and get_memory() == expected
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
        gc.enable()
    assert_array_equal(clone(model).fit(IMAGES, VALUES).predict(IMAGES), fitted.predict(IMAGES))


@needs_real_gpu
@pytest.mark.parametrize("family", FAMILIES)
def test_bfloat16_training_is_close_to_float32_but_not_equal(family):
    X = FAMILIES[family][1]
    exact, rounded = (
        create_model(family, precision=precision).fit(X, VALUES).loss_curve_
        for precision in ("float32", "bfloat16")
    )
    assert_allclose(rounded, exact, rtol=0.1)
    assert (rounded == exact) == (family == "RNN")  # Recurrent layers stay in float32.
