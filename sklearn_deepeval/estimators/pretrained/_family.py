"""What ResNet and DenseNet share: two designs, and fits that start from pretrained weights."""

import copy
import math
from abc import abstractmethod
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.base import is_classifier
from torch import nn

from ...inputs import EncodedData, ImageEncoder, Indices
from ...nn import PUBLISHED
from .._family import Blueprint, Description, Recipe
from .._fold import Request
from .._images import SMALL_SIDE, ImageNetwork, read_images, sides_of
from .._parameters import BOOLEAN, declared, one_of, parameter
from .._preparation import Prepared
from ._features import features_of
from ._transfer import prepare_head, start_from_head
from ._weights import IMAGENET_SIDE, PRETRAINED, Weights, load_weights, pretrained_encoder

_SHARE_A_STEP = 0.008
# A head that is sure of its training rows gives the body few errors to learn from. Dividing its
# logits leaves its answers as they are.
_SOFTENING = 3
_HEAD_RATE = 0.01  # on augmented images


@declared
class PublishedNetwork(ImageNetwork):
    design: str = parameter(
        default="auto",
        rule=one_of("auto", "cifar", "imagenet"),
        doc="""Three stages for small images, or the four that are known by name, such as ResNet-18.
        "auto" is "cifar" wherever that has the depth, unless `pretrained` is set.""",
    )
    pretrained: Any = parameter(
        default=False,
        rule=PRETRAINED,
        doc="""Weights to start from: True for ImageNet's, a name on the Hugging Face hub, or a file
        or folder. Only a new head is then trained, unless `fine_tune` is set.""",
    )
    fine_tune: bool = parameter(
        default=False,
        rule=BOOLEAN,
        doc="""Whether to train every pretrained layer too, after the head. Early stopping keeps the
        network as it began, with `best_epoch_` 0, if no epoch does better.""",
    )

    _family_name: ClassVar[str]

    @abstractmethod
    def _cifar_layers(self) -> Blueprint:
        """Raises ValueError if the depth is impossible."""

    @abstractmethod
    def _chosen_layers(self) -> Blueprint:
        """What the user has asked of the settings that a published network has its own for."""

    @property
    def _published(self) -> str | None:
        """The name of ImageNet's design, if that is the one."""
        name = f"{self._family_name}{self.depth}"
        if self.design == "cifar" and self.pretrained:
            raise ValueError(
                "Pretrained weights need design='imagenet' or 'auto'. Pass one of those."
            )
        if self.design == "imagenet" or self.pretrained:
            if name not in PUBLISHED:
                depths = [
                    int(x.removeprefix(self._family_name))
                    for x in PUBLISHED
                    if x.startswith(self._family_name)
                ]
                raise ValueError(
                    f"ImageNet's design, which pretrained weights need, has no {name}. Pass a "
                    f"depth of {depths}."
                )
            return name
        if self.design == "auto" and name in PUBLISHED:
            try:
                self._cifar_layers()
            except ValueError:
                return name
        return None

    def _layers(self) -> Blueprint:
        if self.fine_tune and not self.pretrained:
            raise ValueError("fine_tune=True needs weights to start from. Pass pretrained=True.")
        chosen, name = self._chosen_layers(), self._published
        if name is None:
            return super()._layers() | self._cifar_layers() | chosen
        if self.pretrained and (differ := [x for x in chosen if chosen[x] != PUBLISHED[name][x]]):
            raise ValueError(
                f"The pretrained {name} has {differ[0]}={PUBLISHED[name][differ[0]]!r}. Leave that "
                "at its default, or pass pretrained=False."
            )
        return super()._layers() | PUBLISHED[name] | chosen

    def _read(self, X: Any, encoder: Any) -> Any:
        largest = IMAGENET_SIDE if encoder is None and self._published else SMALL_SIDE
        return read_images(X, encoder, sides_of(self.image_size), largest)

    def _sides(self) -> list[int] | None:
        return super()._sides() or ([IMAGENET_SIDE] * 2 if self.pretrained else None)

    def _fit_encoder(self, X: Any, rows: Indices) -> ImageEncoder:
        if not self.pretrained:
            return super()._fit_encoder(X, rows)
        weights = self._weights()
        return pretrained_encoder(weights, X, rows, self.input_shape, self.channels_last)

    def _layout(self, encoder: ImageEncoder, n_outputs: int, n_rows: int, seed: int) -> Blueprint:
        layout = super()._layout(encoder, n_outputs, n_rows, seed)
        if not self.pretrained:
            return layout
        start = {"typical_size": self._weights().typical_size()}
        return layout | {"pretrained": start, "resized": [3, *layout["resized"][1:]]}

    def _auto_optimizer(self) -> tuple[str, dict[str, Any]]:
        # On matrices this large, Muon's own arithmetic would take longer than the rest of a step.
        return ("adamw", {}) if self._published else super()._auto_optimizer()

    def _get_min_holdout_rows(self, X: Any) -> int:
        return 50 if self.pretrained else super()._get_min_holdout_rows(X)

    def _auto_fraction(self, n_rows: int) -> float:
        return (
            min(0.2, max(0.1, 100 / n_rows)) if self.pretrained else super()._auto_fraction(n_rows)
        )

    def _recipe(self, description: Description, n_rows: int) -> Recipe:
        recipe = super()._recipe(description, n_rows)
        if not self.pretrained:
            return recipe
        max_epochs = int(np.clip(220 / math.sqrt(n_rows), 3, 8))
        # BatchNorm undoes a kernel's scale, so a step counts only beside the size of the weights.
        size = description.blueprint["pretrained"]["typical_size"]
        rate = _SHARE_A_STEP * size if self.fine_tune else _HEAD_RATE
        return Recipe(max_epochs, recipe.batch_size, rate, 0.05, max_epochs)

    def _weights(self) -> Weights:
        weights = load_weights(self.pretrained, str(self._published))
        if weights.name != self._published:
            raise ValueError(
                f"pretrained={self.pretrained!r} holds a {weights.name}, and this is a "
                f"{self._published}. Pass the family and the depth of those weights."
            )
        return weights

    def _prepare(self, request: Request) -> Prepared:
        if request.earlier:
            fitted = request.earlier.fitted.description.blueprint
            design = PUBLISHED[str(self._published)] if self.pretrained else {}
            is_same = all(fitted[name] == value for name, value in design.items())
            if bool(self.pretrained) != ("pretrained" in fitted) or not is_same:
                raise ValueError(
                    "Training goes on from the fitted weights. Set pretrained and depth back, or "
                    "fit afresh."
                )
        if not self.pretrained:
            return super()._prepare(request)
        if not (self.fine_tune or self.augment):
            self._check_size(request)
            return prepare_head(self, request)
        prepared = super()._prepare(request)
        (job,) = prepared.jobs
        if request.earlier is None:
            start_from_head(self, request, prepared.fitted.description, job)
        fallback = copy.deepcopy(job.module)
        body, head = job.module.split()  # type: ignore[operator]
        body.requires_grad_(bool(self.fine_tune)).train(bool(self.fine_tune))
        if self.fine_tune and request.earlier is None and is_classifier(self):
            for weight in head.parameters():
                weight.data /= _SOFTENING
        return prepared._replace(jobs=[replace(job, fallback=fallback)])

    def _predictor(self, inputs: Any) -> tuple[nn.Module, EncodedData, float]:
        if "pretrained" in self._fitted.description.blueprint:
            body, head = self.module_.split()  # type: ignore[operator]
            if not any(weight.requires_grad for weight in body.parameters()):
                encoder = self._fitted.description.encoder
                features = features_of(body, encoder, inputs.source, self.device)
                return head, features, head[-1].weight.numel()
        return super()._predictor(inputs)
