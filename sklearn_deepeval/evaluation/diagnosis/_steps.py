"""The steps inside an estimator, each beside its fitted counterpart."""

import math
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline

from ...fusion import Fusible
from .._estimators import grid_of, is_search

SCIKIT_LEARN_BATCH = 200


class Step(NamedTuple):
    """An estimator at a place in a larger one."""

    prefix: str  # What goes before its parameters' names in `set_params`: "" or "name__".
    unfitted: Any
    fitted: Any  # None where a meta-estimator keeps no single fitted copy.
    searched: frozenset[str]  # The full names of the parameters that a search around it sets.

    def value(self, parameter: str) -> Any:
        """The value in force: what "auto" or "scale" came to, where the fitted step tells."""
        value = self.unfitted.get_params()[parameter]
        if parameter == "gamma" and not isinstance(value, Real) and self.fitted is not None:
            # SVMs keep the value to themselves, but their support vectors give nearly the same.
            spread = _variance(self.fitted.support_vectors_) if value == "scale" else 1
            return float(1 / (self.fitted.n_features_in_ * spread))
        return getattr(self.fitted, f"{parameter}_", value) if isinstance(value, str) else value

    def replaced(self, estimator: Any, new: Any) -> Any:
        """A copy of the whole estimator, with another step in this one's place."""
        place = self.prefix.removesuffix("__")
        return clone(clone(estimator).set_params(**{place: new}) if place else new)

    def converged(self) -> bool:
        """Whether fitting ended before `max_iter`, which is negative where there is no limit."""
        done, allowed = getattr(self.fitted, "n_iter_", None), self.value("max_iter")
        return done is not None and (allowed < 0 or np.max(done) < allowed)

    def equal_updates(self, n_rows: int, all_rows: int) -> dict[str, Any]:
        """Parameters that give a network as many updates on some of the rows as it had on all."""
        params: dict[str, Any] = {}
        if isinstance(self.fitted, Fusible):
            params = self.fitted._settings_for_equal_updates(n_rows, all_rows)
        # Each iteration of L-BFGS is one update, on any rows.
        elif (
            isinstance(self.unfitted, MLPClassifier | MLPRegressor)
            and self.value("solver") != "lbfgs"
        ):
            batch = self.value("batch_size")
            batch = int(batch) if isinstance(batch, Integral) else SCIKIT_LEARN_BATCH
            stretch = math.ceil(all_rows / batch) / math.ceil(n_rows / batch)
            counts = {name: self.value(name) for name in ("max_iter", "n_iter_no_change")}
            params = {
                x: round(int(n) * stretch) for x, n in counts.items() if isinstance(n, Integral)
            }
        return {self.prefix + name: value for name, value in params.items()}


def _variance(matrix: Any) -> float:
    return matrix.power(2).mean() - matrix.mean() ** 2 if sparse.issparse(matrix) else matrix.var()


def steps(unfitted: Any, fitted: Any) -> list[Step]:
    """The estimator, and every step within it that `set_params` can reach."""
    found = {"": Step("", unfitted, fitted, _searched("", unfitted))}
    for path, inner in sorted(unfitted.get_params().items()):
        above, separator, name = path.rpartition("__")
        owner = found.get(above + separator)
        is_step = hasattr(inner, "get_params") and not isinstance(inner, type | FrozenEstimator)
        if is_step and owner and path not in owner.searched:
            searched = owner.searched | _searched(f"{path}__", inner)
            found[f"{path}__"] = Step(
                f"{path}__", inner, _fitted_copy(owner.fitted, name), searched
            )
    return list(found.values())


def _searched(prefix: str, step: Any) -> frozenset[str]:
    grid = grid_of(step)
    parts = grid if isinstance(grid, list) else [grid]
    return frozenset(f"{prefix}estimator__{name}" for part in parts for name in part)


def _fitted_copy(owner: Any, name: str) -> Any:
    if isinstance(owner, Pipeline):
        return owner.named_steps.get(name)
    if is_search(owner):
        return getattr(owner, "best_estimator_", None)
    copy = getattr(owner, "named_estimators_", {}).get(name, getattr(owner, f"{name}_", None))
    return copy if hasattr(copy, "n_features_in_") else None
