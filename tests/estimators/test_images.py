"""How the image families read X, and what they make of it."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from torch import nn

from sklearn_deepeval import CNNClassifier, fused
from tests.estimators.families import network

every_image_family = pytest.mark.parametrize("family", ["CNN", "ResNet", "DenseNet"])
DIGITS, LABELS = load_digits(return_X_y=True)
COLOUR = np.random.default_rng(0).integers(0, 256, (12, 3, 6, 5), dtype=np.uint8)
LAST = np.ascontiguousarray(COLOUR.transpose(0, 2, 3, 1))
y = np.arange(12) % 2


def small(family="CNN", task="Classifier", **params):
    return network(family, task, **{"input_shape": None, "max_epochs": 2, **params})


@pytest.mark.parametrize(
    ("X", "params"),
    [
        (LAST, {}),
        (list(LAST), {}),
        (pd.Series(list(LAST)), {}),
        (torch.from_numpy(COLOUR), {}),
        (COLOUR.astype(float), {}),
        (LAST, {"input_shape": (3, 6, 5)}),
        (COLOUR.reshape(12, -1), {"input_shape": (3, -1, 5)}),
        (sparse.csr_array(COLOUR.reshape(12, -1)), {"input_shape": (3, 6, 5)}),
        (pd.DataFrame(LAST.reshape(12, -1)), {"input_shape": (3, 6, 5), "channels_last": True}),
    ],
    ids=["last", "list", "series", "tensor", "float", "shape", "flat", "sparse", "frame"],
)
def test_every_layout_gives_the_same_model(X, params):
    model = small(**params).fit(X, y)
    assert model.input_shape_ == (3, 6, 5)
    expected = small().fit(COLOUR, y).predict_proba(COLOUR)
    for given in X, COLOUR, LAST:
        assert_allclose(model.predict_proba(given), expected, atol=1e-4)


def test_grey_images_may_come_in_any_layout_after_fit():
    images = DIGITS[:12].reshape(-1, 8, 8)
    for fitted_on in DIGITS[:12], images:
        model = small().fit(fitted_on, y)
        for given in DIGITS[:12], images, images[:, None], images[..., None]:
            assert_array_equal(model.predict_proba(given), model.predict_proba(fitted_on))


@pytest.mark.parametrize(
    ("shape", "params", "reading"),
    [
        ((3, 5, 3), {"channels_last": True}, (3, 3, 5)),
        ((3, 5, 3), {"channels_last": False}, (3, 5, 3)),
        ((3, 5, 3), {"input_shape": (3, 3, 5)}, (3, 3, 5)),
        ((9, 9, 7), {"channels_last": True}, (7, 9, 9)),
        ((8, 8, 4), {}, (4, 8, 8)),
        ((2, 8, 8), {}, (2, 8, 8)),
        ((12, 12, 6), {}, (6, 12, 12)),
        ((1, 1, 1), {}, (1, 1, 1)),
        ((1, 1, 9), {}, (1, 1, 9)),
        ((20, 3, 3), {"channels_last": False}, (20, 3, 3)),
        ((6, 3, 5), {"input_shape": (5, 6, 3), "channels_last": True}, (5, 6, 3)),
        ((5, 3), {}, (1, 5, 3)),
    ],
)
def test_the_reading_is_shown(shape, params, reading):
    X = np.random.default_rng(0).normal(size=(12, *shape))
    assert small(**params).fit(X, y).input_shape_ == reading


@pytest.mark.parametrize(
    ("shape", "params", "message"),
    [
        ((780,), {}, r"780 columns, which is not a square image. Pass input_shape="),
        ((3, 5, 3), {}, "first or last. Pass channels_last="),
        ((3, 3, 3), {}, "first or last"),
        ((1, 8, 3), {}, "first or last"),
        ((5, 6, 7), {}, "first or last"),
        ((12,), {"input_shape": (1, 5, -1)}, r"does not describe rows of shape \(12,\)"),
        ((6, 5, 3), {"input_shape": (6, 5, 3)}, "looks like .height, width, channels."),
        ((90,), {"input_shape": (6, 5, 3), "channels_last": True}, "looks like .height"),
        ((256,), {"input_shape": (8, 8, 4)}, "looks like .height"),
        ((20, 3, 3), {}, "first or last"),
        ((3, 3, 20), {}, "first or last"),
        ((4, 6), {"input_shape": (1, 6, 4)}, "does not describe"),
        ((4,), {"input_shape": (1, -1, -1)}, "at most one -1"),
        ((4,), {"input_shape": (2, 2)}, r"must be \(channels, height, width\)"),
        ((2, 2, 2, 2), {}, "at most three axes"),
    ],
)
def test_an_unclear_layout_is_refused_with_the_cure(shape, params, message):
    with pytest.raises(ValueError, match=message):
        small(**params).fit(np.zeros((12, *shape)), y)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (LAST[:, :4], r"fitted on images of \(channels, height, width\) = \(3, 6, 5\)"),
        (LAST[0], r"image\[None\]"),
        ([LAST[0] * 1.0, LAST[1, :4] * 1.0], "several shapes"),
        (LAST.reshape(12, -1), "fitted on images with channels last"),
        (LAST / 255, "Multiply them by 255"),
        (np.where(np.arange(12)[:, None, None, None] == 7, np.nan, LAST), "NaN, in row 7"),
    ],
    ids=["size", "one image", "ragged", "flat", "scale", "NaN"],
)
def test_images_unlike_those_fitted_on_are_refused(X, message):
    with pytest.raises(ValueError, match=message):
        small().fit(LAST, y).predict(X)


def test_a_dark_float_image_is_not_mistaken_for_another_scale():
    dark = (LAST[:1] > 200).astype(np.uint8)
    model = small().fit(LAST, y)
    assert_allclose(model.predict_proba(dark.astype(float)), model.predict_proba(dark), atol=1e-5)


def test_channels_are_standardised_by_the_training_rows_alone():
    X = COLOUR * np.array([1, 1e-3, 50])[:, None, None] + 1e6
    model = small(early_stopping=True, validation_shuffle=False, validation_fraction=0.25)
    mean, std = (f(X[:9], axis=(0, 2, 3), keepdims=True) for f in (np.mean, np.std))
    assert_allclose(model.fit(X, y).encode(X), (X - mean) / std, atol=1e-5)


def test_a_memory_map_of_bytes_is_never_copied_whole(tmp_path):
    X = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", np.uint8, (3000, 56, 56))
    X[::2] = 200
    model = small(channels=(1,), hidden_layer_sizes=(), max_epochs=1, batch_size=32).fit(X[:12], y)
    tracemalloc.start()
    try:
        model.fit(X, np.arange(3000) % 2)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < X.nbytes / 2


@every_image_family
@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (2, 3), (7, 5), (57, 11), (3, 224, 224)])
def test_any_size_of_image_is_fitted_and_every_corner_counts(family, shape):
    X = np.random.default_rng(0).normal(size=(4, *shape))
    model = small(family, "Regressor", max_epochs=1, augment=["shift", "flip"]).fit(X, y[:4])
    encoded = torch.from_numpy(model.encode(X)).requires_grad_()
    model.module_(encoded).sum().backward()
    influence = encoded.grad.abs().sum((0, 1))
    assert influence[0, 0] > 0
    assert influence[-1, -1] > 0


@every_image_family
def test_digits_are_learned_in_a_pipeline(family):
    model = small(family, max_epochs=8, learning_rate=0.03)
    model.set_params(**{"ResNet": {"width": 8}, "DenseNet": {"depth": 10}}.get(family, {}))
    pipeline = make_pipeline(MinMaxScaler(), model).fit(DIGITS[:1200:2], LABELS[:1200:2])
    assert pipeline.score(DIGITS[1::2], LABELS[1::2]) > 0.85


def test_a_fused_search_among_families_scores_as_a_serial_one():
    pipeline = make_pipeline(small())
    grid = {"cnnclassifier": [small(family) for family in ("CNN", "ResNet", "DenseNet")]}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="neg_log_loss")
    expected = search.fit(LAST, y).cv_results_["mean_test_score"]
    with fused():
        assert_allclose(search.fit(LAST, y).cv_results_["mean_test_score"], expected, rtol=1e-3)


@every_image_family
def test_after_one_step_prediction_normalises_as_training_would(family):
    X, labels = DIGITS[:128], LABELS[:128]
    model = small(family, max_epochs=1, batch_size=128, learning_rate=0.1).fit(X, labels)
    predicted = model.predict_proba(X)
    by_batch = model.module_.train()(torch.from_numpy(model.encode(X))).softmax(1)
    assert_allclose(predicted, by_batch.detach(), atol=0.01)


def test_the_kept_epoch_has_the_validation_loss_on_record():
    model = small(max_epochs=4, augment="shift", dropout=0.3)
    model.fit(DIGITS[:200], LABELS[:200], X_val=DIGITS[200:300], y_val=LABELS[200:300])
    loss = log_loss(LABELS[200:300], model.predict_proba(DIGITS[200:300]))
    assert loss == pytest.approx(model.history_["valid_loss"].min(), rel=1e-4)


@every_image_family
def test_many_rows_are_predicted_as_the_module_does_even_once_it_is_edited(family, monkeypatch):
    monkeypatch.setattr("sklearn_deepeval.estimators._images._WORTH_FOLDING", 0)
    model = small(family).fit(DIGITS[:100], LABELS[:100])
    before = model.predict_proba(DIGITS[:300])
    norms = [layer for layer in model.module_.modules() if isinstance(layer, nn.BatchNorm2d)]
    with torch.no_grad():
        norms[0].running_mean += 1
        expected = model.module_(torch.from_numpy(model.encode(DIGITS[:300]))).softmax(1)
    assert_allclose(model.predict_proba(DIGITS[:300]), expected, atol=1e-5)
    assert not np.allclose(before, expected, atol=1e-4)
    assert norms[0] in set(model.module_.modules())


@pytest.mark.parametrize(
    ("family", "change"),
    [("CNN", {"dropout": 0.2}), ("CNN", {"augment": "shift"}), ("ResNet", {"augment": "flip"})],
)
def test_a_warm_start_may_switch_on_dropout_or_augmentation(family, change):
    model = small(family, warm_start=True).fit(COLOUR, y)
    before = list(model.module_.parameters())
    model.set_params(learning_rate=1e-9, **change).fit(COLOUR, y)
    torch.testing.assert_close(list(model.module_.parameters()), before)


def test_mirror_images_are_told_apart_unless_flips_are_asked_for():
    X = np.zeros((40, 8, 8))
    X[::2, :, :3] = X[1::2, :, -3:] = 1
    labels = np.arange(40) % 2
    defaults = {"max_epochs": 30, "learning_rate": 0.02}
    assert CNNClassifier((4,), **defaults).fit(X, labels).predict_proba(X[:1])[0, 0] > 0.95
    flipping = CNNClassifier((4,), augment="flip", **defaults).fit(X, labels)
    assert flipping.predict_proba(X[:1])[0, 0] == pytest.approx(0.5, abs=0.2)


@pytest.mark.parametrize(
    ("family", "params", "message"),
    [
        ("ResNet", {"depth": 17}, "depth=17 .* nearest valid depths are 14 and 20"),
        ("ResNet", {"depth": 18, "design": "cifar"}, "14 and 20"),
        ("ResNet", {"design": "imagenet"}, r"\[18, 34, 50, 101, 152\]"),
        ("ResNet", {"depth": 2}, "8 and 14"),
        ("ResNet", {"depth": 51, "block": "bottleneck"}, "47 and 56"),
        ("ResNet", {"stochastic_depth": 0.5, "residual": False}, "residual=False has none"),
        ("ResNet", {"width": 10_000}, "the limit is"),
        ("DenseNet", {"depth": 120, "bottleneck": True}, "118 and 124"),
        ("DenseNet", {"depth": 12}, "10 and 13"),
        ("DenseNet", {"compression": 0}, "compression=0"),
        ("DenseNet", {"dropout": 30}, "dropout=30"),
        ("CNN", {"dropout": 1.0}, "dropout=1.0"),
        ("CNN", {"channels": ()}, "no stage"),
        ("CNN", {"channels": (2, 2), "padding": "valid"}, "stage 2 .* 2×2.* padding='same'"),
        ("CNN", {"augment": "rotate"}, "augment='rotate'"),
    ],
)
def test_an_impossible_network_is_refused(family, params, message):
    with pytest.raises(ValueError, match=message):
        small(family, **params).fit(COLOUR, y)


@pytest.mark.parametrize("fitted_on", [1, 255])
def test_resized_floats_on_the_other_scale_are_refused(fitted_on):
    images = torch.tensor(DIGITS[:40].reshape(-1, 1, 8, 8) / 16)
    resized = nn.functional.interpolate(images, 12, mode="bicubic").numpy()  # It overshoots.
    model = small().fit(fitted_on * resized, LABELS[:40])
    with pytest.raises(ValueError, match="them by 255"):
        model.predict(255 / fitted_on * resized)


@pytest.mark.filterwarnings("error")
def test_flat_rows_whose_pixels_contradict_a_square_get_a_warning():
    def flat_rows(channels, *sides):
        coarse = torch.rand(12, channels, 5, 5, generator=torch.Generator().manual_seed(0))
        return nn.functional.interpolate(coarse, sides, mode="bilinear").movedim(1, -1).flatten(1)

    small().fit(flat_rows(1, 24, 24), y)
    with pytest.warns(UserWarning, match="read as a 24×24 grey image"):
        small().fit(flat_rows(3, 12, 16), y)


@pytest.mark.parametrize("family", ["CNN", "Torch"])
def test_a_dataset_is_read_afresh_in_each_epoch_and_never_whole(family):
    class Noisy(torch.utils.data.Dataset):
        reads = np.zeros(12, int)

        def __len__(self):
            return 12

        def __getitem__(self, row):
            self.reads[row] += 1
            return torch.rand(1, 5, 5) + row % 2, row % 2

    layout = {"input_shape": None} if family == "CNN" else {}
    model = network(family, max_epochs=30, **layout).fit(Noisy(), y)
    assert Noisy.reads.min() >= 30
    assert_array_equal(model.predict(Noisy()), y)


def test_a_network_of_few_rows_predicts_as_it_trained():
    model = network("ResNet", "Regressor").fit([[0, 1], [1, 0]] * 4, [-1, 1] * 4)
    rows = torch.from_numpy(model.encode([[0, 1], [1, 0]] * 4))
    assert_allclose(model.module_(rows).detach(), model.module_.train()(rows).detach(), atol=1e-3)
