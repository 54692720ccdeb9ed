"""Small inputs that break other libraries, given to every family."""

import _thread
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from signal import SIGINT, default_int_handler, signal

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
import skops.io
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_blobs
from sklearn.ensemble import BaggingRegressor
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from skorch.callbacks import Callback

from sklearn_deepeval import fused
from tests.estimators.families import every_family, network

pytestmark = every_family

LEARNS = {"max_epochs": 25, "learning_rate": 0.02}
X, y = make_blobs(60, centers=[[0, 0, 8, 8], [8, 8, 0, 0]], random_state=0)


class RowSpy(Callback):
    """Notes the targets of each batch, which tell the rows apart."""

    def initialize(self):
        self.seen_ = {True: [], False: []}

    def on_batch_begin(self, net, batch, training):
        self.seen_[training] += batch[1].ravel().tolist()

    def rows(self, training):
        distinct = np.unique(self.seen_[True] + self.seen_[False])
        return np.searchsorted(distinct, self.seen_[training])


def test_a_row_left_over_from_the_batches_is_trained_on(family):
    spy = RowSpy()
    model = network(family, "Regressor", batch_size=16, max_epochs=1, skorch_callbacks=[spy])
    if "batch_norm" in model.get_params():
        model.set_params(batch_norm=True)
    model.fit(X[:17], np.arange(17))
    assert sorted(spy.rows(True)) == list(range(17))


def test_twenty_rows_are_learned_with_a_large_batch(family):
    model = network(family, batch_size=128, max_epochs="auto").fit(X[:20], y[:20])
    assert model.score(X, y) == 1


@pytest.mark.parametrize("shuffle", [True, False])
def test_no_group_is_on_both_sides_of_the_inner_split(family, shuffle):
    spy, groups = RowSpy(), np.arange(2000) // 20
    rows = np.random.default_rng(0).normal(size=(100, 4))[groups]
    model = network(family, "Regressor", max_epochs=1, batch_size=256, skorch_callbacks=[spy])
    model.set_params(validation_shuffle=shuffle, validation_fraction=0.1, early_stopping=True)
    model.fit(rows, np.arange(2000), groups=groups)
    trained, held = set(groups[spy.rows(True)]), set(groups[spy.rows(False)])
    assert (len(trained), len(held), trained & held) == (90, 10, set())
    assert (held == set(range(90, 100))) != shuffle


@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize("names", [["cat", "dog"], [1, 2], [-100, 7], [False, True]], ids=str)
def test_any_labels_come_back_from_rows_sorted_by_class(family, names, early_stopping):
    labels, order = np.array(names)[y], np.argsort(y)
    model = network(family, early_stopping=early_stopping, batch_size=16, **LEARNS)
    predicted = model.fit(X[order], labels[order]).predict(X)
    assert_array_equal(predicted, labels, strict=True)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (y + 0.5 * X[:, 0], "Unknown label type: continuous"),
        (["a", None] + ["a", "b"] * 29, r"missing in 1 of the rows, at positions \[1\]"),
        (["a", np.nan] + ["a", "b"] * 29, r"positions \[1\]"),
        (np.zeros(60), "only one class"),
        (y[:-1], "X has 60 rows, and y has 59"),
    ],
    ids=["fractional", "None", "NaN", "one class", "short"],
)
def test_unusable_labels_are_named(family, labels, message):
    with pytest.raises(ValueError, match=message):
        network(family).fit(X, labels)


@pytest.mark.parametrize("form", ["flat", "column", "bagged", "transformed"])
def test_a_line_is_learned_rather_than_its_mean(family, form):
    x = np.linspace(-1, 1, 96)[:, None]
    model = network(family, "Regressor", batch_size=32, **LEARNS)
    if form == "bagged":
        model = BaggingRegressor(model, n_estimators=2, random_state=0)
    if form == "transformed":
        model = TransformedTargetRegressor(model, transformer=StandardScaler())
    target = 2 * x if form == "column" else 2 * x[:, 0]
    assert model.fit(x, target).score(x, target) > 0.9
    assert model.predict(x).shape == target.shape


@pytest.mark.parametrize(("shift", "scale"), [(200_000, 1), (0, 1e-6), (1e9, 1)])
def test_units_change_nothing(family, shift, scale):
    rows = np.column_stack([X, np.ones(60)])
    expected = network(family, "Regressor").fit(rows, X[:, 0]).predict(rows)
    moved = rows * scale + shift
    predicted = network(family, "Regressor").fit(moved, moved[:, 0]).predict(moved)
    assert_allclose((predicted - shift) / scale, expected, atol=0.02)


def test_the_form_of_an_array_changes_nothing_and_the_array_is_unchanged(family):
    clean = (X > 4).astype(np.float32)
    read_only = clean.copy()
    read_only.flags.writeable = False
    expected = network(family).fit(clean, y).predict_proba(clean)
    forms = [clean.astype(t) for t in (float, int, bool)]
    for form in [*forms, read_only, np.asfortranarray(clean), clean.tolist()]:
        assert_allclose(network(family).fit(form, y).predict_proba(form), expected, atol=1e-3)
        assert_array_equal(form, X > 4)


def test_reordered_or_renamed_columns_are_refused(family):
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = network(family).fit(frame, y)
    for changed in frame[list("bacd")], frame.rename(columns={"a": "z"}):
        with pytest.raises(ValueError, match="feature names should match"):
            model.predict(changed)


def test_infinity_is_named_and_the_fitted_model_survives(family):
    model = network(family).fit(X, y)
    expected, broken = model.predict_proba(X), X.copy()
    broken[7, 2] = np.inf
    with pytest.raises(ValueError, match="infinity"):
        model.predict(broken)
    with pytest.raises(ValueError, match="infinity"):
        model.fit(broken[:, :3], y)
    assert_array_equal(model.predict_proba(X), expected)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning", "ignore:One or more")
def test_a_diverging_candidate_fails_alone(family):
    with pytest.raises(ValueError, match=r"diverged.*learning_rate=1e\+06"):
        network(family, learning_rate=1e6).fit(X, y)
    search = GridSearchCV(network(family), {"learning_rate": [1e6, 0.01]}, cv=2)
    with fused():
        search.fit(X, y)
    assert np.isnan(search.cv_results_["mean_test_score"]).tolist() == [True, False]


@pytest.mark.parametrize(
    ("name", "value"),
    [("max_epochs", -1), ("device", "cuda:99"), ("device", "gpu"), ("batch_size", 0.5)],
)
def test_a_bad_parameter_is_named(family, name, value):
    with pytest.raises(ValueError, match=f"{name}={value!r}"):
        network(family, **{name: value}).fit(X, y)


def test_a_second_fit_forgets_the_first(family):
    model = network(family).fit(pd.DataFrame(X[:, :2], columns=["a", "b"]), np.arange(60) % 3)
    expected = network(family).fit(X, y).predict_proba(X)
    assert_array_equal(model.fit(X, y).predict_proba(X), expected)
    assert_array_equal(model.set_params(verbose=1).predict_proba(X), expected)


def test_a_seed_repeats_and_global_state_is_untouched(family):
    def fit(seed=0):
        return network(family, random_state=seed).fit(X, y).predict_proba(X)

    def state():
        numpy_state = np.random.get_state()[1:3]  # noqa: NPY002
        return pickle.dumps(numpy_state), torch.get_rng_state().tolist(), torch.get_num_threads()

    expected = fit()
    torch.rand(3), np.random.rand(3)  # noqa: NPY002
    before = state()
    with ThreadPoolExecutor(2) as threads:
        for repeated in [fit(), *threads.map(fit, [0, 0])]:
            assert_array_equal(repeated, expected)
    assert state() == before
    assert not np.allclose(fit(1), expected)


def test_processes_and_fusion_give_the_serial_predictions(family):
    def predict(**options):
        model = network(family, precision="float32")
        return cross_val_predict(model, X, y, cv=2, method="predict_proba", **options)

    assert_allclose(predict(n_jobs=2), predict(), atol=1e-4)
    with fused():
        together = predict()
    assert_allclose(together, predict(), atol=1e-4)


def test_the_callers_torch_modes_change_nothing(family):
    expected = network(family).fit(X, y).predict_proba(X)
    for mode in torch.no_grad(), torch.inference_mode(), torch.autocast("cpu"):
        with mode:
            assert_array_equal(network(family).fit(X, y).predict_proba(X), expected)


@pytest.mark.parametrize("task", ["Classifier", "Regressor"])
def test_a_row_of_weight_zero_has_no_influence(family, task):
    rows, labels = np.vstack([1e6 * X[:9], X]), np.r_[1 - y[:9], y]
    model = network(family, task, early_stopping=True)
    expected = model.fit(X, y).history_
    model.fit(rows, labels, sample_weight=np.r_[np.zeros(9), np.ones(60)])
    pd.testing.assert_frame_equal(model.history_, expected, check_exact=True)


def test_weights_move_probabilities_to_the_weighted_shares(family):
    rows, labels = np.tile(X[:2], (32, 1)), np.arange(64) // 32
    for params, weights in ({}, 1 + 3 * labels), ({"class_weight": {1: 4}}, None):
        model = network(family, batch_size=64, max_epochs=60, learning_rate=0.03, **params)
        assert_allclose(model.fit(rows, labels, weights).predict_proba(rows)[:, 1], 0.8, atol=0.07)


def test_pipeline_transforms_validation_rows_unless_disabled(family):
    rows, steps = 100 * X, [("scale", StandardScaler()), ("net", network(family))]
    validation = {"net__X_val": rows[40:], "net__y_val": y[40:]}
    scaled = StandardScaler().fit(rows[:40]).transform(rows)
    expected = network(family).fit(scaled[:40], y[:40], X_val=scaled[40:], y_val=y[40:]).history_
    pipeline = Pipeline(steps).fit(rows[:40], y[:40], **validation)
    pd.testing.assert_frame_equal(pipeline[-1].history_, expected)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline.fit(rows[:40], y[:40], X_val=rows[40:], y_val=y[40:])
    pd.testing.assert_frame_equal(pipeline[-1].history_, expected)
    with pytest.raises(ValueError, match="unless you remove 'X_val' from its transform_input"):
        Pipeline(steps, transform_input=None).fit(rows[:40], y[:40], **validation)


@pytest.mark.parametrize("task", ["Classifier", "Regressor"])
def test_saving_and_exporting_are_exact(family, task, tmp_path):
    model = network(family, task, early_stopping=True).fit(X, y)
    joblib.dump(model, tmp_path / "model")
    saved = skops.io.dumps(model)
    untrusted = skops.io.get_untrusted_types(data=saved)
    assert [name for name in untrusted if name.startswith(("sklearn_deepeval", "torch"))] == [
        f"{type(model).__module__}.{family}{task}"
    ]
    method = "predict_proba" if task == "Classifier" else "predict"
    for loaded in (
        pickle.loads(pickle.dumps(model)),
        joblib.load(tmp_path / "model", mmap_mode="r"),
        skops.io.loads(saved, trusted=untrusted),
    ):
        assert_array_equal(getattr(loaded, method)(X), getattr(model, method)(X))
        pd.testing.assert_frame_equal(loaded.history_, model.history_)
        assert vars(loaded).keys() == vars(model).keys()
        assert not loaded.module_.training

    encoded = torch.from_numpy(model.encode(X))
    exported = torch.export.export(model.module_, (encoded,)).module()
    torch.testing.assert_close(exported(encoded), model.module_(encoded))


def test_bfloat16_trains_float32_weights_that_predict_as_well(family):
    target = X[:, 0] * X[:, 1]
    full, half = (
        network(family, "Regressor", precision=precision, **LEARNS).fit(X, target)
        for precision in ("float32", "bfloat16")
    )
    assert {weight.dtype for weight in half.module_.parameters()} == {torch.float32}
    assert half.score(X, target) == pytest.approx(full.score(X, target), abs=0.01)


def test_ctrl_c_reaches_the_caller_and_leaves_no_thread(family, request):
    before, interrupt = set(threading.enumerate()), threading.Timer(0.2, _thread.interrupt_main)
    model = network(family).fit(X, y).set_params(max_epochs=10_000)
    # A shell's background job ignores Ctrl-C.
    request.addfinalizer(partial(signal, SIGINT, signal(SIGINT, default_int_handler)))
    interrupt.start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    interrupt.join()
    assert set(threading.enumerate()) <= before
    assert model.n_iter_ == 3


def test_a_dict_or_a_data_loader_is_named_with_the_cure(family):
    with pytest.raises(ValueError, match=r"X is a dict.*pandas.DataFrame\(X\)"):
        network(family).fit({"a": X[:, 0], "b": X[:, 1]}, y)
    with pytest.raises(ValueError, match=r"X is a DataLoader.*partial_fit"):
        network(family).fit(torch.utils.data.DataLoader(list(zip(X, y, strict=True))), None)
