"""How the recurrent estimators read X, and what they make of it."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_score

from sklearn_deepeval import RNNClassifier, fused
from tests.estimators.families import network

every_cell = pytest.mark.parametrize("cell", ["gru", "lstm"])
rng = np.random.default_rng(0)
y = np.arange(40) % 2
RAGGED = [rng.normal(2 * label, size=(rng.integers(2, 12), 2)) for label in y]


def padded(rows, length):
    return np.array(
        [np.pad(x, [(0, length - len(x)), (0, 0)], constant_values=np.nan) for x in rows]
    )


@every_cell
def test_the_order_of_steps_is_learned_along_axis_one(cell):
    def make(seed):
        X = np.sort(np.random.default_rng(seed).normal(size=(12, 7, 3)), axis=1)
        X[1::2] = X[1::2, ::-1].copy()
        return X, y[:12]

    assert RNNClassifier(cell, hidden_size=16).fit(*make(0)).score(*make(1)) == 1


@every_cell
@pytest.mark.parametrize("bidirectional", [False, True])
def test_neither_padding_nor_company_changes_a_prediction(cell, bidirectional):
    model = network("RNN", cell=cell, bidirectional=bidirectional, num_layers=2, dropout=0.2)
    expected = model.fit(RAGGED, y).predict_proba(RAGGED)
    assert_allclose([model.predict_proba([x])[0] for x in RAGGED[:8]], expected[:8], atol=1e-6)
    assert_allclose(model.predict_proba([*RAGGED, np.ones((300, 2))])[:40], expected, atol=1e-6)
    assert_allclose(model.predict_proba(padded(RAGGED, 30)), expected, atol=1e-6)


@pytest.mark.parametrize(
    "X",
    [
        [x.tolist() for x in RAGGED],
        [pd.DataFrame(x) for x in RAGGED],
        [torch.from_numpy(x) for x in RAGGED],
        pd.Series(RAGGED, index=np.arange(40) + 5),
        pl.Series([x.tolist() for x in RAGGED], dtype=pl.List(pl.Array(pl.Float64, 2))),
        np.array(RAGGED, dtype=object),
        padded(RAGGED, 15),
        list(padded(RAGGED, 15)),
        np.ma.masked_equal(np.nan_to_num(padded(RAGGED, 15)), 0),
        list(np.ma.masked_equal(np.nan_to_num(padded(RAGGED, 15)), 0)),
        [pd.DataFrame(x, dtype="Float64").reindex(range(15)) for x in RAGGED],
    ],
    ids=[
        "lists",
        "frames",
        "tensors",
        "series",
        "polars",
        "objects",
        "padded",
        "padded list",
        "masked",
        "masked list",
        "nullable",
    ],
)
def test_every_container_gives_the_same_model(X):
    expected = network("RNN").fit(RAGGED, y).predict_proba(RAGGED)
    assert_array_equal(network("RNN").fit(X, y).predict_proba(X), expected)


def test_rows_of_steps_are_one_channel_and_other_lengths_can_be_predicted():
    X = np.array([x[:2, 0] for x in RAGGED])
    model = network("RNN").fit(X, y)
    assert_array_equal(model.predict_proba(X), network("RNN").fit(X[..., None], y).predict_proba(X))
    assert model.predict([[0, 1, 2], [1]]).shape == (2,)


def test_frames_whose_channels_change_places_are_refused():
    frames = [pd.DataFrame(x, columns=["a", "b"]) for x in RAGGED]
    swapped = [frame[["b", "a"]] for frame in frames]
    model = pickle.loads(pickle.dumps(network("RNN").fit(frames, y)))
    assert_array_equal(model.predict_proba(frames), model.predict_proba(RAGGED))
    with pytest.raises(ValueError, match=r"feature names should match.*Pass \[.a., .b.\]"):
        model.predict(swapped)
    with pytest.raises(ValueError, match=r"Sequence 30 has columns \[.b., .a.\]"):
        model.fit(frames[:30] + swapped[30:], y)


def test_a_padded_frame_whose_steps_change_places_is_refused():
    frame = pd.DataFrame(padded(RAGGED, 11)[:, :, 0]).add_prefix("t")
    with pytest.raises(ValueError, match="same order"):
        network("RNN").fit(frame, y).predict(frame[["t1", "t0", *frame.columns[2:]]])


def test_reading_one_long_sequence_does_not_pad_all_the_others():
    model, X = network("RNN").fit(RAGGED, y), [*RAGGED * 25, np.ones((2000, 2))]
    tracemalloc.start()
    try:
        model._inputs(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 10 * sum(x.nbytes for x in X)


def test_channels_are_scaled_by_real_training_steps_alone():
    model = network("RNN", early_stopping=True, validation_shuffle=False, validation_fraction=0.25)
    steps = np.concatenate(RAGGED[:30])
    median = np.quantile(steps, 0.5, axis=0, method="nearest")
    expected = (padded(RAGGED, 11) - median) / steps.std(0)
    assert_allclose(model.fit(RAGGED, y).encode(RAGGED), expected, atol=1e-5)


def test_ragged_lists_go_through_cross_validation_fused_or_not():
    model = network("RNN", max_epochs=15, learning_rate=0.02)
    scores = cross_val_score(model, RAGGED, y, cv=2, scoring="neg_log_loss")
    assert scores.min() > -0.3
    with fused():
        assert_allclose(cross_val_score(model, RAGGED, y, cv=2, scoring="neg_log_loss"), scores)


SERIES = rng.normal(size=(1000, 2)).cumsum(0)
WINDOWS = sliding_window_view(SERIES, 6, axis=0).transpose(0, 2, 1)


@pytest.mark.parametrize(
    ("X", "takes_last"),
    [
        (WINDOWS[:200], True),
        (WINDOWS[:800:4, :, 0], True),
        (np.r_[WINDOWS[:100], WINDOWS[300:400]], True),
        (WINDOWS[:200, ::-1, 0], True),
        ([SERIES[: n + 1] for n in range(200)], True),
        (sorted(RAGGED * 5, key=len), False),
        (rng.permutation(WINDOWS)[:200], False),
        (np.pad(rng.normal(size=(200, 4)), [(0, 0), (2, 2)]), False),
    ],
    ids=[
        "windows",
        "strided",
        "a fold's gap",
        "lags",
        "growing",
        "by length",
        "shuffled",
        "zeros at both ends",
    ],
)
def test_early_stopping_takes_the_last_windows_of_a_series(X, takes_last):
    def history(**params):
        return network("RNN", "Regressor", max_epochs=1, **params).fit(X, SERIES[:200]).history_

    pd.testing.assert_frame_equal(history(), history(validation_shuffle=not takes_last))
    assert not history().equals(history(validation_shuffle=takes_last))


def test_windows_sorted_by_class_are_not_validated_on_the_last_class_alone():
    X, labels = WINDOWS[:200], np.arange(200) // 20
    histories = [
        network("RNN", max_epochs=1, validation_shuffle=shuffle).fit(X, labels).history_
        for shuffle in ("auto", True)
    ]
    pd.testing.assert_frame_equal(*histories)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([[[1, 2], [np.nan, np.nan], [3, 4]]], "NaN, at step 1 of row 0"),
        ([[[1, 2]], [[1, 2], [3, np.nan]]], "NaN, at step 1 of row 1"),
        ([[[1, 2]], [[np.nan, np.nan]]], "NaN, at step 0 of row 1"),
        ([[[1, 2]], np.empty((0, 2))], "Sequence 1 .* at least one step"),
        ([np.ones((2, 5)), np.ones((2, 7))], "7 channels.* time first"),
        (np.ones((4, 2, 9)), "9 channels a step, but the network was fitted on 2"),
        (RAGGED[0], "a single sequence in a list"),
        (np.ones((4, 3, 2, 2)), r"Reshape it to \(rows, steps, channels\)"),
    ],
)
def test_an_unreadable_sequence_is_named(X, message):
    with pytest.raises(ValueError, match=message):
        network("RNN", max_epochs=1).fit(RAGGED, y).predict(X)


@pytest.mark.parametrize(
    ("num_layers", "dropout", "message"), [(1, 0.2, "num_layers=1"), (2, 1.0, "dropout=1.0")]
)
def test_dropout_that_cannot_work_is_refused(num_layers, dropout, message):
    with pytest.raises(ValueError, match=message):
        RNNClassifier(num_layers=num_layers, dropout=dropout).fit(RAGGED, y)


def test_channels_may_come_first_and_more_channels_than_steps_get_a_warning():
    series, labels = np.random.default_rng(0).normal(size=(12, 6, 20)), np.arange(12) % 2
    turned = series.transpose(0, 2, 1)
    expected = network("RNN").fit(turned, labels).predict_proba(turned)
    for rows in series, list(series):
        model = network("RNN", channels_last=False).fit(rows, labels)
        assert_allclose(model.predict_proba(rows), expected, atol=1e-6)
    with pytest.warns(UserWarning, match="6 steps of 20 channels"):
        network("RNN").fit(series, labels)
