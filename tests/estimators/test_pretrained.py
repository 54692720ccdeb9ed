"""ImageNet's designs, and fits that start from pretrained weights."""

import pickle
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from huggingface_hub import hf_hub_download
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from safetensors.torch import load_file
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from torch.nn import functional as F

import sklearn_deepeval as de
from sklearn_deepeval.estimators.pretrained import _weights
from sklearn_deepeval.nn import outline

PHOTOS = Path(__file__).parents[3] / "shared" / "data" / "photos" / "ants_and_bees.zip"
DIGITS, LABELS = load_digits(n_class=3, return_X_y=True)
IMAGES = (15 * DIGITS).astype(np.uint8).reshape(-1, 8, 8)
X, y, X_test, y_test = IMAGES[:90], LABELS[:90], IMAGES[90:150], LABELS[90:150]


def resnet(**params):
    return de.ResNetClassifier(**{"depth": 18, "pretrained": True, "image_size": 32} | params)


def file_of(name="resnet18.a1_in1k"):
    return hf_hub_download(f"timm/{name}", "model.safetensors")


@pytest.fixture
def computed(monkeypatch):
    """The number of images in each batch that passes through a network's first convolution."""
    counts, forward = [], torch.nn.Conv2d.forward

    def spy(layer, x):
        counts.extend([len(x)] * (layer.kernel_size == (7, 7)))
        return forward(layer, x)

    monkeypatch.setattr(torch.nn.Conv2d, "forward", spy)
    return counts


@pytest.mark.parametrize(
    ("model", "count"),  # as torchvision publishes them
    [
        (de.ResNetClassifier(18), 11_689_512),
        (de.ResNetClassifier(34), 21_797_672),
        (de.ResNetClassifier(50, design="imagenet"), 25_557_032),
        (de.ResNetClassifier(101), 44_549_160),
        (de.ResNetClassifier(152, design="imagenet"), 60_192_808),
        (de.DenseNetClassifier(121), 7_978_856),
        (de.DenseNetClassifier(169), 14_149_480),
        (de.DenseNetClassifier(201), 20_013_928),
    ],
    ids=str,
)
def test_parameter_counts_are_the_published_ones(model, count):
    layout = {"input_shape": [3, 224, 224], "n_outputs": 1000, "largest_map": 56}
    module = outline(type(model)._architecture, layout | model._layers())
    assert sum(weight.numel() for weight in module.parameters()) == count


def test_a_depth_that_cifars_design_has_keeps_it():
    assert de.ResNetClassifier(50, max_epochs=1).fit(X[:8], y[:8]).n_parameters_ < 1e6


def test_features_equal_those_of_resnet_18_in_plain_torch():
    w = load_file(file_of())

    def layer(x, conv, norm, stride):
        kernel = w[f"{conv}.weight"]
        parts = (w[f"{norm}.{part}"] for part in ("running_mean", "running_var", "weight", "bias"))
        return F.batch_norm(F.conv2d(x, kernel, None, stride, kernel.shape[-1] // 2), *parts)

    pixels = np.random.default_rng(0).integers(0, 256, (9, 40, 56, 3), dtype=np.uint8)
    scaled = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    x = torch.tensor(scaled, dtype=torch.float32).permute(0, 3, 1, 2)
    x = F.max_pool2d(layer(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for at in (f"layer{stage}.{block}." for stage in (1, 2, 3, 4) for block in (0, 1)):
        stride = 2 if f"{at}downsample.0.weight" in w else 1
        shortcut = layer(x, f"{at}downsample.0", f"{at}downsample.1", 2) if stride == 2 else x
        x = layer(x, f"{at}conv1", f"{at}bn1", stride).relu()
        x = (layer(x, f"{at}conv2", f"{at}bn2", 1) + shortcut).relu()
    embedder = de.ImageEmbedder(image_size=(40, 56))
    for images in pixels, pixels / 255, [*map(Image.fromarray, pixels)]:
        assert_allclose(embedder.fit_transform(images), x.mean((2, 3)), atol=1e-3)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    if not PHOTOS.exists():
        pytest.skip("The photos of ants and bees are not here.")
    folder = tmp_path_factory.mktemp("photos")
    with zipfile.ZipFile(PHOTOS) as archive:
        archive.extractall(folder)
    return de.load_image_folder(next(folder.rglob("val")))


@pytest.mark.parametrize("name", ["resnet18.a1_in1k", "resnet50.a1_in1k", "densenet121.ra_in1k"])
def test_with_imagenets_own_head_the_weights_call_ants_ants_and_bees_bees(photos, name):
    paths, labels = photos[0][::10], photos[1][::10]
    features = de.ImageEmbedder(f"timm/{name}").fit_transform(paths)
    w, head = load_file(file_of(name)), "fc" if "resnet" in name else "classifier"
    named = F.linear(torch.tensor(features), w[f"{head}.weight"], w[f"{head}.bias"]).argmax(1)
    assert np.mean(named.numpy() == np.where(labels == "ants", 310, 309)) > 0.6  # of 1,000 classes


def test_only_the_head_learns_and_it_does_as_well_as_logistic_regression():
    model = resnet().fit(X, y)
    peer = make_pipeline(de.ImageEmbedder(image_size=32), LogisticRegression()).fit(X, y)
    assert model.n_parameters_ == 3 * 513
    assert model.score(X_test, y_test) >= peer.score(X_test, y_test) - 0.04 > 0.8
    logits = model.module_(torch.from_numpy(model.encode(X_test)))
    assert_allclose(logits.detach().softmax(1), model.predict_proba(X_test), atol=1e-4)


def test_a_head_learns_a_rare_class_and_a_quantity():
    rare = (LABELS[:240] == 0) & (np.arange(240) < 60)
    rows = (LABELS[:240] != 0) | rare
    model = resnet().fit(IMAGES[:240][rows], rare[rows])
    assert np.mean(model.predict(IMAGES[240:300]) == (LABELS[240:300] == 0)) > 0.9
    regressor = de.ResNetRegressor(18, pretrained=True, image_size=32).fit(X, 1000.0 * y)
    assert regressor.score(X_test, 1000.0 * y_test) > 0.5


def test_a_search_computes_each_image_once_and_equals_separate_fits(computed, stacks):
    images, grid = X ^ 1, {"dropout": [0, 0.5]}
    search = GridSearchCV(resnet(max_epochs=5), grid, cv=3, scoring="neg_log_loss")
    with de.fused():
        scores = search.fit(images, y).cv_results_["mean_test_score"]
    assert sum(computed) == len(images)
    assert max(stacks) > 1
    assert_allclose(scores, clone(search).fit(images, y).cv_results_["mean_test_score"], atol=1e-4)
    assert scores[0] != scores[1]


def test_a_changed_file_or_weight_is_not_answered_from_the_cache(tmp_path):
    model, path = resnet().fit(X, y), tmp_path / "digit.png"
    for digit in 0, 1:
        Image.fromarray(X[digit]).save(path)
        assert model.predict([path]) == [digit]
    before = model.predict_proba(X)
    next(model.module_.parameters()).neg_()
    assert not np.allclose(model.predict_proba(X), before)
    assert_allclose(resnet().fit(X, y).predict_proba(X), before, atol=1e-5)


@pytest.fixture
def offline(monkeypatch):
    def refuse(*arguments, **options):
        raise ConnectionError

    def go_offline():
        _weights._download.cache_clear()
        monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)

    return go_offline


def test_what_is_saved_loads_and_trains_on_without_the_hub(offline):
    model, embedder = resnet().fit(X, y), de.ImageEmbedder(image_size=32).fit(X)
    saved = pickle.dumps((model, embedder))
    offline()
    loaded, loaded_embedder = pickle.loads(saved)
    assert_array_equal(loaded.predict_proba(X_test), model.predict_proba(X_test))
    assert_array_equal(loaded_embedder.transform(X_test), embedder.transform(X_test))
    assert loaded.partial_fit(X, y).score(X_test, y_test) > 0.8
    with pytest.raises(OSError, match="To work offline"):
        resnet().fit(X, y)


def test_weights_come_from_a_name_a_file_or_a_folder(tmp_path):
    torch.save(load_file(file_of()), tmp_path / "weights.pth")
    expected = resnet().fit(X, y).predict_proba(X)
    for source in "timm/resnet18.a1_in1k", Path(file_of()).parent, str(tmp_path / "weights.pth"):
        assert_allclose(resnet(pretrained=source).fit(X, y).predict_proba(X), expected, atol=1e-5)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(ImportError, match=r"sklearn-deepeval\[pretrained\]"):
        resnet(pretrained="someone/else").fit(X, y)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"depth": 20}, "Pass a depth of"),
        ({"design": "cifar"}, "design='imagenet'"),
        ({"width": 16}, "has width=64"),
        ({"pretrained": False, "fine_tune": True}, "needs weights"),
        ({"depth": 34, "pretrained": "timm/resnet18.a1_in1k"}, "holds a resnet18"),
        ({"pretrained": __file__}, "not a file of weights"),
    ],
)
def test_weights_that_cannot_be_used_are_refused(params, message):
    with pytest.raises(ValueError, match=message):
        resnet(**params).fit(X, y)


def test_fine_tuning_trains_every_layer_and_keeps_its_start_if_that_was_better():
    tuned = resnet(fine_tune=True, max_epochs=1, early_stopping=False).fit(X, y)
    assert tuned.n_parameters_ == 11_689_512 - 997 * 513
    assert not torch.equal(next(tuned.module_.parameters()), load_file(file_of())["conv1.weight"])
    wrecked = resnet(fine_tune=True, max_epochs=1, learning_rate=5.0)
    wrecked.fit(X, y, X_val=X_test, y_val=y_test)
    assert wrecked.best_epoch_ == 0
    expected = resnet().fit(X, y).predict_proba(X_test)
    assert_allclose(wrecked.predict_proba(X_test), expected, atol=1e-3)


def test_an_augmented_head_leaves_the_body_as_it_was():
    model = resnet(augment="shift", max_epochs=1).fit(X, y)
    assert torch.equal(next(model.module_.parameters()), load_file(file_of())["conv1.weight"])
    assert model.n_parameters_ == 3 * 513
    assert model.score(X_test, y_test) > 0.8


def test_the_embedder_serves_any_estimator():
    pipeline = make_pipeline(de.ImageEmbedder(image_size=32), LogisticRegression())
    assert cross_val_score(pipeline, X, y, cv=3).mean() > 0.85
    assert pipeline[0].set_output(transform="pandas").fit_transform(X).shape == (90, 512)
