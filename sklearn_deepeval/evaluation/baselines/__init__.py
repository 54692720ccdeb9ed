"""The models that any other must beat. Each is fitted for the metric that it is judged by."""

from ._constant import Aim, aim_of, dummy_predictions
from ._models import BASELINE_NAMES, baseline_names, linear_model, predict_baselines
from .linear import QuantileRidge

__all__ = [
    "BASELINE_NAMES",
    "Aim",
    "QuantileRidge",
    "aim_of",
    "baseline_names",
    "dummy_predictions",
    "linear_model",
    "predict_baselines",
]
