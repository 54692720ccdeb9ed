"""Training one network of any kind, as an ordinary skorch net."""

from ._callbacks import callback_of
from ._net import ClassifierNet, RegressorNet

__all__ = ["ClassifierNet", "RegressorNet", "callback_of"]
