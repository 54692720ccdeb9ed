"""What a released version saved loads whole, and what is saved now names nothing private.

The fixtures were pickled by the release of their format, and are never written again.
"""

import inspect
import io
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from skorch.callbacks import EpochScoring, LRScheduler
from torch import nn

import sklearn_deepeval as de

HERE = Path(__file__).parent
# {name: (pickled, X, expected)}. Without X, `expected` is an attribute's name and value.
BUNDLE = pickle.loads((HERE / "format_1_bundle.pkl").read_bytes())

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def answer(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def saved_again(loaded):
    """A copy through a new pickle, which may name only public modules of this library."""

    class PublicUnpickler(pickle.Unpickler):
        def find_class(self, module, name):
            assert not module.startswith("sklearn_deepeval") or "._" not in f"{module}.{name}"
            return super().find_class(module, name)

    return PublicUnpickler(io.BytesIO(pickle.dumps(loaded))).load()


@pytest.mark.parametrize("path", sorted(HERE.glob("format_*_models/*.pkl")), ids=lambda p: p.stem)
def test_a_saved_model_predicts_what_it_did(path):
    saved = pickle.loads(path.read_bytes())
    X = pd.DataFrame(saved["X"]) if isinstance(saved["X"], dict) else saved["X"]
    for model in saved["model"], saved_again(saved["model"]):
        assert_allclose(answer(model, X), saved["expected"], rtol=1e-4, atol=1e-5)
        if isinstance(model, de.PolynomialSelector):
            assert model.summary().query("chosen")["degree"].item() == model.best_degree_
        else:
            assert len(model.loss_curve_) == model.history_["epoch"].max()


@pytest.mark.parametrize("path", sorted(HERE.glob("format_*_models/*.pkl")), ids=lambda p: p.stem)
def test_a_saved_network_can_be_exported(path):
    saved = pickle.loads(path.read_bytes())
    model, X = saved["model"], saved["X"]
    if not hasattr(model, "export") or isinstance(X, list):
        pytest.skip("It is no network, or its sequences differ in length.")
    program = model.export()
    if program.graph_signature.user_inputs == ("encoded",):
        X = model.encode(pd.DataFrame(X))
    assert_allclose(program.module()(torch.tensor(X)), saved["expected"], rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("name", BUNDLE)
def test_a_saved_search_or_result_answers_as_it_did(name, tmp_path):
    pickled, X, expected = BUNDLE[name]
    for loaded in pickle.loads(pickled), saved_again(pickle.loads(pickled)):
        if X is None:
            assert getattr(loaded, expected[0]) == expected[1]
        else:
            assert_allclose(answer(loaded, X), expected, rtol=1e-4, atol=1e-5)
        if hasattr(loaded, "to_html"):
            loaded.to_html(tmp_path / "page.html")
            assert "<h1" in (tmp_path / "page.html").read_text()


def test_old_private_names_resolve_in_a_process_that_has_imported_nothing():
    script = "import pickle, sys; print(pickle.loads(sys.stdin.buffer.read()).best)"
    pickled, _, (_, best) = BUNDLE["comparison"]
    run = subprocess.run([sys.executable, "-c", script], input=pickled, capture_output=True)
    assert run.stdout.decode().strip() == best


@pytest.mark.parametrize("name", de.__all__)
def test_the_source_of_a_public_name_can_be_read(name):
    assert name in inspect.getsource(getattr(de, name))


def test_a_newer_format_is_refused():
    state = de.DropoutMLPRegressor(max_epochs=1).fit([[0], [1]], [0, 1]).__getstate__()
    with pytest.raises(ValueError, match=r"format 99, by a newer.*Upgrade"):
        de.DropoutMLPRegressor().__setstate__(state | {"format": 99})
    selector = pickle.loads(BUNDLE["polynomial"][0])
    for polynomial in selector.best_estimator_, selector:
        polynomial.format_version_ = 99
        with pytest.raises(
            ValueError, match=rf"{type(polynomial).__name__} was saved in format 99"
        ):
            pickle.loads(pickle.dumps(polynomial))
        polynomial.format_version_ = 1


def test_parameters_set_after_fitting_do_not_spoil_the_saved_network():
    model = de.DropoutMLPRegressor(max_epochs=1, n_networks=2).fit([[0], [1]], [0, 1])
    model.set_params(hidden_layer_sizes=(3,), activation="tanh", n_networks=1)
    assert pickle.loads(pickle.dumps(model)).predict([[2]]) == model.predict([[2]])


@pytest.mark.parametrize("name", ["mlp_frame", "resnet", "gru"])
def test_a_model_of_format_1_can_be_trained_further(name):
    pickled, X, expected = BUNDLE[name]
    model = pickle.loads(pickled)
    n_epochs = model.n_iter_
    model.set_params(warm_start=True, max_epochs=1, learning_rate=1e-9).fit(X, expected)
    assert model.partial_fit(X, expected).n_iter_ == n_epochs + 2
    assert name == "resnet" or np.allclose(model.predict(X), expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("name", ["mlp_frame", "cnn_with_stem", "densenet", "gru"])
def test_saved_layers_have_names(name):
    (network,) = pickle.loads(BUNDLE[name][0]).__getstate__()["model"]["networks"]
    assert not [key for key in network["weights"] if any(map(str.isdigit, key.split(".")))]


@pytest.mark.parametrize(
    ("name", "part", "constant"),
    [
        ("mlp_frame", "blueprint", "scale_speed"),
        ("mlp_frame", "blueprint", "ramp_reach"),
        ("mlp_frame", "encoder", "clip"),
        ("mlp_frame", "encoder", "cycles"),
    ],
)
def test_a_loaded_model_takes_its_constants_from_the_file(name, part, constant):
    pickled, X, expected = BUNDLE[name]
    model = pickle.loads(pickled)
    state = model.__getstate__()
    changed = np.multiply(state["model"][part][constant], 1.5).tolist()
    state["model"][part] = state["model"][part] | {constant: changed}
    model.__setstate__(state)
    assert not np.allclose(model.predict(X), expected, rtol=1e-5)


def test_nothing_private_is_saved_with_a_loss_an_optimizer_or_callbacks_that_have_run():
    callbacks = [LRScheduler("StepLR", step_size=1), EpochScoring("r2", on_train=True)]
    model = de.DropoutMLPRegressor(loss=nn.L1Loss(), optimizer="muon", skorch_callbacks=callbacks)
    model.set_params(max_epochs=1).fit([[0], [1], [2]], [0, 1, 3])
    assert saved_again(model).predict([[2]]) == model.predict([[2]])


def test_an_evaluation_keeps_its_views_under_public_names():
    X = pd.DataFrame({"x": np.arange(100.0) % 17, "town": list("ab") * 50})
    model = de.DropoutMLPRegressor(loss="quantile", quantile=0.8, max_epochs=1)
    result = de.evaluate(model, X, X["x"], shuffle=False)
    assert saved_again(result).to_html() == result.to_html()
    with pytest.raises(ValueError, match="Run evaluate again"):
        pickle.loads(BUNDLE["evaluation"][0]).slices()
