"""Judging, comparing and diagnosing any scikit-learn estimator."""

from ..splitting import Folds, train_val_test_split
from . import _format_1
from ._evaluate import evaluate
from .comparison import Comparison, compare, one_standard_error, plot_search
from .diagnosis import (
    BiasVariance,
    Diagnosis,
    Knob,
    MoreData,
    bias_variance,
    diagnose,
    plot_history,
)
from .result import Evaluation
from .scoring import Score
from .sealed import SealedTestSet

__all__ = [
    "BiasVariance",
    "Comparison",
    "Diagnosis",
    "Evaluation",
    "Folds",
    "Knob",
    "MoreData",
    "Score",
    "SealedTestSet",
    "bias_variance",
    "compare",
    "diagnose",
    "evaluate",
    "one_standard_error",
    "plot_history",
    "plot_search",
    "train_val_test_split",
]

_format_1.install_old_names()
