"""From an estimator and a table of knobs to the estimators that are worth trying."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline

from .._estimators import final_step
from .._fitting import first_line
from .._searches import magnitude
from .._tables import table_of
from ..baselines import Aim
from ..dataset import Dataset
from ._knobs import (
    CURES,
    FEWER_FEATURES,
    KNOBS,
    LONGER_TRAINING,
    MORE_CAPACITY,
    POLYNOMIAL_FEATURES,
    Knob,
)
from ._steps import Step, steps
from ._targets import target_remedies
from .features import QuadraticFeatures, StrongestFeatures


class Remedy(NamedTuple):
    """An estimator to try in place of the user's."""

    name: str
    estimator: Any
    cures: str | None  # The fault that it points to if it works, where that is known beforehand.
    cost: float = 1.0  # A guess at its time, in multiples of the original's.


class Request(NamedTuple):
    """What the `remedies` argument asks for."""

    automatic: bool
    knobs: list[Knob]
    estimators: dict[str, Any]

    @classmethod
    def parse(cls, remedies: Any, estimator: Any) -> "Request":
        items = remedies if isinstance(remedies, list | tuple) else [remedies] if remedies else []
        automatic, knobs = False, []
        estimators: dict[str, Any] = {}
        for item in items:
            if isinstance(item, Knob):
                knobs.append(_checked(item, estimator))
            elif isinstance(item, Mapping) and all(
                hasattr(value, "fit") for value in item.values()
            ):
                estimators.update(item)
            elif isinstance(item, str) and item == "auto":
                automatic = True
            else:
                raise ValueError(
                    "remedies must be 'auto', a Knob, a dict of estimators by name, a list of "
                    f"those, or None; got {item!r:.80}."
                )
        return cls(automatic, knobs, estimators)


def _checked(knob: Knob, estimator: Any) -> Knob:
    """Refuse a user's knob that fits nothing, which is more likely a slip than a wish."""
    if not any(knob.applies_to(step.unfitted) for step in steps(estimator, None)):
        raise ValueError(
            f"No step of the estimator is a {knob.estimator} with the parameter "
            f"{knob.parameter!r}. Check that Knob's class and spelling."
        )
    return knob


def propose(
    request: Request, estimator: Any, fitted: Any, data: Dataset, aim: Aim
) -> tuple[list[Remedy], dict[str, str]]:
    """The remedies to try, and the reason for each that cannot be."""
    remedies = [Remedy(str(name), clone(own), None) for name, own in request.estimators.items()]
    skipped = {}
    found = list(steps(estimator, fitted))
    for knob in (*request.knobs, *(KNOBS if request.automatic else ())):
        for step in found:
            if not knob.applies_to(step.unfitted):
                continue
            try:
                remedies += _turn(knob, step, estimator)
            except (
                TypeError,
                ValueError,
                AttributeError,
            ) as error:  # Such as arithmetic on "auto".
                skipped[f"{knob.remedy}: {knob.parameter}"] = first_line(error)
    if request.automatic and data.task == "regressor":
        remedies += [
            Remedy(name, changed, None)
            for name, changed in target_remedies(estimator, found, data, aim)
        ]
    if request.automatic:
        table = None if data.pairwise else table_of(data.X)
        if isinstance(estimator, Pipeline) or (table is not None and table.ndim == 2):
            expands = any(hasattr(step.unfitted, "interaction_only") for step in found)
            remedies += _feature_remedies(estimator, fitted, data, add_products=not expands)
        else:
            skipped["fewer or polynomial features"] = "X is not a table of features."
    return list({remedy.name: remedy for remedy in remedies}.values()), skipped


def _turn(knob: Knob, step: Step, estimator: Any) -> Iterator[Remedy]:
    cures = CURES.get(knob.remedy)
    if knob.parameter is None:
        for new in knob.values(step.unfitted):
            yield Remedy(f"{knob.remedy}: {final_step(new)}", step.replaced(estimator, new), cures)
        return
    key = step.prefix + knob.parameter
    if key in step.searched or _has_no_effect(knob, step):
        return
    now = step.value(knob.parameter)
    for new in knob.values(now):
        changed = clone(estimator).set_params(**{key: new})
        # The step's name is shown only where another step has a parameter of the same name.
        namesakes = [
            name for name in estimator.get_params() if name.endswith(f"__{knob.parameter}")
        ]
        shown = key if namesakes[1:] else knob.parameter
        yield Remedy(f"{knob.remedy}: {shown}={new}", changed, cures, _cost(knob, now, new))


def _has_no_effect(knob: Knob, step: Step) -> bool:
    if knob.parameter == "gamma":
        return getattr(step.unfitted, "kernel", None) in ("linear", "precomputed")
    if (
        isinstance(step.unfitted, LogisticRegression)
        and knob in KNOBS
        and knob.parameter in ("C", "alpha")
    ):
        # alpha is 1 / C, and only one of the two may be set.
        uses_c = step.unfitted.C != "deprecated" or f"{step.prefix}C" in step.searched
        return uses_c != (knob.parameter == "C")
    return knob.parameter == "max_iter" and step.converged()


def _cost(knob: Knob, now: Any, new: Any) -> float:
    before, after = magnitude(now), magnitude(new)
    if knob.remedy in {LONGER_TRAINING, "more trees"} and before and after:
        return after / before
    return 4.0 if knob.remedy in {MORE_CAPACITY, POLYNOMIAL_FEATURES} else 1.0


def _feature_remedies(
    estimator: Any, fitted: Any, data: Dataset, *, add_products: bool
) -> list[Remedy]:
    width = getattr(final_step(fitted), "n_features_in_", 2)
    remedies = [
        Remedy(
            f"{FEWER_FEATURES}: the strongest {share:.0%}",
            _before_last_step(
                estimator, StrongestFeatures(share, classification=data.classification)
            ),
            CURES[FEWER_FEATURES],
        )
        for share, least_width in {0.5: 2, 0.1: 20}.items()
        if width >= least_width
    ]
    if add_products:
        quadratic = _before_last_step(
            estimator, QuadraticFeatures(classification=data.classification)
        )
        name = f"{POLYNOMIAL_FEATURES}: squares and products"
        remedies.append(
            Remedy(name, quadratic, CURES[POLYNOMIAL_FEATURES], max(2, min(width, 30) / 2))
        )
    return remedies


def _before_last_step(estimator: Any, step: Any) -> Pipeline:
    estimator = clone(estimator)
    pipeline = estimator if isinstance(estimator, Pipeline) else Pipeline([("model", estimator)])
    name = type(step).__name__.lower()
    while name in pipeline.named_steps:
        name += "+"
    return pipeline.set_params(steps=[*pipeline.steps[:-1], (name, step), pipeline.steps[-1]])
