"""Exported programs give the model's predictions, in torch and in onnxruntime."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose

import sklearn_deepeval as de
from tests.estimators.families import every_family, network

rng = np.random.default_rng(0)
TABLE = rng.lognormal(size=(120, 4)) ** 2 * [1, 1e4, 1, 1] + [0, 0, 1e9, 0]
GAPS = np.where(rng.random(TABLE.shape) < [0.1, 0, 0, 0], np.nan, TABLE)
IMAGES = rng.integers(0, 256, (120, 6, 5, 3), dtype=np.uint8)
SERIES = rng.normal(5, 3, (120, 7, 2)).astype(np.float32)
FRAME = pd.DataFrame(
    {"x": TABLE[:, 0], "few": [*"abc"] * 40, "many": [*map(chr, range(200, 240))] * 3}
)
LABELS, VALUES = np.arange(120) % 3, 100 * TABLE[:, 0] + 7
NO_LINE = {"input_shape": None}

RUNNER = """
import pathlib, sys, numpy, onnxruntime
for path in pathlib.Path(sys.argv[1]).glob("*.onnx"):
    session, rows = onnxruntime.InferenceSession(path), numpy.load(path.with_suffix(".npy"))
    parts = [session.run(None, {session.get_inputs()[0].name: x})[0] for x in (rows[:1], rows[1:])]
    numpy.save(path.with_suffix(".out.npy"), numpy.concatenate(parts))
assert not {"torch", "sklearn_deepeval"} & set(sys.modules)
"""


def predictions(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def assert_exported(model, X, given=None, program=None):
    run = (program or model.export()).module()
    given, expected = np.asarray(X if given is None else given), predictions(model, X)
    for n_rows in 1, len(given):
        assert_allclose(run(torch.tensor(given[:n_rows])), expected[:n_rows], rtol=2e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("model", "X", "y"),
    [
        (network("DropoutMLP", n_networks=2), GAPS, LABELS),
        (network("DropoutMLP", "Regressor", loss="quantile", quantile=[0.9, 0.1]), FRAME, VALUES),
        (network("CNN", image_size=8, **NO_LINE), IMAGES, LABELS),
        (network("ResNet", "Regressor", loss="poisson", **NO_LINE), IMAGES, VALUES),
        (network("DenseNet", **NO_LINE), IMAGES, np.eye(3)[LABELS]),
        (network("RNN"), SERIES, LABELS),
        (network("RNN", "Regressor", cell="lstm", channels_last=False), SERIES, VALUES),
        (network("Torch"), SERIES, LABELS),
    ],
    ids=["MLP", "MLP on a frame", "CNN", "ResNet", "DenseNet", "GRU", "LSTM", "Torch"],
)
def test_onnxruntime_gives_our_predictions_without_this_library(model, X, y, tmp_path):
    program = model.fit(X, y).export()
    given = model.encode(X) if X is FRAME else X
    assert_exported(model, X, given, program)
    pytest.importorskip("onnxruntime")
    np.save(tmp_path / "model.npy", given)
    torch.onnx.export(program, f=tmp_path / "model.onnx", verbose=False)
    subprocess.run([sys.executable, "-c", RUNNER, tmp_path], check=True)
    assert_allclose(np.load(tmp_path / "model.out.npy"), predictions(model, X), 2e-4, 1e-5)


@every_family
def test_flat_rows_are_taken_as_fit_took_them(family):
    flat = SERIES[:, :4, 0]
    assert_exported(network(family, "Regressor").fit(flat, np.c_[VALUES, -VALUES]), flat)


def test_a_frame_of_numbers_is_taken_unscaled_with_its_ignored_columns():
    frame = pd.DataFrame(GAPS, columns=[*"abcd"]).assign(id=range(120), flag=LABELS > 0)
    model = network("DropoutMLP").fit(frame, LABELS)
    assert_exported(model, frame, frame.astype(float))


def test_numbers_that_were_text_start_from_their_encoding():
    frame = pd.DataFrame({"price": [f"{x:.2f}".replace(".", ",") for x in TABLE[:, 0]]})
    model = network("DropoutMLP").fit(frame, LABELS)
    program = model.export()
    assert program.graph_signature.user_inputs == ("encoded",)
    assert_exported(model, frame, model.encode(frame), program)


def test_other_rows_set_the_length_of_sequences():
    model = network("RNN").fit([row[: 3 + i % 5] for i, row in enumerate(SERIES)], LABELS)
    assert_exported(model, SERIES[:, :4], program=model.export(SERIES[:, :4]))


def test_a_pretrained_network_is_exported_whole_and_saved(tmp_path):
    model = de.ResNetClassifier(18, pretrained=True, image_size=32).fit(IMAGES[:9], LABELS[:9])
    torch.export.save(model.export(), tmp_path / "model.pt2")
    assert_exported(model, IMAGES[:9], program=torch.export.load(tmp_path / "model.pt2"))


@pytest.mark.parametrize("kind", [object, bool])
def test_numbers_of_any_dtype_are_taken_unscaled(kind):
    X = (
        pd.DataFrame(TABLE[:, :2]).assign(flag=LABELS > 0).to_numpy()
        if kind is object
        else TABLE > 1
    )
    assert_exported(
        network("DropoutMLP").fit(X, LABELS), X, X.astype(float if kind is object else bool)
    )
