"""From a `scoring` to a metric, and which metrics suit which task."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sklearn import metrics
from sklearn.metrics import check_scoring, make_scorer

from ..._scorer import Scorer
from .._estimators import parts_with, predictor, task_of
from ..dataset import Dataset
from . import _known_metrics as known
from . import _losses as losses
from ._known_metrics import AreaUnderCurve, CountMetric, MeanLoss, RootMeanLoss, RSquared, Share
from ._metric import Metric

RANKING = "decision_function", "predict_proba"
WITH_POS_LABEL: dict[str, tuple[Any, dict[str, Any]]] = {
    "f1": (metrics.f1_score, {}),
    "precision": (metrics.precision_score, {}),
    "recall": (metrics.recall_score, {}),
    "jaccard": (metrics.jaccard_score, {}),
    "average_precision": (metrics.average_precision_score, {"response_method": RANKING}),
    "d2_brier_score": (metrics.d2_brier_score, {"response_method": "predict_proba"}),
    "neg_brier_score": (
        metrics.brier_score_loss,
        {"response_method": "predict_proba", "greater_is_better": False},
    ),
}
WITHOUT_CEILING = {"mutual_info_score", "positive_likelihood_ratio"}


def _by_name(*found: Metric) -> dict[str, Metric]:
    return {metric.name: metric for metric in found}


FORMULAS = {"precision": known.precision, "recall": known.recall, "f1": known.f1}
FOR_LABELS = _by_name(Share("accuracy", terms=losses.hits))
FOR_CLASSES = FOR_LABELS | _by_name(
    MeanLoss("neg_log_loss", terms=losses.log_losses),
    MeanLoss("neg_brier_score", terms=losses.brier_losses),
    CountMetric("balanced_accuracy", formula=known.balanced_accuracy, is_binary=False),
    CountMetric("matthews_corrcoef", formula=known.matthews, is_binary=False),
    *(CountMetric(f"{x}_macro", formula=own, is_binary=False) for x, own in FORMULAS.items()),
)
FOR_TWO_CLASSES = FOR_CLASSES | _by_name(
    AreaUnderCurve("roc_auc", terms=losses.auc_influences),
    *(CountMetric(x, formula=own, is_binary=True) for x, own in FORMULAS.items()),
)
FOR_TARGETS = _by_name(
    MeanLoss("neg_mean_squared_error", terms=losses.squared_errors),
    MeanLoss("neg_mean_absolute_error", terms=losses.absolute_errors),
)
FOR_ONE_TARGET = FOR_TARGETS | _by_name(
    RootMeanLoss("neg_root_mean_squared_error", terms=losses.squared_errors),
    RSquared("r2", terms=losses.squared_errors),
    MeanLoss("neg_mean_poisson_deviance", terms=losses.poisson_deviances),
    MeanLoss("neg_mean_gamma_deviance", terms=losses.gamma_deviances),
)
FOR_QUANTILES = _by_name(
    MeanLoss("neg_mean_pinball_loss", terms=losses.pinball_losses),
    Share("coverage", terms=losses.covered),
)


def metric_for(scoring: Any, estimator: Any, data: Dataset | None = None) -> Metric:
    """The metric that `scoring` names. None means accuracy, R², or else `estimator.score`."""
    if scoring is None:
        scoring = {"classifier": "accuracy", "regressor": "r2"}.get(task_of(estimator) or "")
    if isinstance(scoring, list | tuple | set | dict):
        raise ValueError(f"scoring must be one scorer or its name; got several: {scoring!r}.")
    weighted = data is not None and data.weights is not None
    if not isinstance(scoring, str):
        scorer = Scorer.of(check_scoring(estimator, scoring), weighted=weighted)
        if data is not None and data.names_pos_label and scorer.reads_only_predictions:
            warnings.warn(
                "pos_label applies to scores that are given by name. A scorer of your own keeps "
                f"its own, so make it with pos_label={data.pos_label!r} if it takes one.",
                stacklevel=1,
            )
        return Metric(scorer.label, scorer)
    best = 0.0 if scoring.startswith("neg_") else None if scoring in WITHOUT_CEILING else 1.0
    if data is not None:
        if scoring in (suitable := _known_for(data)):
            return replace(suitable[scoring], best=best)
        is_binary = scoring in FOR_TWO_CLASSES or scoring == "jaccard"
        if is_binary and data.strata is not None and len(data.classes) > 2:
            other = "roc_auc_ovr" if scoring == "roc_auc" else f"{scoring}_macro"
            raise ValueError(
                f"{scoring} is for two classes, but y holds {len(data.classes)}. Use {other!r}."
            )
    given = scoring if data is None else with_pos_label(scoring, data)
    return Metric(scoring, Scorer.of(given, weighted=weighted), best)


def _known_for(data: Dataset) -> dict[str, Metric]:
    if data.strata is not None:
        return FOR_TWO_CLASSES if len(data.classes) <= 2 else FOR_CLASSES
    if data.classification:
        return FOR_LABELS
    plain = FOR_ONE_TARGET if data.target.ndim == 1 else FOR_TARGETS
    return plain | FOR_QUANTILES if data.quantiles else plain


def is_row_mean(name: str) -> bool:
    """Whether the score of this name is known to be the mean of its rows' scores."""
    metric = (FOR_CLASSES | FOR_ONE_TARGET).get(name)
    return metric is not None and metric.is_mean


def metrics_for(scoring: Any, estimator: Any, data: Dataset) -> list[Metric]:
    """The metrics of one `scoring`, or of a list or a dict of them."""
    if not isinstance(scoring, list | tuple | Mapping):
        return [metric_for(scoring, estimator, data)]
    if not scoring:
        raise ValueError("scoring is empty. Pass a scorer, its name, or a list of them.")
    found: dict[str, Metric] = {}
    for key, own in scoring.items() if isinstance(scoring, Mapping) else enumerate(scoring):
        metric = metric_for(own, estimator, data)
        name = key if isinstance(key, str) else metric.name
        name = f"{name} #{key}" if name in found else name
        found[name] = replace(metric, name=name)
    return list(found.values())


def with_pos_label(scoring: Any, data: Dataset) -> Any:
    """A `scoring` that scikit-learn can use on these labels. Its own positive class is 1."""
    if not (isinstance(scoring, str) and scoring in WITH_POS_LABEL) or data.pos_label in (None, 1):
        return scoring
    function, options = WITH_POS_LABEL[scoring]
    return make_scorer(function, pos_label=data.pos_label, **options)


def scoring_for_rare_class(estimators: Sequence[Any], data: Dataset) -> str | None:
    """Accuracy cannot see a model improve on a rare class, so there another score judges."""
    if not data.has_rare_class:
        return None
    steps = [predictor(estimator) for estimator in estimators]
    # Weighted classes give probabilities that are wrong on purpose.
    is_weighted = any(part.class_weight for part in parts_with("class_weight", estimators))
    if not is_weighted and all(hasattr(step, "predict_proba") for step in steps):
        return "neg_log_loss"
    ranks = all(any(hasattr(step, method) for method in RANKING) for step in steps)
    return "roc_auc" if ranks and len(data.classes) == 2 else "balanced_accuracy"


def usual_scorings(data: Dataset, *, ranks: bool, has_probabilities: bool) -> list[str]:
    """The names of the scores that people want to see for such a task."""
    if data.task == "regressor":
        plain = ["r2", "neg_root_mean_squared_error", "neg_mean_absolute_error"]
        return list(FOR_QUANTILES) if data.quantiles else plain
    if not data.classification:
        return []
    if data.strata is None:
        return ["accuracy", "f1_micro", "f1_macro", *["average_precision"] * ranks]
    if len(data.classes) == 2:
        names = ["precision", "recall", "f1", *["roc_auc", "average_precision"] * ranks]
    else:
        names = ["f1_macro"]
    return ["accuracy", "balanced_accuracy", *names, *["neg_log_loss"] * has_probabilities]
