"""Layers that draw from a private generator, so that no fit disturbs another."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

_LEVELS = 2**16
INPUT_LAYERS = "_deepeval_input_layers"  # the attribute that `prepend_layers` sets

Draw = Callable[[Sequence[int], torch.device], Tensor]
_draw_on_gpu: ContextVar[Draw] = ContextVar(
    "draw_on_gpu", default=lambda shape, device: torch.rand(shape, device=device)
)


@contextmanager
def use_random_source(draw: Draw) -> Iterator[None]:
    """Within the block, random layers on a CUDA device get their uniform values from `draw`."""
    token = _draw_on_gpu.set(draw)
    try:
        yield
    finally:
        _draw_on_gpu.reset(token)


class RandomLayer(nn.Module):
    """A layer with a stream of its own, which `seed_layers` sets."""

    seed: tuple[int, ...] = (0,)
    batch_rows = 0
    _stream: np.random.SFC64 | None = None

    @property
    def stream(self) -> np.random.SFC64:
        if self._stream is None:
            self._stream = np.random.SFC64(self.seed)
        return self._stream

    def share_stream(self, other: "RandomLayer") -> None:
        """Keep in step with a layer of the same seed that draws for both."""
        self._stream = other.stream

    def bits(self, shape: Sequence[int]) -> NDArray[np.int16]:
        """Uniform 16-bit integers. The first axis is the batch's."""
        # A short batch uses up as much of the stream as a padded one, so both draw the same.
        size = math.prod(shape)
        raw = self.stream.random_raw(-(-max(size, size // shape[0] * self.batch_rows) // 4))
        return np.ndarray(shape, np.int16, raw)

    def uniform(self, shape: Sequence[int], device: torch.device) -> Tensor:
        """Float32 values in [0, 1). The first axis is the batch's."""
        if device.type == "cuda":
            return _draw_on_gpu.get()(shape, device)
        values = np.multiply(self.bits(shape).view(np.uint16), 1 / _LEVELS, dtype=np.float32)
        return torch.from_numpy(values).to(device)


def seed_layers(module: nn.Module, seed: int, batch_rows: int = 0) -> None:
    """Restart the stream of each random layer, from the seed and the layer's position."""
    for position, layer in enumerate(_random_layers(module)):
        layer.seed, layer.batch_rows, layer._stream = (seed, position), batch_rows, None


def stream_states(module: nn.Module) -> list[str]:
    """Where each random layer's stream stands, as text that any file can hold."""
    states = (layer.stream.state for layer in _random_layers(module))
    return [json.dumps(state, default=np.ndarray.tolist) for state in states]


def restore_streams(module: nn.Module, states: list[str]) -> None:
    for layer, state in zip(_random_layers(module), states, strict=True):
        layer.stream.state = json.loads(state)


def _random_layers(module: nn.Module) -> list[RandomLayer]:
    layers = [*vars(module).get(INPUT_LAYERS, ()), *module.modules()]
    return [layer for layer in layers if isinstance(layer, RandomLayer)]


def bit_patterns(x: Tensor) -> Tensor:
    """The same memory, as integers of the same width."""
    return x.view({2: torch.int16, 4: torch.int32, 8: torch.int64}[x.itemsize])


class DropoutMask:
    """`values` holds 0 or 1 / (1 - rate), with a rate for each entry of its first axis.

    It is worked out in integers of the same width, which is several times faster than going through
    booleans or bfloat16: 0 or 1, times the bit pattern of the scale.
    """

    def __init__(
        self, shape: Sequence[int], rates: Sequence[float], dtype: torch.dtype, device: torch.device
    ) -> None:
        column = (len(rates),) + (1,) * (len(shape) - 1)
        scales = [1 / (1 - rate) for rate in rates]
        self._scales = bit_patterns(torch.tensor(scales, dtype=dtype, device=device)).view(column)
        floors = [math.floor(rate * _LEVELS) - _LEVELS // 2 for rate in rates]
        self._floors = self._scales.new_tensor(floors).view(column)
        self._host = torch.empty(shape, dtype=self._scales.dtype, device="cpu")
        self._drawn = self._host.numpy()
        self._kept = self._floors.new_empty(len(rates), *shape[1:])
        self._zero = self._floors.new_zeros(())
        self.values = self._kept.view(dtype)

    def fill(self, bits: NDArray[np.int16], *, positive: Tensor | None = None) -> Tensor:
        """With `positive`, a tensor's bit patterns, also drop where that tensor is not above 0."""
        self._drawn[...] = bits
        drawn = self._host if self._kept.is_cpu else self._host.to(self._kept.device)
        torch.ge(drawn, self._floors, out=self._kept)
        if positive is not None:
            torch.clamp(positive, self._zero, self._kept, out=self._kept)
        self._kept.mul_(self._scales)
        return self.values


class Dropout(RandomLayer, nn.Dropout):
    """Inverted dropout: what is kept is scaled up in training, and prediction changes nothing."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self.p == 0:
            return x
        # Drawn with axis 1 last, which is how images lie in memory.
        shape = x.movedim(1, -1).shape
        if x.is_cuda:
            is_kept = self.uniform(shape, x.device) >= self.p
            return x * is_kept.movedim(-1, 1) * (1 / (1 - self.p))
        bits = self.bits(shape)
        mask = DropoutMask((1, *bits.shape), [self.p], x.dtype, x.device).fill(bits)
        return x * mask[0].movedim(-1, 1)
