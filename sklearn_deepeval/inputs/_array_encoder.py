"""Inputs for a network of which nothing is known: they keep their shape, and are all numbers."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ._arrays import (
    ChannelEncoder,
    reads_dataset,
    standardize_tensor,
    standardize_values,
    take_rows,
)
from ._rows import Encoded, EncodedData, Floats, Indices, LazyData


@dataclass(frozen=True)
class ArrayEncoder(ChannelEncoder):
    """Encoded rows are the rows given, as float32, less `mean` and times `factor`."""

    kind: ClassVar[str] = "array"

    shape: list[int]
    axis: int | None  # of X, along which `mean` and `factor` vary

    @classmethod
    def create_unscaled(cls, X: Any) -> "ArrayEncoder":
        return cls(list(X.shape[1:]), None, mean=np.zeros(1), factor=np.ones(1))

    @classmethod
    def fit(cls, X: Any, rows: Indices, channel_axis: int | str | None) -> "ArrayEncoder":
        axis = _infer_channel_axis(X) if isinstance(channel_axis, str) else channel_axis
        if axis is not None and not 0 < abs(axis) < X.ndim:
            raise ValueError(
                f"channel_axis={axis}, but X has shape {X.shape}. Pass an axis from 1 to "
                f"{X.ndim - 1}, or None."
            )
        axis = None if axis is None else int(axis) % X.ndim
        return replace(cls.create_unscaled(X), axis=axis).fit_scaling(X, rows)

    def encode(self, X: Any) -> EncodedData:
        if list(X.shape[1:]) != self.shape:
            raise ValueError(
                f"Each row of X has shape {X.shape[1:]}, but the network was fitted on rows of "
                f"shape {tuple(self.shape)}. Pass rows of that shape."
            )
        return LazyData(
            X,
            self._encode_rows,
            X.shape,
            is_cacheable=not reads_dataset(X),
            find_drift=partial(self.find_drift, X),
        )

    def get_channel_values(self, X: Any, rows: Indices) -> NDArray[Any]:
        values = take_rows(X, rows)
        return values[..., None] if self.axis is None else np.moveaxis(values, self.axis, -1)

    def _encode_rows(self, X: Any, rows: Indices) -> Encoded:
        return standardize_values(take_rows(X, rows), *self._get_scaling())

    def encode_tensor(self, x: Any, torch: Any) -> Any:
        return standardize_tensor(x, *self._get_scaling(), torch)

    def _get_scaling(self) -> tuple[Floats, Floats]:
        along = [-1 if axis == self.axis else 1 for axis in range(1 + len(self.shape))]
        return self.mean.reshape(along), self.factor.reshape(along)


def _infer_channel_axis(X: Any) -> int | None:
    if X.ndim > 3:
        return 1 if X.shape[1] <= X.shape[-1] else -1
    is_grey_image = X.dtype == np.uint8 or X.shape[1] == X.shape[2]
    return None if is_grey_image else -1
