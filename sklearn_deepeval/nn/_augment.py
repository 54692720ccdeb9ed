"""What is done to images before a network sees them: random shifts and flips, and resizing."""

from collections.abc import Collection, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ._random import INPUT_LAYERS, RandomLayer

AUGMENTATIONS = ("shift", "flip", "vertical_flip")


class Augment(RandomLayer):
    """Moves each training image by up to a twelfth of its side, and mirrors half of them."""

    def __init__(self, kinds: Collection[str], channel_axis: int = 1) -> None:
        super().__init__()
        self.kinds, self.channel_axis = kinds, channel_axis

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x
        if x.ndim == 3:
            return self._moved(x[:, None])[:, 0]
        return self._moved(x.movedim(self.channel_axis, 1)).movedim(1, self.channel_axis)

    def _moved(self, x: Tensor) -> Tensor:
        n_images, _, height, width = x.shape
        draws = self.uniform((n_images, 4, 1), x.device).unbind(1)
        rows = self._sources(height, *draws[:2], flips="vertical_flip" in self.kinds)
        columns = self._sources(width, *draws[2:], flips="flip" in self.kinds)
        pixels = (width * rows[:, :, None] + columns[:, None, :]).view(n_images, -1, 1)
        flat = x.movedim(1, -1).flatten(1, 2)  # (images, pixels, channels)
        return flat.gather(1, pixels.expand_as(flat)).unflatten(1, (height, width)).movedim(-1, 1)

    def _sources(self, side: int, for_shift: Tensor, for_flip: Tensor, *, flips: bool) -> Tensor:
        """(images, side): where each line of pixels comes from. The edge fills what is bared."""
        reach = max(1, side // 12) if "shift" in self.kinds else 0
        shifts = (for_shift * (2 * reach + 1)).long() - reach
        lines = (torch.arange(side, device=shifts.device) + shifts).clamp_(0, side - 1)
        return torch.where(for_flip < 0.5, side - 1 - lines, lines) if flips else lines

    def extra_repr(self) -> str:
        return ", ".join(self.kinds)


def prepend_layers(module: nn.Module, layers: list[nn.Module]) -> None:
    """Have `module` pass its input through `layers`, without renaming any of its parameters."""
    vars(module)[INPUT_LAYERS] = layers
    module.register_forward_pre_hook(_apply_input_layers, prepend=True)


def _apply_input_layers(module: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
    (x,) = inputs
    for layer in vars(module)[INPUT_LAYERS]:
        x = layer.train(module.training)(x)
    return x


class Resize(nn.Module):
    """To (channels, height, width). A single channel is repeated."""

    def __init__(self, shape: Sequence[int]) -> None:
        super().__init__()
        self.channels, *self.sides = shape

    def forward(self, x: Tensor) -> Tensor:
        if list(x.shape[2:]) != self.sides:
            shrinks = x.shape[2] > self.sides[0] or x.shape[3] > self.sides[1]
            x = F.interpolate(x, self.sides, mode="bicubic", antialias=shrinks)
        return x.expand(-1, self.channels, -1, -1).contiguous(memory_format=torch.channels_last)

    def extra_repr(self) -> str:
        return str((self.channels, *self.sides))
