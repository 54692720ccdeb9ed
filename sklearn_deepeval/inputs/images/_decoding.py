"""The one decoder for image files, PIL images and arrays of unequal size. It keeps bit depth."""

import os
import re
import warnings
from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, Self

import joblib
import numpy as np
from numpy.typing import DTypeLike, NDArray
from PIL import ExifTags, Image, ImageOps
from PIL.JpegImagePlugin import JpegImageFile

from ...runtime import RowCache, SharedContext
from .._arrays import LazyRows, get_item_input, is_dataset
from .._rows import Indices, sample_indices

FULL_RANGES = {"uint8": 255, "uint16": 65535}
_MAX_JPEG_PIXELS = 500_000_000
_MIN_DRAFT_SIDE = 384  # With fewer pixels, a file would differ from its PIL image.
_CHECK_BATCH_SIZE, _MAX_LISTED, _HEADER_SAMPLE_SIZE = 256, 10, 50  # files
# Pillow identifies these, but cannot decode them by itself.
_STUB_FORMATS = {"BUFR", "EPS", "GRIB", "HDF5", "MPEG", "WMF"}
_DEEP_COLOR_MODE = re.compile(r"(RGB[AX]?;16)([BLN])")

_decoded_images = RowCache(2**29)


class LazyImageArray(LazyRows):
    """Images of shape (rows, height, width, channels), each resized as a whole.

    Integer pixels are rescaled so that their full range ends at `white`, unless that is None.
    """

    def __init__(
        self,
        items: Any,
        size: Sequence[int],
        channels: int = 3,
        dtype: DTypeLike = np.uint8,
        white: int | None = None,
    ) -> None:
        self.items, self.dtype = items, np.dtype(dtype)
        self.white = FULL_RANGES.get(self.dtype.name, white)
        self.shape = len(items), *size, 1 if channels == 1 else 3

    @classmethod
    def from_headers(cls, items: Any, size: Sequence[int] | None, max_side: int) -> Self:
        """Take the greatest bit depth in a sample of `items`.

        Without `size`, take theirs if they agree and fit `max_side`, and otherwise that square.
        """
        sizes, dtypes = set(), set()
        for row in sample_indices(np.arange(len(items)), _HEADER_SAMPLE_SIZE).tolist():
            with suppress(Exception):  # Decoding reports it.
                own_size, dtype = _read_header(get_item_input(items, row))
                sizes.add(own_size)
                dtypes.add(dtype)
        if size is None:
            size = sizes.pop() if len(sizes) == 1 else (max_side, max_side)
            size = size if max(size) <= max_side else (max_side, max_side)
        return cls(items, size, dtype="uint16" if len(dtypes) > 1 else min(dtypes, default="uint8"))

    def get_cache_key(self, row: int) -> Hashable | None:
        """Return a key that changes with the row's file, or None if the row is no existing file."""
        path = self.items[row] if isinstance(self.items, list) else None
        if isinstance(path, str | os.PathLike):
            with suppress(OSError):
                status = os.stat(path)
                version = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
                return os.path.abspath(path), version, self.shape[1:], self.dtype, self.white
        return None

    def __getitem__(self, rows: Indices) -> NDArray[Any]:
        keys = [self.get_cache_key(row) for row in rows]
        images = _decoded_images.rows(keys, lambda missing: self._decode_rows(rows[missing]))
        return np.array(images, self.dtype).reshape(len(rows), *self.shape[1:])

    def check_readable(self) -> None:
        """Decode every image, so that an unreadable one is named before training."""
        for start in range(0, len(self), _CHECK_BATCH_SIZE):
            self[np.arange(start, min(start + _CHECK_BATCH_SIZE, len(self)))]

    def _decode_rows(self, rows: Indices) -> list[NDArray[Any]]:
        def try_decoding(item: Any) -> Any:
            try:
                return self._decode_image(item)
            except Exception as error:  # Pillow's decoders raise many types.
                return error

        items = [get_item_input(self.items, row) for row in rows.tolist()]
        # A PIL image loads itself when first read, which two threads must not trigger at once.
        unique = {id(item): item for item in items}
        with ThreadPoolExecutor(min(len(unique), joblib.cpu_count())) as pool:
            results = dict(zip(unique, pool.map(try_decoding, unique.values()), strict=True))
        failures, multipage = [], []
        for row, item in zip(rows, items, strict=True):
            name = os.fspath(item) if isinstance(item, str | os.PathLike) else f"row {row}"
            if isinstance(result := results[id(item)], Exception):
                failures.append(f"{name} ({result})")
            elif result[1] > 1:
                multipage.append(f"{name} ({result[1]} pages)")
        if failures:
            raise ValueError(
                f"X has images that cannot be read: {'; '.join(failures[:_MAX_LISTED])}. Check the "
                "paths, and replace or remove those files."
            )
        if multipage:
            warnings.warn(
                f"Only the first page is read of {'; '.join(multipage[:_MAX_LISTED])}. To use "
                "every page, load them as the channels of one array.",
                stacklevel=1,
            )
        return [results[id(item)][0] for item in items]

    def _decode_image(self, item: Any) -> tuple[NDArray[Any], int]:
        """Return the pixels of `item` at this array's shape and dtype, and its page count."""
        pixels, white, page_count = _read_pixels(
            item, max(2 * max(self.shape[1:]), _MIN_DRAFT_SIDE)
        )
        pixels = _resize_pixels(pixels, white, self.shape[1:])
        if white is None and self.dtype.kind == "u":
            if not -0.2 <= pixels.min() <= pixels.max() <= 1.2:
                raise ValueError(
                    f"its values run from {pixels.min():g} to {pixels.max():g}, on no known scale "
                    f"beside {self.dtype} images; load such images into one array instead"
                )
            white = 1
        if white and self.white and white != self.white:
            pixels = pixels * np.float32(self.white / white)
        if self.dtype.kind == "u" and pixels.dtype.kind == "f":
            pixels = np.rint(pixels).clip(0, self.white)
        return pixels.astype(self.dtype, copy=False), page_count


def get_image_extensions() -> dict[str, str]:
    """Return the format of each file extension that can be decoded, plugins included."""
    extensions = Image.registered_extensions()
    decodable = Image.OPEN.keys() - _STUB_FORMATS
    return {extension: name for extension, name in extensions.items() if name in decodable}


def get_image_items(X: Any) -> Any:
    """Return the paths or PIL images in X, or its integer arrays of unequal shape; else None."""
    if is_dataset(X):
        return X if isinstance(get_item_input(X, 0), Image.Image | str | os.PathLike) else None
    if isinstance(X, str | os.PathLike | Image.Image):
        raise ValueError(
            f"X is the single {type(X).__name__} {X!s:.80}. Pass a list of images or paths, such "
            "as load_image_folder gives for a directory."
        )
    shape: Any = getattr(X, "shape", (len(X),) if isinstance(X, list | tuple) else ())
    if not (len(shape) == 1 or shape[1:] == (1,)) or not shape[0] or hasattr(X, "nnz"):
        return None
    items = list(X if len(shape) == 1 else np.asarray(X)[:, 0])
    first = items[0]
    if isinstance(first, np.ndarray) and first.dtype.name in FULL_RANGES and first.ndim > 1:
        return items if len({np.shape(item) for item in items}) > 1 else None
    is_path = isinstance(first, str) and (
        Path(first).suffix.lower() in get_image_extensions() or os.path.isfile(first)
    )
    return items if is_path or isinstance(first, Image.Image | os.PathLike) else None


@contextmanager
def _lift_pixel_limit() -> Iterator[None]:
    limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
    try:
        yield
    finally:
        Image.MAX_IMAGE_PIXELS = limit


_no_pixel_limit = SharedContext(_lift_pixel_limit)


def _open_image(item: Any) -> Any:
    if isinstance(item, Image.Image):
        return nullcontext(item)
    try:  # Pillow's limit would refuse a large JPEG, of which `draft` decodes only a fraction.
        with _no_pixel_limit:
            image = JpegImageFile(os.fspath(item))
    except SyntaxError:
        return Image.open(os.fspath(item))
    if image.width * image.height > _MAX_JPEG_PIXELS:
        image.close()
        raise ValueError(f"its size is {image.size}, over the limit of {_MAX_JPEG_PIXELS:,} pixels")
    return image


def _read_header(item: Any) -> tuple[tuple[int, ...], str]:
    """Return the upright (height, width) of `item`, and the name of a dtype that holds it."""
    if isinstance(item, np.ndarray):
        return item.shape[:2], item.dtype.name if item.dtype.name in FULL_RANGES else "float32"
    with _open_image(item) as image:
        is_deep = image.mode.startswith("I;16") or (image is not item and _has_deep_color(image))
        dtype = "uint16" if is_deep else "float32" if image.mode in ("I", "F") else "uint8"
        # A TIFF's `size` is upright already.
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        return image.size[:: 1 if orientation > 4 and image.format != "TIFF" else -1], dtype


def _has_deep_color(image: Any) -> bool:
    return any(_DEEP_COLOR_MODE.search(str(tile.args)) for tile in image.tile)


def _read_pixels(item: Any, min_side: int) -> tuple[NDArray[Any], int | None, int]:
    """Return upright pixels, their value for white if their type has one, and the page count.

    The pixels are (height, width) or have 1 to 4 channels last. Of 2 or 4, the last is alpha.
    """
    if isinstance(item, np.ndarray):
        if item.ndim > 2 and item.shape[2] > 4:
            raise ValueError(f"its shape is {item.shape}, with more than 4 channels last")
        return item, FULL_RANGES.get(item.dtype.name), 1
    with _open_image(item) as opened:
        tags = getattr(opened, "tag_v2", {})
        band_count = tags.get(ExifTags.Base.SamplesPerPixel, 1)
        if band_count > len(set(opened.getbands()) - {"X"}):
            raise ValueError(
                f"it has {band_count} bands, and files are read as grey or colour; load such "
                "images into one array instead"
            )
        is_file = opened is not item
        page_count = getattr(opened, "n_frames", 1) if is_file else 1
        has_deep_color = is_file and _has_deep_color(opened)
        if is_file:  # A large JPEG decodes far faster at a fraction of its size.
            opened.draft(None, (min_side, min_side))
        image: Any = ImageOps.exif_transpose(opened)
    if has_deep_color:
        return np.asarray(image).astype(np.uint16) << 8 | _read_low_bytes(item), 65535, page_count
    if not image.mode.startswith(("I", "F")):
        mode = "RGBA" if image.has_transparency_data else "L" if image.mode == "L" else "RGB"
        return np.asarray(image if image.mode == mode else image.convert(mode)), 255, page_count
    pixels = np.asarray(image, np.float32)
    is_16_bit = image.mode.startswith("I;16") or (image.mode == "I" and 255 < pixels.max() < 2**16)
    return pixels, 65535 if is_16_bit else None, page_count


def _read_low_bytes(path: Any) -> NDArray[np.uint8]:
    """Pillow keeps the high byte of 16-bit colour, and so in the other byte order the low one."""

    def swap_byte_order(argument: Any) -> Any:
        if isinstance(argument, tuple):
            return swap_byte_order(argument[0]), *argument[1:]
        return _DEEP_COLOR_MODE.sub(lambda x: x[1] + ("L" if x[2] == "B" else "B"), argument)

    with Image.open(os.fspath(path)) as image:
        image.tile = [tile._replace(args=swap_byte_order(tile.args)) for tile in image.tile]
        return np.asarray(ImageOps.exif_transpose(image))


def _resize_pixels(pixels: NDArray[Any], white: int | None, shape: Sequence[int]) -> NDArray[Any]:
    """Return `shape`, which is (height, width, channels), with transparent parts white."""
    size, pixels = (shape[1], shape[0]), np.atleast_3d(pixels)
    if pixels.shape[2] in (2, 4):
        opacity = pixels[..., -1:] / np.float32(white or 1)
        blended = pixels[..., :-1] * opacity + (white or 1) * (1 - opacity)
        pixels = np.rint(blended).astype(np.uint8) if pixels.dtype == np.uint8 else blended
    if pixels.dtype == np.uint8:
        image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
        image = image.convert("L") if shape[2] == 1 else image
        resized = np.atleast_3d(np.asarray(image.resize(size, Image.Resampling.BICUBIC)))
    else:  # Pillow resizes deeper pixels one channel at a time.
        if pixels.shape[2] > shape[2]:
            pixels = pixels @ np.float32([[0.299], [0.587], [0.114]])  # as Pillow's mode "L"
        planes = map(Image.fromarray, np.moveaxis(pixels, 2, 0).astype(np.float32))
        resized = np.dstack([plane.resize(size, Image.Resampling.BICUBIC) for plane in planes])
    return np.broadcast_to(resized, shape)
