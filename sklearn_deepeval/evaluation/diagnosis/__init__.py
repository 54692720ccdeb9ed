"""What is wrong with a model, and what to try next."""

from ._bias_variance import bias_variance
from ._diagnose import diagnose
from ._history import plot_history
from ._knobs import Knob
from .features import QuadraticFeatures, StrongestFeatures
from .result import BiasVariance, Diagnosis, MoreData

__all__ = [
    "BiasVariance",
    "Diagnosis",
    "Knob",
    "MoreData",
    "QuadraticFeatures",
    "StrongestFeatures",
    "bias_variance",
    "diagnose",
    "plot_history",
]
