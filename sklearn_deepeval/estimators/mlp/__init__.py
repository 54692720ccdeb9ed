"""The dropout MLP, its defaults and its linear start."""

from .estimators import DropoutMLPClassifier, DropoutMLPRegressor

__all__ = ["DropoutMLPClassifier", "DropoutMLPRegressor"]
