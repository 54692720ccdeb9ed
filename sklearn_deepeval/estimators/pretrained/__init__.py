"""ImageNet's designs, their pretrained weights, and the features that those give."""

from ._family import PublishedNetwork
from ._features import features_of
from ._weights import IMAGENET_SIDE, PRETRAINED, Weights, body_for, load_weights, pretrained_encoder

__all__ = [
    "IMAGENET_SIDE",
    "PRETRAINED",
    "PublishedNetwork",
    "Weights",
    "body_for",
    "features_of",
    "load_weights",
    "pretrained_encoder",
]
