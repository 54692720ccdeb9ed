"""What the networks for images share: how they read X, their recipe and how they predict."""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.utils import Tags
from torch import nn

from ..inputs import (
    EncodedData,
    ImageEncoder,
    Indices,
    LazyImageArray,
    convert_to_finite_array,
    get_image_items,
)
from ..nn import AUGMENTATIONS, fold_batch_norm, trial_run
from ._family import Blueprint, Built, Description, Recipe
from ._fold import Request
from ._network import Network
from ._parameters import BOOLEAN, NONE, Rule, declared, fitted, one_of, parameter, sequence, whole
from ._preparation import Prepared
from ._recipe import optimizer_kind

_AUGMENTATION = one_of(*AUGMENTATIONS)
IMAGE_SIZE = (
    whole(1) | Rule("two of them", lambda x: sequence(whole(1)).allows(x) and len(x) == 2) | NONE
)
SMALL_SIDE = 64  # pixels
_BATCH_PIXELS = 128 * 32 * 32
_LARGEST_MAP = 56  # pixels a side, after the stem
_WORTH_FOLDING = 5e9  # multiplications


def _is_image_shape(shape: Any) -> bool:
    size = Rule("", lambda n: isinstance(n, Integral) and (int(n) > 0 or n == -1))
    return sequence(size).allows(shape) and len(shape) == 3 and list(shape).count(-1) <= 1


def read_images(X: Any, encoder: Any, size: Sequence[int] | None, largest: int) -> Any:
    """An array, or files and PIL images at the size of the encoder's, or else at `size`."""
    if (items := get_image_items(X)) is None:
        cells = X.iloc[:1].to_numpy().ravel() if isinstance(X, pd.DataFrame) else X
        if isinstance(cells, list | np.ndarray) and (
            texts := [x for x in cells[:9] if isinstance(x, str)]
        ):
            raise ValueError(
                f"X holds the text {texts[0]!r}. For image files, pass one column of paths, each "
                "with its extension. For pixels, pass only numbers."
            )
        return convert_to_finite_array(X)
    if encoder is not None:
        return encoder.wrap_items(items)
    return LazyImageArray.from_headers(items, size, largest)


def sides_of(image_size: Any) -> list[int] | None:
    return None if image_size is None else np.broadcast_to(image_size, 2).tolist()


@declared
class TakesImages(Network):
    """The parameters that a user's own module shares with the image networks."""

    image_size: int | Sequence[int] | None = parameter(
        default=None,
        rule=IMAGE_SIZE,
        doc="""The side, or (height, width), to which each whole image is resized. None leaves
        arrays as they are, and gives files 64 pixels unless they share a smaller size. For
        ImageNet's designs that is 224, and pretrained weights get 224 for arrays too.""",
    )
    augment: str | Sequence[str] | None = parameter(
        default=None,
        rule=_AUGMENTATION | Rule("several of them", sequence(_AUGMENTATION).allows) | NONE,
        doc="""Random changes to training images. "shift" moves them by up to a twelfth of a side,
        and at least a pixel; "flip" mirrors left and right. Choose only changes that leave the
        target as it is.""",
    )

    def _augmentations(self) -> list[str]:
        return [] if self.augment is None else np.atleast_1d(self.augment).tolist()

    def _check_size(self, request: Request) -> None:
        if request.earlier and self.image_size is not None:
            description = request.earlier.fitted.description
            fitted = (description.blueprint.get("resized") or description.encoder.shape)[1:]
            if sides_of(self.image_size) != fitted:
                raise ValueError(
                    f"Training goes on at the fitted size, {tuple(fitted)}. Set image_size back, "
                    "or fit afresh."
                )

    def _prepare(self, request: Request) -> Prepared:
        self._check_size(request)
        if isinstance(request.data.X, LazyImageArray):
            request.data.X.check_readable()
        if request.validation and get_image_items(request.validation[0]) is not None:
            self._read(request.validation[0], None).check_readable()
        return super()._prepare(request)


@declared
class ImageNetwork(TakesImages):
    input_shape: Sequence[int] | None = parameter(
        default=None,
        rule=Rule("(channels, height, width), with at most one -1", _is_image_shape) | NONE,
        doc="""The shape of an image, in this order whatever the layout of X. Flat rows need it,
        unless they are one square channel.""",
    )
    channels_last: bool | None = parameter(
        default=None,
        rule=BOOLEAN | NONE,
        doc="""Whether X has its channels last. None takes the end of the shape that has 1, 3 or 4
        entries, or else leaves a square image, and reads flat rows with channels first.""",
    )
    input_shape_: tuple[int, ...] = fitted(
        kind="tuple of int", doc="How X was read: (channels, height, width)."
    )

    def _read(self, X: Any, encoder: Any) -> Any:
        return read_images(X, encoder, self._sides(), SMALL_SIDE)

    def _sides(self) -> list[int] | None:
        """Those that the network is to see, where the images do not decide."""
        return sides_of(self.image_size)

    def _compares_columns(self, X: Any, read: Any, encoder: Any, features: dict[str, Any]) -> bool:
        # Only between flat rows: other layouts may differ from fit's.
        return read.ndim == 2 and features["n_features_in_"] == math.prod(encoder.shape)

    def _fit_encoder(self, X: Any, rows: Indices) -> ImageEncoder:
        return ImageEncoder.fit(X, rows, self.input_shape, self.channels_last)

    def _family_attributes(self, description: Description) -> dict[str, Any]:
        return {"input_shape_": tuple(description.encoder.shape)}

    def _layout(self, encoder: ImageEncoder, n_outputs: int, n_rows: int, seed: int) -> Blueprint:
        resized = [encoder.shape[0], *(self._sides() or encoder.shape[1:])]
        return {
            "input_shape": encoder.shape,
            "resized": resized,
            "n_outputs": n_outputs,
            "largest_map": _LARGEST_MAP,
        }

    def _layers(self) -> Blueprint:
        return {"augment": self._augmentations()}

    def _build(self, description: Description, seed: int) -> Built:
        module = super()._build(description, seed).module
        with torch.no_grad():
            return Built(module, trial_run(module, (1, *description.encoder.shape))[1])

    def _recipe(self, description: Description, n_rows: int) -> Recipe:
        in_memory = _BATCH_PIXELS / math.prod(
            description.blueprint.get("resized", description.encoder.shape)[1:]
        )
        batch_size = int(np.clip(2 ** round(math.log2(min(n_rows / 64, in_memory))), 32, 128))
        max_epochs, rate, decay = int(np.clip(1000 / math.sqrt(n_rows), 6, 50)), 3e-3, 0.6
        if optimizer_kind(self) == "muon":  # It bears larger steps, and needs fewer.
            max_epochs, rate, decay = min(max_epochs, max(3, 180_000 // n_rows)), 0.01, 0.45
        return Recipe(max_epochs, batch_size, rate, decay, max(5, max_epochs // 2))

    def _auto_optimizer(self) -> tuple[str, dict[str, Any]]:
        return "muon", {"ns_steps": 3}

    def _predictor(self, inputs: EncodedData) -> tuple[nn.Module, EncodedData, float]:
        cost = self._fitted.row_cost
        # Folded afresh each time, so that changes to `module_` always count.
        worthwhile = len(inputs) * cost > _WORTH_FOLDING
        return fold_batch_norm(self.module_) if worthwhile else self.module_, inputs, cost

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.three_d_array = True
        return tags


def count_repeats(depth: int, *, fixed: int, step: int, design: str) -> int:
    """n, where depth = fixed + step · n."""
    repeats, left_over = divmod(int(depth) - fixed, step)
    if repeats < 1 or left_over:
        nearest = [fixed + step * n for n in (max(1, repeats), max(1, repeats) + 1)]
        raise ValueError(
            f"depth={depth} is impossible with {design}, which needs {step}n + {fixed} layers. The "
            f"nearest valid depths are {nearest[0]} and {nearest[1]}."
        )
    return repeats
