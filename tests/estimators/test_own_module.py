"""A user's own module in TorchClassifier and TorchRegressor."""

import pickle
import runpy

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_moons
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from skorch.callbacks import EarlyStopping, EpochScoring, GradientNormClipping, LRScheduler
from torch import nn

from sklearn_deepeval import TorchClassifier, TorchRegressor, fused
from tests.estimators.families import Perceptron, network

X, y = make_moons(80, noise=0.1, random_state=0)


class Finished(nn.Module):
    """A linear layer, and then whatever `finish` does."""

    def __init__(self, input_shape, n_outputs, finish):
        super().__init__()
        self.linear, self.finish = nn.Linear(input_shape[0], n_outputs), finish

    def forward(self, x):
        return self.finish(self.linear(x))


class RandomFeatures(nn.Linear):
    def __init__(self, input_shape, n_outputs):
        super().__init__(16, n_outputs)
        self.projection = torch.randn(input_shape[0], 16)

    def forward(self, x):
        return super().forward((x @ self.projection).cos())


def test_module_parameters_have_one_store_that_is_never_shared_or_changed():
    given = {"width": 4, "sizes": [1]}
    model = TorchClassifier(Perceptron, module_params=given)
    twin = clone(model)
    assert model.set_params(module__width=8, module__dropout=0.5).module_params == {
        "width": 8,
        "sizes": [1],
        "dropout": 0.5,
    }
    assert given == twin.module_params == {"width": 4, "sizes": [1]}
    assert twin.module_params["sizes"] is not given["sizes"]
    assert model.get_params()["module__width"] == 8
    assert "module__width" not in model.get_params(deep=False)
    assert model.set_params(module__width=2, module_params={"a": 1}).module_params == {
        "a": 1,
        "width": 2,
    }


def test_a_search_reaches_the_module_fused_or_not():
    pipeline = make_pipeline(network("Torch", max_epochs=40, learning_rate=0.03))
    grid = {"torchclassifier__module__width": [1, 24]}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="neg_log_loss")
    expected, state = search.fit(X, y).cv_results_["mean_test_score"], torch.get_rng_state()
    with fused():
        assert_array_equal(search.fit(X, y).cv_results_["mean_test_score"], expected)
    assert search.best_estimator_[0].module_[1].out_features == 24
    assert torch.equal(torch.get_rng_state(), state)


def test_a_pretrained_part_is_copied_and_what_is_frozen_stays_so():
    class Frozen(nn.BatchNorm1d):
        def train(self, mode=True):
            return super().train(False)

    def on_top(input_shape, n_outputs, base):
        return nn.Sequential(base, nn.Linear(3, n_outputs))

    base = nn.Sequential(Frozen(2).requires_grad_(False), nn.Linear(2, 3))
    before = pickle.dumps(base[1].weight.tolist())
    model = TorchClassifier(on_top, module_params={"base": base}, max_epochs=3)
    assert_array_equal(model.fit(X, y).predict_proba(X), model.fit(X, y).predict_proba(X))
    assert pickle.dumps(base[1].weight.tolist()) == before
    assert not torch.equal(model.module_[0][1].weight, base[1].weight)
    torch.testing.assert_close(model.module_[0][0].state_dict(), base[0].state_dict())
    assert model.n_parameters_ == 9 + 8


def test_a_saved_model_is_the_fitted_one_and_loading_draws_nothing():
    model = network("Torch").fit(X, y).set_params(module__width=3)
    state = torch.get_rng_state()
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), model.predict_proba(X))
    assert torch.equal(torch.get_rng_state(), state)


def test_random_tensors_outside_the_state_dict_survive_saving_and_a_warm_start():
    model = TorchClassifier(RandomFeatures, max_epochs=2, warm_start=True).fit(X, y)
    expected, projection = model.predict_proba(X), model.module_.projection
    loaded = pickle.loads(pickle.dumps(model))
    assert_array_equal(loaded.predict_proba(X), expected)
    assert torch.equal(loaded.set_params(random_state=5).fit(X, y).module_.projection, projection)


def test_a_module_that_samples_to_predict_is_seeded_and_leaves_the_generator_alone():
    noisy = {"finish": lambda x: x + torch.randn_like(x)}
    model = TorchClassifier(Finished, module_params=noisy, max_epochs=1).fit(X, y)
    state = torch.get_rng_state()
    assert_array_equal(model.predict_proba(X), model.predict_proba(X))
    assert torch.equal(torch.get_rng_state(), state)


def test_a_class_defined_in_a_script_works_in_other_processes(tmp_path):
    (tmp_path / "script.py").write_text("""
from sklearn.model_selection import cross_validate
from torch import nn
from sklearn_deepeval import TorchClassifier

class Line(nn.Linear):
    def __init__(self, input_shape, n_outputs):
        super().__init__(input_shape[0], n_outputs)

model = TorchClassifier(Line, max_epochs=2)
runs = [cross_validate(model, X, y, cv=2, n_jobs=n, return_estimator=True) for n in (1, 2)]
""")
    script = runpy.run_path(str(tmp_path / "script.py"), {"X": X, "y": y}, "__main__")
    here, there = (run["estimator"][0] for run in script["runs"])
    assert isinstance(there.module_, script["Line"])
    assert_allclose(there.predict_proba(X), here.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize(
    ("kind", "finish", "message"),
    [
        (TorchClassifier, lambda x: x[:, :1], r"shape \(3, 1\) .* must have shape \(3, 2\)"),
        (TorchClassifier, lambda x: x.T, r"shape \(2, 3\)"),
        (TorchRegressor, lambda x: x[:, 0], r"shape \(2,\) .* must have shape \(2, 1\)"),
        (TorchClassifier, lambda x: (x, x), "returned a tuple. Return one tensor"),
        (TorchClassifier, lambda x: x.softmax(1), "probabilities.* Remove its last softmax"),
        (TorchClassifier, lambda x: x.sigmoid(), "Remove its last softmax or sigmoid"),
    ],
)
def test_a_wrong_output_is_named(kind, finish, message):
    with pytest.raises(ValueError, match=message):
        kind(Finished, module_params={"finish": finish}).fit(X, y)


def test_log_probabilities_serve_as_logits():
    logits, logs = (
        TorchClassifier(Finished, module_params={"finish": finish}, max_epochs=3).fit(X, y)
        for finish in (nn.Identity(), nn.LogSoftmax(1))
    )
    assert_allclose(logs.predict_proba(X), logits.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize(
    ("module", "params", "message"),
    [
        (None, {}, "module=None"),
        (nn.Linear(2, 2), {}, "instance of Linear.* Pass a class or a function"),
        (lambda: nn.Linear(2, 2), {}, r"calls module\(input_shape, n_outputs"),
        (lambda shape, n: nn.Linear(5, n), {}, r"input_shape=\(2,\)"),
        (lambda shape, n: None, {}, "module returned None"),
        (lambda shape, n: nn.Identity(), {}, "no trainable parameters"),
        (Perceptron, {"module__widht": 3}, "unexpected keyword argument 'widht'"),
    ],
)
def test_a_module_that_cannot_be_used_is_explained(module, params, message):
    with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
        TorchClassifier(module).set_params(**params).fit(X, y)


@pytest.mark.parametrize(
    ("shape", "params", "axes"),
    [
        ((7, 3), {}, (0, 1)),
        ((3, 7), {"channel_axis": 1}, (0, 2)),
        ((4, 4), {}, None),
        ((3, 5, 5), {}, (0, 2, 3)),
        ((5, 5, 3), {}, (0, 1, 2)),
    ],
)
def test_an_array_keeps_its_shape_and_is_scaled_by_channel(shape, params, axes):
    rows = np.random.default_rng(0).lognormal(size=(80, *shape))
    model = network("Torch", **params).fit(rows, y)
    assert model.input_shape_ == shape
    expected = (rows - rows.mean(axes, keepdims=True)) / rows.std(axes, keepdims=True)
    for given in rows, list(rows):
        assert_allclose(pickle.loads(pickle.dumps(model)).encode(given), expected, atol=1e-5)


def test_unscaled_token_numbers_reach_an_embedding():
    class Bag(nn.EmbeddingBag):
        def __init__(self, input_shape, n_outputs):
            super().__init__(1000, n_outputs)

        def forward(self, x):
            return super().forward(x.long())

    tokens = 990 + np.random.default_rng(0).integers(5, size=(80, 6)) * 2 + y[:, None]
    model = TorchClassifier(Bag, scale=False, learning_rate=0.1, max_epochs=20).fit(tokens, y)
    assert_array_equal(model.encode(tokens), tokens)
    assert model.score(tokens, y) == 1


def test_a_raw_frame_reaches_a_lazy_module_with_every_category_one_hot():
    town = np.arange(400) % 50
    frame = pd.DataFrame(
        {"town": [f"town {i}" for i in town], "age": np.resize([1, np.nan, 3], 400)}
    )
    model = TorchRegressor(lambda shape, n: nn.LazyLinear(n), learning_rate=0.1, max_epochs=20)
    assert model.fit(frame, town % 3).score(frame, town % 3) > 0.95
    assert_array_equal(model.encode(frame)[:, -50:].sum(1), 1)


def test_skorch_callbacks_score_schedule_and_stop():
    callbacks = [
        EpochScoring("accuracy", name="accuracy", lower_is_better=False),
        GradientNormClipping(1.0),
        LRScheduler("StepLR", step_size=1, gamma=0.5),
        EarlyStopping(patience=2, threshold=0.99),
    ]
    model = network("Torch", max_epochs=9, learning_rate=0.08, early_stopping=False)
    model.set_params(skorch_callbacks=callbacks).fit(X, y, X_val=X[:40], y_val=y[:40])
    assert model.history_["learning_rate"].tolist() == [0.08, 0.04, 0.02]
    assert model.history_["accuracy"].iloc[-1] == model.score(X[:40], y[:40])


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_no_tensor_of_a_frozen_part_in_eval_mode_changes(method):
    def on_top(input_shape, n_outputs, base):
        return nn.Sequential(base, nn.BatchNorm1d(3), nn.Linear(3, n_outputs))

    base = nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3), nn.Dropout())
    base(torch.tensor(X, dtype=torch.float32))
    params = {"base": base.requires_grad_(False).eval()}
    model = TorchRegressor(on_top, module_params=params, max_epochs=3, warm_start=True)
    for _ in range(2):
        model = getattr(model, method)(X, y)
        torch.testing.assert_close(model.module_[0].state_dict(), base.state_dict(), atol=0, rtol=0)
    assert model.module_[1].running_mean.any()


def test_without_scaling_an_autoencoder_that_ends_in_a_sigmoid_learns_its_targets():
    pixels = 0.5 + np.tanh(np.c_[X, X @ [[1, 1], [1, -1]]]) / 2.2
    model = TorchRegressor(Finished, module_params={"finish": torch.sigmoid}, scale=False)
    model.set_params(max_epochs=60, batch_size=8, learning_rate=0.05).fit(pixels, pixels)
    assert model.score(pixels, pixels) > 0.95
    outputs = model.module_(torch.tensor(pixels, dtype=torch.float32)).detach()
    assert_allclose(model.predict(pixels), outputs, atol=1e-6)
