"""What a network is to learn: its targets, their loss, and the way back to predictions."""

from ._base import BoundLoss, Objective
from ._classes import Classification, CrossEntropy, Multilabel
from ._criteria import Criterion, CustomRegression, batch_loss, make_criterion
from ._losses import LOSSES, Quantile, SquaredError
from ._regression import LogLinkRegression, Regression

__all__ = [
    "LOSSES",
    "BoundLoss",
    "Classification",
    "Criterion",
    "CrossEntropy",
    "CustomRegression",
    "LogLinkRegression",
    "Multilabel",
    "Objective",
    "Quantile",
    "Regression",
    "SquaredError",
    "batch_loss",
    "make_criterion",
]
