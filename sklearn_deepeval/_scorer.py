"""A user's `scoring`, as one function that takes weights."""

import inspect
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from sklearn.metrics import get_scorer, make_scorer
from sklearn.utils.metadata_routing import get_routing_for_object

MadeScorer: Any = type(make_scorer(max))


@dataclass(frozen=True)
class Scorer:
    """Higher is better."""

    function: Callable[..., float]
    name: str | None  # scikit-learn's, if the user gave that
    takes_weights: bool

    @classmethod
    def of(cls, scoring: Any, *, weighted: bool) -> Self:
        if not (isinstance(scoring, str) or callable(scoring)):
            raise ValueError(f"scoring must be one scorer or its name, got {scoring!r}.")
        function = get_scorer(scoring)
        takes_weights = weighted and accepts_weights(function)
        if weighted and not takes_weights:
            warnings.warn(
                f"The scorer {scoring!r} takes no sample_weight, so its scores are unweighted.",
                stacklevel=3,
            )
        return cls(function, scoring if isinstance(scoring, str) else None, takes_weights)

    @property
    def reads_only_predictions(self) -> bool:
        """Any other function may read X, or anything about the model."""
        return isinstance(self.function, MadeScorer)

    @property
    def label(self) -> str:
        """What a report calls it. Only its `repr` shows which function a scorer was made from."""
        made = re.match(r"make_scorer\(<?(\w+)>?(, greater_is_better=False)?", repr(self.function))
        own = getattr(self.function, "__name__", "score").strip("<>")
        return self.name or ("neg_" * bool(made[2]) + made[1] if made else own)

    def __call__(self, model: Any, X: Any, y: Any, weights: Any) -> float:
        given = {"sample_weight": weights} if self.takes_weights else {}
        return self.function(model, X, y, **given)


def accepts_weights(scorer: Callable[..., float]) -> bool:
    """For a scorer from `make_scorer`, its metric decides."""
    if isinstance(scorer, MadeScorer):
        return "sample_weight" in get_routing_for_object(scorer).score.requests
    return "sample_weight" in inspect.signature(scorer).parameters
