"""Sequences as the batches that a recurrent network reads."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from .._arrays import ChannelEncoder, standardize_tensor, standardize_values
from .._rows import Encoded, EncodedData, Indices, LazyData, sample_indices
from .._scaling import Compression, fit_scaling
from ._sequences import Sequences

_MAX_PADDING_RATIO = 4  # the longest sequence over the mean
_MAX_SCALE_RATIO = 3  # interquartile ranges
_SAMPLE_VALUES = 2**18


@dataclass(frozen=True)
class SequenceEncoder(ChannelEncoder):
    """Encoded rows are (steps, channels), scaled robustly, and padded with NaN."""

    kind: ClassVar[str] = "sequences"

    mean_length: float
    names: list[str] | None
    is_table: bool  # whether the training rows had one channel and one length
    channels_last: bool = True  # in X as it is given
    clip: float = 10.0  # where the compression of tails starts
    softness: float = 2.0

    @classmethod
    def fit(cls, X: Sequences, rows: Indices) -> "SequenceEncoder":
        layout = float(X.lengths[rows].mean()), X.names, X.shape[2] == 1 and not np.ptp(X.lengths)
        return cls(*layout, mean=np.zeros(1), factor=np.ones(1)).fit_scaling(X, rows)

    def fit_scaling(self, X: Sequences, rows: Indices) -> Self:
        """Use the median, and the standard deviation unless outliers have inflated it."""
        standard = super().fit_scaling(X, rows)
        row_count = math.ceil(_SAMPLE_VALUES / (self.mean_length * X.shape[2]))
        steps = X.get_steps(sample_indices(rows, row_count))
        robust = fit_scaling(steps, np.arange(len(steps)), "channel {}".format)
        is_varying = robust["factor"] > 0
        mean = np.where(is_varying, robust["medians"], standard.mean)
        factor = np.maximum(standard.factor, robust["factor"] / _MAX_SCALE_RATIO)
        return replace(standard, mean=mean, factor=factor)

    def get_channel_values(self, X: Sequences, rows: Indices) -> NDArray[Any]:
        return X.get_steps(rows)

    def encode(self, X: Sequences) -> EncodedData:
        if X.shape[2] != len(self.mean):
            raise ValueError(
                f"X has {X.shape[2]} channels a step, but the network was fitted on "
                f"{len(self.mean)}. Pass (rows, steps, channels), and a single sequence in a list."
            )
        if X.names and self.names and X.names != self.names:
            raise ValueError(
                "The feature names should match those that were passed during fit. The sequences "
                f"have columns {X.names}. Pass {self.names}, in that order."
            )
        return LazyData(
            X,
            self._encode_rows,
            X.shape,
            is_cacheable=X.shape[1] <= _MAX_PADDING_RATIO * float(X.lengths.mean()),
            find_drift=partial(self.find_drift, X),
        )

    def _encode_rows(self, X: Sequences, rows: Indices) -> Encoded:
        scaled = standardize_values(X.get_padded(rows), self.mean, self.factor)
        is_far = np.abs(scaled) > self.clip  # Padding is not.
        scaled[is_far] = Compression(self.clip, self.softness).apply(scaled[is_far])
        return scaled

    def encode_tensor(self, x: Any, torch: Any) -> Any:
        x = x[..., None] if x.ndim == 2 else x if self.channels_last else x.mT
        scaled = standardize_tensor(x, self.mean, self.factor, torch)
        compressed = Compression(self.clip, self.softness).apply_to_tensor(scaled, torch)
        return torch.where(scaled.isnan(), scaled, compressed)
