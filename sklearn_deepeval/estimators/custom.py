"""A user's own torch module, as an estimator."""

import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from sklearn.base import is_classifier
from sklearn.utils import Tags
from torch import Tensor, nn

from .. import training
from ..inputs import (
    ArrayEncoder,
    ImageEncoder,
    Indices,
    LazyImageArray,
    LazyRows,
    OneHotTableEncoding,
    convert_to_finite_array,
    convert_to_table,
    count_axes,
    get_image_items,
    is_dataset,
)
from ..nn import Augment, Resize, prepend_layers, trial_run
from ._family import Blueprint, Built, Description, Recipe
from ._images import SMALL_SIDE, TakesImages, read_images, sides_of
from ._parameters import AUTO, BOOLEAN, NONE, Rule, declared, fitted, instance, parameter, whole
from ._tasks import NetworkClassifier, NetworkRegressor

_CALL = "module(input_shape, n_outputs, **module_params)"


@declared
class _Torch(TakesImages):
    module: Callable[..., nn.Module] = parameter(
        default=None,
        rule=Rule("a class or function that makes a torch module", callable),
        doc=f"""Called as `{_CALL}` in each fit. `input_shape` is a tuple, the shape of one row. The
        module maps a float32 batch to logits or values of shape (rows, n_outputs).""",
        kw_only=False,
    )
    module_params: Mapping[str, Any] | None = parameter(
        default=None,
        rule=instance(Mapping, "dict") | NONE,
        doc="""Further arguments of `module`, which gets a deep copy. `get_params` and `set_params`
        show each as `module__name`.""",
    )
    scale: bool = parameter(
        default=True,
        rule=BOOLEAN,
        doc="""True encodes a table as the MLP does, standardises each channel of any other
        array, and scales a regressor's targets. False passes X and y on as they are, in float32, as
        token numbers, pretrained modules and autoencoders need.""",
    )
    channel_axis: int | str | None = parameter(
        default="auto",
        rule=whole(1) | Rule("-1", lambda axis: axis == -1) | AUTO | NONE,
        doc="""The axis of X whose entries each get their own scale, if X is no table. None scales
        all values alike. With three axes, "auto" is the last, or None for square or uint8 rows;
        with more, it is the shorter of axis 1 and the last.""",
    )
    input_shape_: tuple[int, ...] = fitted(
        kind="tuple of int", doc="The shape of one encoded row, which `module` was given."
    )

    _has_user_module = True

    def _read(self, X: Any, encoder: Any) -> Any:
        if isinstance(encoder, ImageEncoder) or (
            encoder is None and get_image_items(X) is not None
        ):
            return read_images(X, encoder, sides_of(self.image_size), SMALL_SIDE)
        if encoder is None:
            is_table = (
                self.scale and count_axes(X) <= 2 and self.image_size is None and not is_dataset(X)
            )
        else:
            is_table = isinstance(encoder, OneHotTableEncoding)
        return convert_to_table(X) if is_table else convert_to_finite_array(X)

    def _compares_columns(self, X: Any, read: Any, encoder: Any, features: dict[str, Any]) -> bool:
        return not isinstance(encoder, ImageEncoder)

    def _fit_encoder(self, X: Any, rows: Indices) -> Any:
        if isinstance(X, LazyImageArray) or self.image_size is not None:
            is_last = self.channel_axis != 1 if self.channel_axis in (1, 3, -1) else None
            encoder = ImageEncoder.fit(X, rows, None, is_last)
            factor = np.full(encoder.shape[0], 1 / (getattr(X, "white", None) or 1))
            return encoder if self.scale else replace(encoder, mean=0 * factor, factor=factor)
        if not self.scale:
            return ArrayEncoder.create_unscaled(X)
        if X.ndim == 2 and not isinstance(X, LazyRows):
            return OneHotTableEncoding.fit(X, rows, "from_dtype")
        return ArrayEncoder.fit(X, rows, 1 if X.ndim == 2 else self.channel_axis)

    def _scales_targets(self) -> bool:
        return bool(self.scale)

    def _family_attributes(self, description: Description) -> dict[str, Any]:
        return {
            "input_shape_": tuple(description.blueprint.get("resized") or description.encoder.shape)
        }

    def _layout(self, encoder: Any, n_outputs: int, n_rows: int, seed: int) -> Blueprint:
        # Made again, a module must draw the same for what its state_dict leaves out.
        sides = sides_of(self.image_size)
        return {
            "n_outputs": n_outputs,
            "seed": seed,
            "resized": sides and [encoder.shape[0], *sides],
        }

    def _layers(self) -> Blueprint:
        if isinstance(self.module, nn.Module):
            name = type(self.module).__name__
            raise TypeError(
                f"module is an instance of {name}, whose weights would carry over from fit to fit. "
                f"Pass a class or a function, to be called as {_CALL}."
            )
        params = copy.deepcopy(dict(self.module_params or {}))
        return {"module": self.module, "params": params, "augment": self._augmentations()}

    def _build(self, description: Description, seed: int) -> Built:
        blueprint = description.blueprint
        make, n_outputs = blueprint["module"], blueprint["n_outputs"]
        shape, params = (
            self._family_attributes(description)["input_shape_"],
            copy.deepcopy(blueprint["params"]),
        )
        batch = (3 if n_outputs == 2 else 2, *shape)  # The two axes of the output must differ.
        front = _front_layers(description)
        with training.borrow_global_generator(blueprint["seed"]):
            try:
                module = make(shape, n_outputs, **params)
                if not isinstance(module, nn.Module):
                    raise TypeError(f"module returned {module!r}. Return a torch.nn.Module.")
                output, cost = trial_run(module, batch)
                samples = _draws_to_predict(module, batch)
            except Exception as error:
                error.add_note(
                    f"{type(self).__name__} calls {_CALL}, here with input_shape={shape} and "
                    f"n_outputs={n_outputs}, and tries it on float32 zeros of shape {batch}."
                )
                raise
        _check_output(output, (batch[0], n_outputs), logits=is_classifier(self))
        if not any(weight.requires_grad for weight in module.parameters()):
            raise ValueError("The module has no trainable parameters. Leave some unfrozen.")
        if front:
            prepend_layers(module, front)
        return Built(module, max(cost, sum(x.numel() for x in module.parameters())), samples)

    def _recipe(self, description: Description, n_rows: int) -> Recipe:
        batch_size = int(np.clip(2 ** round(math.log2(n_rows / 16)), 32, 128))
        max_epochs = int(np.clip(2000 * batch_size / n_rows, 10, 200))
        return Recipe(max_epochs, batch_size, 3e-3, 0.05, max(5, max_epochs // 4))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = bool(self.scale)
        return tags


def _front_layers(description: Description) -> list[nn.Module]:
    """Those that come before the user's module: any augmentation, and any resizing."""
    encoder, blueprint, layers = description.encoder, description.blueprint, list[nn.Module]()
    if kinds := blueprint.get("augment"):
        if len(encoder.shape) not in (2, 3):
            raise ValueError(
                f"augment is for images, but each row of X has shape {tuple(encoder.shape)}. "
                "Reshape X to (rows, channels, height, width), or leave augment out."
            )
        likely = (
            1 if isinstance(encoder, ImageEncoder) or encoder.shape[0] <= encoder.shape[-1] else -1
        )
        layers.append(Augment(kinds, getattr(encoder, "axis", None) or likely))
    if blueprint.get("resized") not in (None, encoder.shape):
        layers.append(Resize(blueprint["resized"]))
    return layers


def _draws_to_predict(module: nn.Module, batch: tuple[int, ...]) -> bool:
    """Whether it samples in eval mode. Lazy layers must have drawn their weights already."""
    before = torch.get_rng_state()
    trial_run(module, batch)
    return not torch.equal(before, torch.get_rng_state())


def _check_output(output: Any, expected: tuple[int, int], *, logits: bool) -> None:
    wanted = "a logit for each class, even of two" if logits else "a value for each target"
    if not isinstance(output, Tensor):
        raise ValueError(
            f"The module's forward returned a {type(output).__name__}. Return one tensor of shape "
            f"(rows, n_outputs), with {wanted}."
        )
    if output.shape != expected:
        raise ValueError(
            f"The module's output has shape {tuple(output.shape)} for {expected[0]} rows, and must "
            f"have shape {expected}: (rows, n_outputs), with {wanted}."
        )
    sums_to_one = output.min() >= 0 and torch.allclose(output.sum(1), output.new_ones(1))
    if logits and (sums_to_one or (output.grad_fn and "Sigmoid" in output.grad_fn.name())):
        raise ValueError(
            "The module returns probabilities, and the loss takes logits. Remove its last softmax "
            "or sigmoid: predict_proba applies one."
        )


@declared
class TorchClassifier(_Torch, NetworkClassifier):
    """Your own torch module, as a classifier.

    Such a module draws from torch's global generator. So these fits run one at a time in a process,
    each seeded by `random_state`, and the generator's state is put back afterwards.

    {parameters}

    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from torch import nn
    >>> from sklearn_deepeval import TorchClassifier
    >>> def network(input_shape, n_outputs, width=16):
    ...     hidden = nn.Linear(input_shape[0], width)
    ...     return nn.Sequential(hidden, nn.Tanh(), nn.Linear(width, n_outputs))
    >>> X, y = load_wine(return_X_y=True)
    >>> model = TorchClassifier(network).set_params(module__width=32).fit(X[::2], y[::2])
    >>> model.module_params, model.score(X[1::2], y[1::2]) > 0.9
    ({'width': 32}, True)
    """


@declared
class TorchRegressor(_Torch, NetworkRegressor):
    """Your own torch module, as a regressor.

    Unless `scale` is False, the module learns scaled targets, and `predict` gives them back in the
    units of y. It is made and trained as in `TorchClassifier`.

    {parameters}

    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from torch import nn
    >>> from sklearn_deepeval import TorchRegressor
    >>> def linear(input_shape, n_outputs):
    ...     return nn.Linear(input_shape[0], n_outputs)
    >>> X, y = load_diabetes(return_X_y=True)
    >>> TorchRegressor(linear).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.3
    True
    """
