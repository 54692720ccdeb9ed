"""Telling whether rows are pictures, and showing them as such."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arrays import convert_to_array, take_rows
from .._rows import Indices, sample_indices
from ._decoding import LazyImageArray, get_image_items
from ._encoder import convert_to_pixels, infer_layout

_PREVIEW_SIDE = 160  # pixels


def create_previews(
    X: Any,
    rows: Indices,
    *,
    is_known: bool = False,
    input_shape: Sequence[int] | None = None,
    channels_last: bool | None = None,
) -> NDArray[Any] | None:
    """Some rows as (rows, height, width, 3), from 0 to 1; None if X does not hold pictures."""
    if (items := get_image_items(X)) is not None:
        pixels = LazyImageArray.from_headers(items, None, _PREVIEW_SIDE)[rows]
        return pixels / 255 if pixels.dtype == np.uint8 else _stretch_contrast(pixels)
    try:
        X = convert_to_array(X)
        shape, is_last = infer_layout(X.shape[1:], input_shape, channels_last)
    except (ValueError, TypeError):
        return None
    if not is_known and X.ndim == 3 and X.dtype != np.uint8 and shape[1] != shape[2]:
        return None  # They are more likely sequences.
    if not is_known and X.ndim == 2:
        sample = take_rows(X, sample_indices(np.arange(X.shape[0]), 2000))
        if not _has_pixel_columns(sample):
            return None
    pixels = convert_to_pixels(take_rows(X, rows), shape, is_last).astype(float)
    pixels = pixels[..., :3] if shape[0] >= 3 else pixels[..., :1].repeat(3, axis=-1)
    return _stretch_contrast(pixels)


def _stretch_contrast(pixels: NDArray[Any]) -> NDArray[Any]:
    low, high = (np.nanmin(pixels), np.nanmax(pixels)) if len(pixels) else (0, 1)
    return (pixels - low) / (high - low or 1)


def _has_pixel_columns(sample: NDArray[Any]) -> bool:
    """Many columns of a few shades each, most of which resemble the next."""
    level_counts = [len(np.unique(column)) for column in sample.T[:4096]]
    if len(level_counts) < 64 or not 2 < np.median(level_counts) <= min(256, len(sample) / 4):
        return False
    sample = sample[:, :4096] - sample[:, :4096].mean(axis=0)
    sample /= np.linalg.norm(sample, axis=0) + 1e-30
    return bool(np.mean((sample[:, 1:] * sample[:, :-1]).sum(axis=0)) > 0.2)
