"""Finding and reading pretrained weights, in the layout of torchvision and timm."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from ...inputs import ImageEncoder, Indices, LazyImageArray
from ...nn import PUBLISHED, in_our_names, layer_names, outline, published_network
from .._parameters import BOOLEAN, instance

IMAGENET_SIDE = 224
PRETRAINED = BOOLEAN | instance(str | os.PathLike, "str or path")
_FILE = "model.safetensors"
_ON_THE_HUB = {
    name: f"timm/{name}.{'a1' if 'resnet' in name else 'tv'}_in1k" for name in PUBLISHED
} | {"densenet121": "timm/densenet121.ra_in1k"}
_HEADS = "fc.", "classifier."


class Weights(NamedTuple):
    """The tensors are shared with later calls, and must not be changed."""

    name: str  # a key of PUBLISHED
    tensors: Mapping[str, Any]
    mean: Sequence[float] = (0.485, 0.456, 0.406)  # of pixels from 0 to 1, in pretraining
    std: Sequence[float] = (0.229, 0.224, 0.225)

    def typical_size(self) -> float:
        """Of a kernel's entries. It differs tenfold between two trainings of one network."""
        kernels = [x.flatten()[:4096].float() for x in self.tensors.values() if x.ndim == 4]
        return float(np.median([x.square().mean().sqrt() for x in kernels]))


def load_weights(pretrained: Any, name: str) -> Weights:
    """From a file, a folder or the hub. True means the usual weights of the named network."""
    source = _ON_THE_HUB[name] if BOOLEAN.allows(pretrained) else os.fspath(pretrained)
    path = Path(source).expanduser()
    try:
        if not path.exists():
            if (
                isinstance(pretrained, os.PathLike)
                or path.is_absolute()
                or path.suffix in (".safetensors", ".pth")
            ):
                raise FileNotFoundError(f"pretrained={source!r} does not exist. Check the path.")
            path = _download(_ON_THE_HUB.get(source, source))
        path = path / _FILE if path.is_dir() else path
        found = path.stat()
        return _read(
            path.absolute(), (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)
        )
    except ImportError as error:
        raise ImportError(
            f"Pretrained weights need {error.name}. Install the extra: pip install "
            '"sklearn-deepeval[pretrained]".'
        ) from error


@lru_cache(maxsize=16)  # Each call would ask the hub whether there is a newer version.
def _download(repository: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        path = Path(hf_hub_download(repository, _FILE))
    except Exception as error:
        raise OSError(
            f"The weights {repository!r} could not be downloaded from the Hugging Face hub "
            f"({type(error).__name__}). Check the name and the network. To work offline, fetch its "
            f"{_FILE} on another machine, and pass that file's path as pretrained."
        ) from error
    with suppress(OSError):  # It says how the pixels were scaled. Most have ImageNet's way.
        hf_hub_download(repository, "config.json")
    return path


@lru_cache(maxsize=2)
def _read(path: Path, version: Any) -> Weights:
    from safetensors.torch import load

    try:
        is_safe = path.suffix == ".safetensors"
        tensors = load(path.read_bytes()) if is_safe else torch.load(path, "cpu", weights_only=True)
        layers = {key.rpartition(".")[0] for key in tensors if not key.startswith(_HEADS)}
    except Exception as error:
        raise ValueError(
            f"{path} is not a file of weights ({error!s:.100}). Fetch it again."
        ) from error
    names = [name for name in PUBLISHED if layers == set(layer_names(name))]
    if not names:
        raise ValueError(
            f"{path} has layers such as {sorted(layers)[:3]}, which are not those of "
            f"{list(PUBLISHED)} in torchvision or timm. Pass weights such as "
            "'timm/resnet18.a1_in1k'."
        )
    tensors = {
        key: x.contiguous(memory_format=torch.channels_last) if x.ndim == 4 else x
        for key, x in tensors.items()
    }
    config = path.with_name("config.json")
    settings = json.loads(config.read_bytes()).get("pretrained_cfg", {}) if config.exists() else {}
    return Weights(names[0], tensors, **{x: settings[x] for x in ("mean", "std") if x in settings})


def body_for(weights: Weights, input_shape: list[int], sides: Sequence[int]) -> nn.Sequential:
    """The frozen layers that give features. They share the weights' memory."""
    arguments = {"name": weights.name, "input_shape": input_shape, "resized": [3, *sides]}
    network: Any = outline(published_network, arguments)
    body = network.split()[0]
    tensors = {name: torch.as_tensor(x).float() for name, x in weights.tensors.items()}
    try:
        body.load_state_dict(in_our_names(body, weights.name, tensors), assign=True)
    except (KeyError, RuntimeError) as error:
        raise ValueError(
            f"The weights have the layers of {weights.name}, but not its shapes ({error!s:.200}). "
            "Pass those of the plain network."
        ) from error
    return body.requires_grad_(False).eval()


def pretrained_encoder(
    weights: Weights, X: Any, rows: Indices, input_shape: Any, channels_last: bool | None
) -> ImageEncoder:
    """It learns nothing from images whose scale is known, so their features hold in every fold."""
    if isinstance(X, LazyImageArray) and X.dtype == np.uint8:  # None need be decoded.
        encoder = ImageEncoder(
            [3, *X.shape[1:3]], True, True, 255, "uint8", mean=np.zeros(3), factor=np.ones(3)
        )
    else:
        encoder = ImageEncoder.fit(X, rows, input_shape, channels_last)
    return encoder.replace_scaling(weights.mean, weights.std, X)
