"""The published ImageNet networks, and the names that torchvision and timm give their layers."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

from ._convolutional import ConvNet
from ._densenet import DenseNet
from ._resnet import ResNet


def _resnet(block: str, *counts: int) -> dict[str, Any]:
    return {"blocks_per_stage": list(counts), "block": block, "width": 64, "residual": True}


def _densenet(*counts: int) -> dict[str, Any]:
    return {
        "layers_per_block": list(counts),
        "growth_rate": 32,
        "bottleneck": True,
        "compression": 0.5,
    }


# The part of a blueprint that each name settles.
PUBLISHED = {
    "resnet18": _resnet("basic", 2, 2, 2, 2),
    "resnet34": _resnet("basic", 3, 4, 6, 3),
    "resnet50": _resnet("bottleneck", 3, 4, 6, 3),
    "resnet101": _resnet("bottleneck", 3, 4, 23, 3),
    "resnet152": _resnet("bottleneck", 3, 8, 36, 3),
    "densenet121": _densenet(6, 12, 24, 16),
    "densenet169": _densenet(6, 12, 32, 32),
    "densenet201": _densenet(6, 12, 48, 32),
}


def published_network(name: str, input_shape: list[int], resized: list[int]) -> ConvNet:
    """With ImageNet's 1,000 outputs."""
    common = {
        "input_shape": input_shape,
        "resized": resized,
        "n_outputs": 1000,
        "augment": (),
        "largest_map": 0,
    }
    arguments: dict[str, Any] = common | PUBLISHED[name]
    if name.startswith("resnet"):
        return ResNet(**arguments, stochastic_depth=0)
    return DenseNet(**arguments, dropout=0, memory_efficient=False)


def layer_names(name: str) -> list[str]:
    """Those of the convolutions and normalisations, in the order in which our modules have them."""
    design = PUBLISHED[name]
    if name.startswith("densenet"):
        names = ["conv0", "norm0"]
        for block, count in enumerate(design["layers_per_block"], 1):
            parts = "norm1", "conv1", "norm2", "conv2"
            names += [
                f"denseblock{block}.denselayer{i + 1}.{x}" for i in range(count) for x in parts
            ]
            names += (
                [f"transition{block}.norm", f"transition{block}.conv"] if block < 4 else ["norm5"]
            )
        return [f"features.{x}" for x in names]
    names, depth = ["conv1", "bn1"], 2 if design["block"] == "basic" else 3
    for stage, count in enumerate(design["blocks_per_stage"], 1):
        for i in range(count):
            own = [f"{kind}{k + 1}" for k in range(depth) for kind in ("conv", "bn")]
            own += ["downsample.0", "downsample.1"] * (i == 0 and (stage > 1 or depth == 3))
            names += [f"layer{stage}.{i}.{x}" for x in own]
    return names


def in_our_names(body: nn.Module, name: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """A state dict for the body of that published network. Raises KeyError if one is missing."""
    layers = [
        (x, layer)
        for x, layer in body.named_modules()
        if isinstance(layer, nn.Conv2d | nn.BatchNorm2d)
    ]
    return {
        f"{ours}.{part}": tensor.new_zeros((), device="cpu")
        if part == "num_batches_tracked"
        else tensors[f"{theirs}.{part}"]
        for (ours, layer), theirs in zip(layers, layer_names(name), strict=True)
        for part, tensor in layer.state_dict().items()
    }
