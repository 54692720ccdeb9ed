"""A pretrained network's features, as a transformer."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from torch import nn

from ..inputs import ImageEncoder, upgrade_encoder_fields
from ..runtime import check_format
from ..training import check_device_present, parse_device
from ._images import IMAGE_SIZE, read_images, sides_of
from .pretrained import (
    IMAGENET_SIDE,
    PRETRAINED,
    Weights,
    body_for,
    features_of,
    load_weights,
    pretrained_encoder,
)
from .saving import FORMAT


class ImageEmbedder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Turn images into the features that a pretrained ResNet or DenseNet finds in them.

    They are those on which `ResNetClassifier(pretrained=True)` trains its head, and come from the
    same cache. A fitted embedder holds its weights.

    Parameters
    ----------
    pretrained : True, str or path, default=True
        A network's name, such as "resnet50" or "densenet121"; a name on the Hugging Face hub; or a
        file or folder of weights. True is "resnet18".
    image_size : int, (height, width) or None, default=None
        Each whole image is resized to this. None is 224.
    input_shape : (channels, height, width) or None, default=None
    channels_last : bool or None, default=None
        These two say how an array is laid out, as in `CNNClassifier`.
    device : str or torch.device, default="auto"
        Where to compute features. "auto" is the CPU.

    Examples
    --------
    >>> from PIL import Image
    >>> images = [Image.new("RGB", (40, 30), colour) for colour in ("red", "navy")]
    >>> ImageEmbedder(image_size=32).fit_transform(images).shape
    (2, 512)
    """

    device = "auto"  # Format 2 did not store it.

    def __init__(
        self,
        pretrained: Any = True,
        *,
        image_size: Any = None,
        input_shape: Any = None,
        channels_last: bool | None = None,
        device: str = "auto",
    ) -> None:
        self.pretrained = pretrained
        self.image_size = image_size
        self.input_shape = input_shape
        self.channels_last = channels_last
        self.device = device

    def fit(self, X: Any, y: Any = None) -> Self:
        """Load the weights, and see how X is laid out. X is paths, PIL images or an array."""
        if not (PRETRAINED.allows(self.pretrained) and self.pretrained):
            raise ValueError(f"pretrained must be True, a name or a path; got {self.pretrained!r}.")
        if not IMAGE_SIZE.allows(self.image_size):
            raise ValueError(f"image_size must be {IMAGE_SIZE.words}; got {self.image_size!r}.")
        check_device_present(parse_device(self.device))
        weights, sides = load_weights(self.pretrained, "resnet18"), sides_of(self.image_size)
        images = read_images(X, None, sides, IMAGENET_SIDE)
        encoder = pretrained_encoder(
            weights, images, np.arange(images.shape[0]), self.input_shape, self.channels_last
        )
        self.__dict__.pop("_body", None)
        self.network_ = weights.name
        self._saved: dict[str, Any] = {
            "format": FORMAT,
            "weights": {name: tensor.float().numpy() for name, tensor in weights.tensors.items()},
            "encoder": vars(encoder),
            "sides": sides or [IMAGENET_SIDE] * 2,
        }
        return self

    def transform(self, X: Any) -> NDArray[np.float32]:
        """The features, of shape (n_images, n_features)."""
        check_is_fitted(self)
        encoder = ImageEncoder(**self._saved["encoder"])
        return features_of(
            self._body, encoder, read_images(X, encoder, None, IMAGENET_SIDE), self.device
        )

    @cached_property
    def _body(self) -> nn.Module:
        saved = self._saved
        return body_for(
            Weights(self.network_, saved["weights"]), saved["encoder"]["shape"], saved["sides"]
        )

    @property
    def _n_features_out(self) -> int:
        return [x for x in self._body.modules() if isinstance(x, nn.BatchNorm2d)][-1].num_features

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_body"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if (saved := state.get("_saved")) is not None:
            check_format(self, saved["format"], FORMAT)
            if saved["format"] == 2:
                encoder = upgrade_encoder_fields(saved["encoder"])
                state = state | {"_saved": saved | {"format": 3, "encoder": encoder}}
        super().__setstate__(state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
