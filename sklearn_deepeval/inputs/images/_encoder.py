"""Images in any layout, as the batches that a convolutional network reads."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from .._arrays import (
    ChannelEncoder,
    reads_dataset,
    standardize_tensor,
    standardize_values,
    take_rows,
)
from .._rows import BytePixels, Encoded, EncodedData, Indices, LazyData, sample_indices
from ._decoding import FULL_RANGES, LazyImageArray

_USUAL_CHANNELS = (1, 3, 4)
_OVERSHOOT = 1.2
_MIN_BYTE_MAXIMUM = 127  # Pixels from 0 to 255 reach this somewhere.
_INPUT_SHAPE_HINT = "Pass input_shape=(channels, height, width)"


@dataclass(frozen=True)
class ImageEncoder(ChannelEncoder):
    """Encoded rows are (channels, height, width), standardised, with channels last in memory."""

    kind: ClassVar[str] = "images"

    shape: list[int]  # channels, height, width
    channels_last: bool  # in the training rows
    flat_is_known: bool  # whether flat rows would have their channels there too
    unit: int | None  # 255 for bytes, 1 for fractions in [0, 1], None for other pixels
    dtype: str  # of the training pixels

    @classmethod
    def fit(
        cls, X: Any, rows: Indices, input_shape: Sequence[int] | None, channels_last: bool | None
    ) -> "ImageEncoder":
        if isinstance(X, LazyImageArray):
            input_shape, channels_last = None, True
        shape, last = infer_layout(X.shape[1:], input_shape, channels_last)
        if X.ndim == 2 and input_shape is None:
            _check_image_width(take_rows(X, sample_indices(rows, 200)), shape[2])
        flat_is_known = channels_last is not None or not last
        layout = list(shape), last, flat_is_known, _infer_unit(X, rows), X.dtype.name
        return cls(*layout, mean=np.zeros(1), factor=np.ones(1)).fit_scaling(X, rows)

    def replace_scaling(self, mean: Sequence[float], spread: Sequence[float], X: Any) -> Self:
        """With a pretrained network's scaling of pixels from 0 to 1, if these have a known scale.

        The network repeats a grey channel, so that gets the colours' average.
        """
        unit = 255 if X.dtype == np.uint8 else self.unit
        if self.shape[0] not in (1, 3):
            raise ValueError(
                f"The images have {self.shape[0]} channels, and pretrained weights take colour or "
                "grey. Pass three channels or one, or train with pretrained=False."
            )
        if unit is None:
            return self
        centre, scale = (
            np.mean(np.reshape(x, (self.shape[0], -1)), axis=1) for x in (mean, spread)
        )
        return replace(self, unit=unit, mean=unit * centre, factor=1 / (unit * scale))

    def wrap_items(self, items: Any) -> LazyImageArray:
        """Return files or PIL images at the shape and on the scale of the training pixels."""
        dtype = self.dtype if self.dtype in FULL_RANGES else "float32"
        images = LazyImageArray(items, self.shape[1:], self.shape[0], dtype, self.unit)
        if dtype == "uint16" and self.unit == 255:  # Its values fit files of either bit depth.
            images.white = None
        return images

    def encode(self, X: Any) -> EncodedData:
        self._has_channels_last(X.shape[1:])
        self._check_scale(X)
        pixels = BytePixels(partial(self.get_channel_values, X), self.mean, self.factor)
        return LazyData(
            X,
            self._encode_rows,
            (X.shape[0], *self.shape),
            is_cacheable=not reads_dataset(X),
            find_drift=partial(self.find_drift, X),
            byte_pixels=pixels if X.dtype == np.uint8 else None,
        )

    def _check_scale(self, X: Any) -> None:
        if self.unit is None:
            is_small = (self.factor * (_MIN_BYTE_MAXIMUM - np.abs(self.mean)) > 20).all()
            if is_small and _infer_unit(X, np.arange(X.shape[0])) == 255:
                raise ValueError(
                    "These pixels run from 0 to 255, but the network was fitted on far smaller "
                    "values, such as normalised pixels. Scale these in the same way, or fit on "
                    "pixels as they come."
                )
        elif not _is_8_bit_file(X):
            pixels = _sample_pixels(X, np.arange(X.shape[0]))
            unit = _infer_pixel_unit(pixels, least_top=8 if self.unit == 1 else _MIN_BYTE_MAXIMUM)
            if unit not in (None, self.unit):
                raise ValueError(
                    f"These pixels run from 0 to {unit}, but the network was fitted on pixels from "
                    f"0 to {self.unit}. {'Divide' if unit > 1 else 'Multiply'} them by 255."
                )
            if np.mean(pixels < -0.25) > 0.1 and pixels.max() < 10:
                raise ValueError(
                    "These pixels seem to be normalised, as many are negative, but the network was "
                    f"fitted on pixels from 0 to {self.unit}. Pass them on that scale."
                )

    def _encode_rows(self, X: Any, rows: Indices) -> Encoded:
        # Repeated along a line of pixels, so that NumPy's inner loop is not over three values.
        mean, factor = (np.repeat([x], self.shape[2], axis=0) for x in (self.mean, self.factor))
        return standardize_values(self.get_channel_values(X, rows), mean, factor).transpose(
            0, 3, 1, 2
        )

    def encode_tensor(self, x: Any, torch: Any) -> Any:
        pixels = convert_to_pixels(
            x, self.shape, self._has_channels_last(tuple(x.shape[1:])), torch
        )
        return standardize_tensor(pixels, self.mean, self.factor, torch).permute(0, 3, 1, 2)

    def get_channel_values(self, X: Any, rows: Indices) -> NDArray[Any]:
        return convert_to_pixels(
            take_rows(X, rows), self.shape, self._has_channels_last(X.shape[1:])
        )

    def _has_channels_last(self, given: tuple[int, ...]) -> bool:
        readings = _find_layouts(given, self.shape)
        if not readings:
            raise ValueError(
                f"Each row of X has shape {given}, but the network was fitted on images of "
                f"(channels, height, width) = {tuple(self.shape)}. Resize them to match, and pass "
                "a single image as image[None]."
            )
        if len(given) == 1 and self.shape[0] > 1 and not self.flat_is_known:
            raise ValueError(
                "X has flat rows, which are read with channels first, but the network was fitted "
                "on images with channels last. Reshape X, or fit with channels_last=True."
            )
        return self.channels_last if len(readings) == 2 else readings[0]


def convert_to_pixels(block: Any, shape: Sequence[int], channels_last: bool, xp: Any = np) -> Any:
    """(rows, height, width, channels)."""
    if channels_last:
        return block.reshape(-1, *shape[1:], shape[0])
    return xp.moveaxis(block.reshape(-1, *shape), 1, -1)


def _find_layouts(given: tuple[int, ...], shape: Sequence[int]) -> list[bool]:
    """The values of `channels_last` under which a row of the given shape is such an image."""
    channels, height, width = shape
    if given == (math.prod(shape),) or (channels == 1 and given == (height, width)):
        return [False, True]
    layouts = {False: (channels, height, width), True: (height, width, channels)}
    return [last for last, layout in layouts.items() if layout == given]


def infer_layout(
    given: tuple[int, ...], input_shape: Sequence[int] | None, channels_last: bool | None
) -> tuple[tuple[int, ...], bool]:
    """(channels, height, width), and whether the rows have their channels last."""
    if len(given) > 3:
        raise ValueError(
            f"Each row of X has shape {given}, and an image has at most three axes. Reshape X to "
            "(rows, channels, height, width)."
        )
    shapes = (
        _list_candidate_shapes(given)
        if input_shape is None
        else [_complete_shape(input_shape, given)]
    )
    readings = {(shape, last) for shape in shapes for last in _find_layouts(given, shape)}
    if channels_last is not None or len(given) < 3:
        readings = {(shape, last) for shape, last in readings if last == bool(channels_last)}
    if not readings:
        raise ValueError(
            f"input_shape={input_shape!r} with channels_last={channels_last} does not describe "
            f"rows of shape {given}. {_INPUT_SHAPE_HINT}, in that order whatever the layout of X."
        )
    if len(readings) > 1 and given != (1, 1, 1):
        usual = {(shape, last) for shape, last in readings if shape[0] in _USUAL_CHANNELS}
        square = {(shape, last) for shape, last in readings if shape[1] == shape[2] > 1}
        # The two signs disagree on 3×3 patches of many bands.
        readings = usual | square if usual else {r for r in square if r[0][0] < r[0][1]}
        if len(readings) != 1:
            raise ValueError(
                f"Each row of X has shape {given}, which could have its channels first or last. "
                "Pass channels_last=False or channels_last=True."
            )
    shape, last = min(readings)
    is_confirmed = channels_last is not None and (len(given) == 3 or not channels_last)
    if input_shape is not None and not is_confirmed and _ends_in_channels(shape):
        raise ValueError(
            f"input_shape={input_shape!r} looks like (height, width, channels). "
            f"{_INPUT_SHAPE_HINT}, in that order whatever the layout of X. If it is that already, "
            "pass X with four axes and channels_last=False or channels_last=True."
        )
    return shape, last


def _ends_in_channels(shape: tuple[int, ...]) -> bool:
    first, middle, last = shape
    is_likely = last in (1, 3) or (last == 4 and first == middle)
    return is_likely and first > max(_USUAL_CHANNELS) and middle > last


def _list_candidate_shapes(given: tuple[int, ...]) -> list[tuple[int, ...]]:
    if len(given) > 1:
        return [(1, *given)] if len(given) == 2 else [given, (given[2], *given[:2])]
    side = math.isqrt(given[0])
    if side**2 != given[0]:
        raise ValueError(
            f"X has {given[0]} columns, which is not a square image. {_INPUT_SHAPE_HINT}."
        )
    return [(1, side, side)]


def _complete_shape(input_shape: Sequence[int], given: tuple[int, ...]) -> tuple[int, ...]:
    """The shape with its -1 worked out."""
    known = abs(math.prod(input_shape))
    return tuple(math.prod(given) // known if n == -1 else int(n) for n in input_shape)


def _is_8_bit_file(X: Any) -> bool:
    """Whether the scale of X is known without decoding it."""
    return isinstance(X, LazyImageArray) and X.dtype == np.uint8


def _infer_unit(X: Any, rows: Indices) -> int | None:
    if _is_8_bit_file(X):
        return 255
    return _infer_pixel_unit(_sample_pixels(X, rows), _MIN_BYTE_MAXIMUM)


def _sample_pixels(X: Any, rows: Indices) -> NDArray[Any]:
    return take_rows(X, sample_indices(rows, math.ceil(2**16 / math.prod(X.shape[1:]))))


def _infer_pixel_unit(pixels: NDArray[Any], least_top: float) -> int | None:
    """Which of the two usual scales the pixels are plainly on. Resizing can overshoot either."""
    low, high = float(pixels.min()), float(pixels.max())
    if low < -(_OVERSHOOT - 1) * high:
        return None
    if 0.5 < high <= _OVERSHOOT and pixels.dtype.kind == "f" and (pixels != pixels.round()).any():
        return 1
    return 255 if least_top < high <= 255 * _OVERSHOOT else None


def _check_image_width(flat: NDArray[Any], width: int) -> None:
    """A pixel is much like the one below it, so that distance in a flat row shows as a dip."""
    flat, count = flat.astype(np.float32), flat.shape[1]

    def compute_roughness(distance: int) -> float:
        differences: Any = flat[:, distance:] - flat[:, :-distance]  # Inference takes mypy 30 s.
        return float((differences**2).mean())

    if width < 8 or len(flat) < 5:
        return
    below = compute_roughness(width)
    for other in (x for x in range(width // 2, count // 3 + 1) if count % x == 0):
        if compute_roughness(other) < min(
            0.6 * below, 0.9 * compute_roughness(other - 1), 0.9 * compute_roughness(other + 1)
        ):
            warnings.warn(
                f"X has {count} columns, which are read as a {width}×{width} grey image. But "
                f"values {other} apart are far more alike than values {width} apart, so the images "
                f"seem to have another shape. {_INPUT_SHAPE_HINT}, and channels_last.",
                stacklevel=1,
            )
            return
