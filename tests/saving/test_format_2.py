"""Objects that the format 2 release pickled load with the same state and behavior."""

import io
import lzma
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import sklearn_deepeval as de
from sklearn_deepeval.estimators.saving._schema import _ENCODERS
from sklearn_deepeval.training.objectives import LOSSES
from tests.saving.snapshots import restore_input, take_snapshot

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")

PATHS = {
    path.name.removesuffix(".pkl.xz"): path
    for path in sorted((Path(__file__).parent / "format_2").iterdir())
}


def read_fixture(name):
    return pickle.loads(lzma.decompress(PATHS[name].read_bytes()))


def load_object(name):
    return pickle.loads(read_fixture(name)["pickled"])


def select_names(*prefixes):
    return [name for name in PATHS if name.startswith(prefixes)]


def assert_contains(actual, expected, path=""):
    """Compare recursively. A dict in `actual` may have keys that `expected` lacks."""
    if isinstance(expected, dict):
        for key, item in expected.items():
            assert_contains(actual[key], item, f"{path}/{key}")
    elif isinstance(expected, list):
        for index, items in enumerate(zip(actual, expected, strict=True)):
            assert_contains(*items, f"{path}/{index}")
    elif isinstance(expected, float | np.ndarray):
        assert_allclose(actual, expected, rtol=1e-4, atol=1e-5, err_msg=path)
    else:
        assert actual == expected, path


@pytest.mark.parametrize("name", PATHS)
def test_loaded_object_matches_snapshot(name):
    fixture = read_fixture(name)
    loaded = pickle.loads(fixture["pickled"])
    for saved in loaded, pickle.loads(pickle.dumps(loaded)):
        assert_contains(take_snapshot(saved, restore_input(fixture["X"])), fixture["snapshot"])


@pytest.mark.parametrize("name", select_names("warm_start", "partial_fit"))
def test_continued_training_matches_the_release(name):
    fixture = read_fixture(name)
    model = pickle.loads(fixture["pickled"]).set_params(learning_rate=0.05)
    getattr(model, fixture["method"])(fixture["X"], fixture["y"])
    expected = fixture["continued_predictions"]
    assert np.abs(expected - fixture["snapshot"]["predict"]).max() > 0.01
    assert_allclose(model.predict(fixture["X"]), expected, atol=1e-3)


@pytest.mark.parametrize(
    "name", ["evaluation_classifier", "evaluation_quantile", "comparison", "diagnosis"]
)
def test_loaded_result_renders_html(name):
    assert "svg+xml" in load_object(name).to_html()


def test_pickled_module_returns_the_same_outputs():
    fixture = read_fixture("module")
    outputs = pickle.loads(fixture["pickled"])(torch.from_numpy(fixture["encoded"]))
    assert_allclose(outputs.detach(), fixture["outputs"], rtol=1e-4, atol=1e-5)


@pytest.mark.filterwarnings("ignore:The checkpoint comes from")  # Its hash is of Python 3.11.
def test_fit_starts_from_the_weights_of_a_saved_checkpoint(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fixture = read_fixture("checkpoint")
    for file_name, content in fixture["files"].items():
        Path(file_name).write_bytes(content)
    expected = torch.load("params.pt")
    model = pickle.loads(fixture["pickled"]).set_params(learning_rate=1e-9).fit(*fixture["data"])
    torch.testing.assert_close(model.module_.state_dict(), expected)


def test_sealed_test_set_remembers_scored_models():
    test_set, model = load_object("sealed_test_set"), load_object("loss_huber")
    with pytest.warns(UserWarning, match="model number 2"):
        test_set.score(model)


def test_metadata_request_alias_is_kept():
    routing = load_object("metadata_request").get_metadata_routing()
    assert routing.consumes("fit", ["weights", "sample_weight"]) == {"weights"}


def test_result_loads_in_a_process_without_prior_imports():
    script = "import pickle, sys; print(pickle.loads(sys.stdin.buffer.read()).scoring)"
    pickled = read_fixture("evaluation_dict_scorer")["pickled"]
    process = subprocess.run([sys.executable, "-c", script], input=pickled, capture_output=True)
    assert process.stdout.decode().strip() == "r2", process.stderr


def test_fixtures_cover_every_saved_class_loss_and_encoder():
    class_names, states = set(), []

    class RecordingUnpickler(pickle.Unpickler):
        def find_class(self, module, name):
            class_names.add(name)
            return super().find_class(module, name)

    for name in PATHS:
        loaded = RecordingUnpickler(io.BytesIO(read_fixture(name)["pickled"])).load()
        if hasattr(loaded, "module_"):
            states.append(loaded.__getstate__()["model"])
    assert {name for name in de.__all__ if name[0].isupper()} <= class_names
    assert {
        *("Evaluation", "Dataset", "HeldOut", "Predictions", "Score", "Interval", "Comparison"),
        *("OneStandardError", "Diagnosis", "MoreData", "BiasVariance", "QuadraticFeatures"),
        *("StrongestFeatures", "AcceptGroups", "WithGroups", "Folds", "PolynomialRegression"),
    } <= class_names
    objectives = {*LOSSES, "cross_entropy", "multilabel", "custom"}
    assert {state["objective"]["name"] for state in states} == objectives
    assert {state["encoder"]["kind"] for state in states} == {x.kind for x in _ENCODERS}
