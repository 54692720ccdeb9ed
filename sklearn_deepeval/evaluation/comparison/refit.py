"""A rule by which a search picks its winner."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ...polynomial import choose
from .._searches import candidate_scores, magnitude

# Parameters that make a model simpler as they grow.
RESTRAINTS = re.compile(
    r"(.*__)?(\w*alpha|\w*lambda|dropout|weight_decay|l2_regularization|stochastic_depth|epsilon"
    r"|n_neighbors|min_samples_\w+|min_impurity_decrease|min_child_\w+|var_smoothing|reg_param)"
)


@dataclass(frozen=True)
class OneStandardError:
    """The `refit` callable that `one_standard_error` returns."""

    parameter: str
    metric: str
    simpler: str

    def __call__(self, cv_results: Mapping[str, Any]) -> int:
        candidates, scores = candidate_scores(cv_results, self.metric)
        sizes = np.array([self._size(cv_results["params"][index]) for index in candidates])
        order = np.lexsort([-scores.mean(axis=1), sizes if self.simpler == "lower" else -sizes])
        return int(candidates[order[choose(scores[order], rule="one_standard_error")]])

    def _size(self, params: Mapping[str, Any]) -> float:
        if self.parameter not in params:
            raise ValueError(
                f"one_standard_error({self.parameter!r}) needs that parameter in every candidate, "
                f"but one has only {list(params)}."
            )
        size = magnitude(params[self.parameter])
        if size is None:
            raise ValueError(
                f"{self.parameter}={params[self.parameter]!r} is not a number, so it cannot be "
                "ranked by simplicity. Name a numeric parameter."
            )
        return size


def one_standard_error(
    parameter: str, *, metric: str = "score", simpler: Literal["auto", "lower", "higher"] = "auto"
) -> OneStandardError:
    """A `refit` for a search: the simplest candidate within one standard error of the best.

    Such a search has no `best_score_`: read `cv_results_["mean_test_score"][search.best_index_]`.

    Parameters
    ----------
    parameter : str
        The searched parameter that sets complexity. Among equally simple candidates the best wins.
    metric : str, default="score"
        The metric that chooses, if the search has several.
    simpler : {"auto", "lower", "higher"}, default="auto"
        Which values are simpler. "auto" is "higher" for well-known restraints, such as `alpha`,
        `dropout`, `weight_decay`, `n_neighbors` and `min_samples_leaf`, and otherwise "lower".

    Returns
    -------
    callable
        Maps `cv_results_` to the index of a candidate, and can be pickled.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> tree, grid = DecisionTreeClassifier(random_state=0), {"max_depth": [1, 3, 10, None]}
    >>> search = GridSearchCV(tree, grid, refit=one_standard_error("max_depth"))
    >>> search.fit(*load_iris(return_X_y=True)).best_params_
    {'max_depth': 3}
    """
    if not isinstance(parameter, str):
        raise TypeError(
            "Call one_standard_error with a parameter's name, as in "
            f"refit=one_standard_error('max_depth'); got {type(parameter).__name__}."
        )
    if simpler not in {"auto", "lower", "higher"}:
        raise ValueError(f"simpler must be 'auto', 'lower' or 'higher'; got {simpler!r}.")
    if simpler == "auto":
        simpler = "higher" if RESTRAINTS.fullmatch(parameter) else "lower"
    return OneStandardError(parameter, metric, simpler)
