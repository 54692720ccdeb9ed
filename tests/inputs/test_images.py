"""Image files and PIL images, as they come."""

import os
import re
import struct
import tracemalloc
import zlib
from collections import OrderedDict

import numpy as np
import pandas as pd
import pytest
import tifffile
import torch
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ExifTags, Image
from sklearn.base import clone
from skorch.callbacks import Freezer
from torch import nn

import sklearn_deepeval as de
from sklearn_deepeval.inputs import LazyImageArray
from sklearn_deepeval.inputs.images import _decoding
from sklearn_deepeval.runtime import RowCache
from tests.estimators.families import network

# Smooth, so that JPEG keeps it, and unlike itself when turned or mirrored.
DOWN, ACROSS = np.mgrid[:24, :32]
COLOUR = np.stack([8 * DOWN, 6 * ACROSS, 200 - 3 * (DOWN + ACROSS)], axis=-1).astype(np.uint8)
GREY = COLOUR[..., 0] // 2 + COLOUR[..., 1] // 2
y = np.arange(12) % 2
ARRAYS = np.random.default_rng(0).integers(0, 256, (12, 10, 8, 3), dtype=np.uint8)


def decode_image(item, size=(24, 32)):
    return LazyImageArray([item], size)[np.arange(1)][0].astype(int)


@pytest.fixture
def paths(tmp_path):
    for i, pixels in enumerate(ARRAYS):
        Image.fromarray(pixels).save(tmp_path / f"{i}.png")
    return [str(tmp_path / f"{i}.png") for i in range(12)]


def create_model(family="CNN", **params):
    return network(family, **params | ({} if family == "Torch" else {"input_shape": None}))


@pytest.mark.parametrize(
    ("name", "mode", "tolerance"),
    [
        ("a.png", "RGB", 0),
        ("a.PNG", "RGBA", 0),
        ("a.png", "P", 26),
        ("a.JPG", "RGB", 4),
        ("a.jpeg", "CMYK", 4),
        ("a.webp", "RGB", 4),
        ("a.tif", "CMYK", 0),
        ("a.bmp", "RGB", 0),
    ],
)
def test_any_format_and_mode_gives_the_same_colours(tmp_path, name, mode, tolerance):
    Image.fromarray(COLOUR).convert(mode).save(tmp_path / name)
    assert np.abs(decode_image(tmp_path / name) - COLOUR).mean() <= tolerance


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("a.png", GREY),
        ("a.png", GREY.astype(np.uint16) * 257),
        ("a.tif", GREY.astype(np.uint16) * 257),
        ("a.tif", GREY.astype(np.float32) / 255),
    ],
    ids=["8 bits", "16-bit PNG", "16-bit TIFF", "floats"],
)
def test_grey_of_any_depth_is_repeated_in_each_colour(tmp_path, name, pixels):
    Image.fromarray(pixels).save(tmp_path / name)
    assert_array_equal(decode_image(tmp_path / name), np.dstack([GREY] * 3))


def test_transparent_parts_are_white_whatever_they_hide():
    assert (decode_image(Image.fromarray(np.dstack([COLOUR, 0 * GREY]))) == 255).all()


def test_a_photo_is_turned_as_its_exif_says(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # to be shown a quarter turn clockwise
    Image.fromarray(np.rot90(COLOUR)).save(tmp_path / "a.jpg", exif=exif)
    for item in tmp_path / "a.jpg", Image.open(tmp_path / "a.jpg"):
        assert np.abs(decode_image(item) - COLOUR).mean() < 4


@pytest.mark.parametrize("family", ["CNN", "ResNet", "DenseNet"])
def test_files_and_pil_images_give_the_model_that_their_pixels_do(paths, family):
    expected = create_model(family).fit(ARRAYS, y).predict_proba(ARRAYS)
    forms = paths, np.array(paths), pd.DataFrame({"path": paths}), [*map(Image.fromarray, ARRAYS)]
    for X in forms:
        assert_allclose(create_model(family).fit(X, y).predict_proba(X), expected, atol=1e-5)
    assert_allclose(create_model(family).fit(paths, y).predict_proba(ARRAYS), expected, atol=1e-5)


@pytest.mark.parametrize("family", ["CNN", "Torch"])
def test_images_of_any_sizes_are_resized(family):
    images = [Image.new("RGB", (5 + 9 * i, 90 - 7 * i), ["red", "blue"][i % 2]) for i in range(12)]
    model = create_model(family, image_size=(6, 4), augment="flip", max_epochs=30).fit(images, y)
    assert model.input_shape_ == (3, 6, 4)
    assert model.predict([Image.new("RGB", (300, 200), "blue")]) == [1]


def test_a_module_of_ones_own_is_augmented():
    X = np.zeros((40, 8, 8))
    X[::2, :, :3] = X[1::2, :, -3:] = 1
    plain, flipping = (
        network("Torch", augment=augment, max_epochs=30).fit(X, np.arange(40) % 2)
        for augment in (None, "flip")
    )
    assert plain.predict_proba(X[:1])[0, 0] > 0.95
    assert flipping.predict_proba(X[:1])[0, 0] == pytest.approx(0.5, abs=0.25)


@pytest.mark.parametrize("damage", ["missing", "empty", "cut short"])
def test_an_unreadable_file_is_named_before_training(paths, damage, monkeypatch):
    if damage == "missing":
        os.remove(paths[7])
    else:
        os.truncate(paths[7], 0 if damage == "empty" else 100)
    monkeypatch.setattr("sklearn_deepeval.fusion.train", None)
    with pytest.raises(ValueError, match=r"cannot be read: \S*7\.png"):
        create_model().fit(paths, y)


def test_a_file_that_changes_is_read_again(paths):
    before = decode_image(paths[0], (10, 8))
    Image.fromarray(ARRAYS[1]).save(paths[0])
    assert_array_equal([before, decode_image(paths[0], (10, 8))], ARRAYS[:2])


def test_many_files_are_never_all_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(_decoding, "_decoded_images", RowCache(2**20))
    for i in range(2000):
        Image.new("L", (2, 2), i % 256).save(tmp_path / f"{i}.png")
    photos = LazyImageArray(sorted(tmp_path.iterdir()), (64, 64))
    tracemalloc.start()
    photos.check_readable()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < np.prod(photos.shape) / 2


def create_files(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def test_a_folder_gives_its_images_and_passes_over_the_rest(tmp_path):
    images = ["ants/1.JPG", "ants/day 2/2.webp", "bées/3.tiff"]
    create_files(
        tmp_path, *images, ".DS_Store", "ants/._1.JPG", "ants/Thumbs.db", "__MACOSX/a/1.jpg"
    )
    create_files(tmp_path, "ants/.ipynb_checkpoints/1.jpg", "notes/readme.txt")
    X, labels = de.load_image_folder(tmp_path)
    assert X.tolist() == [str(tmp_path / name) for name in images]
    assert labels.tolist() == ["ants", "ants", "bées"]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["1.jpg"], "directory of its own"),
        (["train/ants/1.jpg", "val/ants/2.jpg"], r"load_image_folder\(.*train"),
    ],
)
def test_a_folder_of_another_layout_is_refused(tmp_path, names, message):
    create_files(tmp_path, *names)
    with pytest.raises(ValueError, match=message):
        de.load_image_folder(tmp_path)


def test_one_bright_pixel_does_not_change_the_scale_of_its_image(tmp_path):
    pixels = np.full((24, 32), 0.8, np.float32)
    pixels[0, 0] = 1.02
    assert decode_image(Image.fromarray(pixels))[5, 5, 0] == 204
    with pytest.raises(ValueError, match="no known scale"):
        decode_image(Image.fromarray(40 * pixels))


def test_files_meet_arrays_of_another_scale_rightly_or_not_at_all(paths):
    model, normalised = create_model().fit(ARRAYS / 255, y), (ARRAYS / 255 - 0.45) / 0.23
    assert_allclose(model.predict_proba(paths), model.predict_proba(ARRAYS / 255), atol=1e-5)
    for fitted_on, given in (paths, normalised), (normalised, paths):
        with pytest.raises(ValueError, match="normalised"):
            create_model().fit(fitted_on, y).predict(given)


def test_a_dataset_of_images_and_labels_is_judged_as_its_images_are():
    images = torch.tensor(ARRAYS).permute(0, 3, 1, 2)
    pairs = torch.utils.data.TensorDataset(images, torch.tensor(y))
    expected, found = (de.evaluate(create_model(), X, y, cv=2) for X in (images.numpy(), pairs))
    assert_allclose(found.predictions, expected.predictions, atol=1e-5)


def test_a_warm_start_at_another_size_is_refused(paths):
    model = create_model(warm_start=True, image_size=6).fit(paths, y).fit(paths, y)
    with pytest.raises(ValueError, match="Set image_size back"):
        model.set_params(image_size=8).fit(paths, y)


def write_16_bit_png(path, pixels):
    """Pillow cannot write 16-bit colour. Each row has PNG's filter 0."""

    def pack_chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    height, width, channel_count = np.atleast_3d(pixels).shape
    header = struct.pack(">IIBBBBB", width, height, 16, {1: 0, 3: 2}[channel_count], 0, 0, 0)
    data = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels))
    chunks = map(pack_chunk, [b"IHDR" + header, b"IDAT" + data, b"IEND"])
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))


def decode_natively(items):
    return LazyImageArray.from_headers(items, None, 64)[np.arange(len(items))]


@pytest.mark.parametrize("maximum", [255, 1023, 4095, 65535])
@pytest.mark.parametrize("channel_count", [1, 3])
@pytest.mark.parametrize("file_format", ["png", "tif", "big-endian tif", "compressed tif"])
def test_16_bit_file_keeps_every_level(tmp_path, maximum, channel_count, file_format):
    pixels = np.random.default_rng(0).integers(maximum + 1, size=(9, 7, channel_count), dtype="u2")
    path = tmp_path / f"a.{file_format[-3:]}"
    if file_format == "png":
        write_16_bit_png(path, pixels)
    else:
        byte_order = ">" if "big" in file_format else "<"
        compression = "zlib" if "compressed" in file_format else None
        tifffile.imwrite(path, pixels.squeeze(), byteorder=byte_order, compression=compression)
    assert_array_equal(decode_natively([path])[0], np.broadcast_to(pixels, (9, 7, 3)))


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
@pytest.mark.parametrize("factor", [1, 16, 255])
def test_deep_files_and_arrays_give_the_same_predictions(tmp_path, factor, dtype):
    arrays = np.repeat(ARRAYS[..., :1], 3, axis=-1).astype(dtype) * dtype(factor)
    paths = [tmp_path / f"{index}.tif" for index in range(len(arrays))]
    for path, pixels in zip(paths, arrays, strict=True):
        Image.fromarray(pixels[..., 0]).save(path)
    expected = create_model().fit(arrays, y).predict_proba(arrays)
    for fitted_on, given in (arrays, paths), (paths, arrays), (paths, paths):
        assert_allclose(create_model().fit(fitted_on, y).predict_proba(given), expected, atol=1e-4)


def test_8_bit_images_among_16_bit_ones_are_on_the_same_scale():
    decoded = decode_natively([Image.fromarray(GREY), Image.fromarray(GREY.astype("u2") * 257)])
    assert_array_equal(decoded[0], decoded[1])


def test_arrays_of_unequal_size_are_decoded_as_their_files_are(tmp_path):
    arrays = [GREY.astype("u2")[:side] * 9 for side in (20, 24)]
    for index, pixels in enumerate(arrays):
        Image.fromarray(pixels).save(tmp_path / f"{index}.png")
    assert_array_equal(decode_natively(arrays), decode_natively(sorted(tmp_path.iterdir())))


def test_tiff_with_a_fourth_band_is_refused(tmp_path):
    options = {"photometric": "rgb", "extrasamples": ["unspecified"]}
    tifffile.imwrite(tmp_path / "a.tif", np.dstack([COLOUR, GREY]), **options)
    with pytest.raises(ValueError, match=r"a\.tif \(it has 4 bands"):
        decode_image(tmp_path / "a.tif")


@pytest.mark.parametrize("name", ["a.tif", "a.gif", "a.webp"])
def test_multipage_file_is_named_in_a_warning(tmp_path, name):
    first, second = map(Image.fromarray, (GREY, 255 - GREY))
    first.save(tmp_path / name, save_all=True, append_images=[second])
    with pytest.warns(UserWarning, match=rf"{name} \(2 pages\)"):
        decode_image(tmp_path / name)


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.webp"])
def test_rotated_file_has_its_upright_size(tmp_path, name):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(COLOUR)).save(tmp_path / name, exif=exif, lossless=True)
    assert_array_equal(decode_natively([tmp_path / name])[0], COLOUR)


@pytest.mark.filterwarnings("error")
def test_jpeg_over_pillows_pixel_limit_is_decoded_at_reduced_size(tmp_path, monkeypatch):
    Image.new("RGB", (4000, 3200), "red").save(tmp_path / "a.jpg")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10**6)
    assert np.abs(decode_image(tmp_path / "a.jpg") - [255, 0, 0]).max() < 3
    monkeypatch.setattr(_decoding, "_MAX_JPEG_PIXELS", 10**7)
    with pytest.raises(ValueError, match="over the limit of 10,000,000 pixels"):
        decode_image(tmp_path / "a.jpg", (5, 5))


def test_directory_gives_every_decodable_image_and_counts_the_others(tmp_path):
    images = ["a/0.png", "a/1.avif", "a/1.jp2", "a/1.ppm", "b/no extension"]
    create_files(tmp_path, *images, "a/1.heic", "a/2.CR2", "loose.png", "a/labels.csv", "a/README")
    Image.fromarray(GREY).save(tmp_path / images[-1], "PNG")
    with pytest.warns(UserWarning, match=r"Skipped 3 images.*1\.heic"):
        X, _ = de.load_image_folder(tmp_path)
    assert X.tolist() == [str(tmp_path / name) for name in images]


def test_unreadable_directory_is_named(tmp_path, monkeypatch):
    def scan_directory(path, scan=os.scandir):
        if os.path.basename(path) == "c":
            raise PermissionError
        return scan(path)

    create_files(tmp_path, "a/0.png", "b/0.png", "c/0.png")
    monkeypatch.setattr(os, "scandir", scan_directory)
    with pytest.raises(PermissionError, match=re.escape(str(tmp_path / "c"))):
        de.load_image_folder(tmp_path)


def test_each_linked_directory_is_visited_once(tmp_path):
    create_files(tmp_path, "root/a/0.png", "root/b/0.png", "outside/0.png")
    links = {"a/loop": "..", "b/loop": "..", "a/other": "../b", "a/up": "../..", "c": "../outside"}
    for name, target in links.items():
        (tmp_path / "root" / name).symlink_to(target)
    with pytest.warns(UserWarning, match="Skipped 4 images or links"):
        X, labels = de.load_image_folder(tmp_path / "root")
    assert X.tolist() == [str(tmp_path / "root" / label / "0.png") for label in "abc"]
    assert labels.tolist() == ["a", "b", "c"]


@pytest.mark.parametrize("params", [{"augment": "shift"}, {"image_size": 6}], ids=str)
def test_user_module_keeps_its_parameter_names(params):
    def build_module(input_shape, n_outputs):
        body, head = nn.Linear(np.prod(input_shape), 4), nn.Linear(4, n_outputs)
        return nn.Sequential(OrderedDict(flatten=nn.Flatten(), body=body, head=head))

    model = de.TorchClassifier(build_module, skorch_callbacks=[Freezer("body.*")], **params)
    short, long = (clone(model).set_params(max_epochs=n).fit(ARRAYS, y).module_ for n in (1, 3))
    assert torch.equal(short.body.weight, long.body.weight)
    assert not torch.equal(short.head.weight, long.head.weight)


def test_8_bit_files_match_a_16_bit_array_of_the_same_values(tmp_path):
    model = create_model().fit(ARRAYS.astype(np.uint16), np.arange(12) % 2)
    paths = [tmp_path / f"{index}.png" for index in range(12)]
    for path, pixels in zip(paths, ARRAYS, strict=True):
        Image.fromarray(pixels).save(path)
    assert_allclose(model.predict_proba(paths), model.predict_proba(ARRAYS), atol=1e-6)
