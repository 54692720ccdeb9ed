"""Scores, and how far they can be trusted."""

from . import _losses as losses
from ._catalog import (
    is_row_mean,
    metric_for,
    metrics_for,
    scoring_for_rare_class,
    usual_scorings,
    with_pos_label,
)
from ._errors import plain_errors
from ._estimates import (
    Estimate,
    Gain,
    split_interval,
)
from ._intervals import accuracy_interval, corrected_standard_error, loss_interval
from ._known_metrics import CountMetric, MeanLoss, RowMetric, RSquared
from ._metric import Metric, Parts
from ._splits import checked_score, must_pool, parts_to_score, split_scores
from ._units import Units, all_rows, t_quantile
from .predictions import Predictions
from .result import Interval, Score

__all__ = [
    "CountMetric",
    "Estimate",
    "Gain",
    "Interval",
    "MeanLoss",
    "Metric",
    "Parts",
    "Predictions",
    "RSquared",
    "RowMetric",
    "Score",
    "Units",
    "accuracy_interval",
    "all_rows",
    "checked_score",
    "corrected_standard_error",
    "is_row_mean",
    "loss_interval",
    "losses",
    "metric_for",
    "metrics_for",
    "must_pool",
    "parts_to_score",
    "plain_errors",
    "scoring_for_rare_class",
    "split_interval",
    "split_scores",
    "t_quantile",
    "usual_scorings",
    "with_pos_label",
]
