"""The candidates of a search: which can be fitted, which is chosen, and the table of results."""

import itertools
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._data import Data, Floats
from ._rule import choose, standard_error
from ._scoring import ERROR, SCORE, TRAINING, VALIDATION, unmeasured

FITTED, FAILED = "fitted", "failed"
NOT_COMPUTABLE = "not computable in float64, as features have far outliers"
MOST_SPLITS_LISTED = 10_000


def read_degrees(degrees: Any) -> list[int]:
    values = list(degrees) if isinstance(degrees, Iterable) else []
    if not values or not all(isinstance(value, Integral) and int(value) >= 1 for value in values):
        raise ValueError(
            f"degrees must list whole numbers from 1, such as range(1, 11), got {degrees!r}."
        )
    return sorted({int(value) for value in values})


def read_alphas(alphas: Any) -> list[float]:
    values = list(alphas) if isinstance(alphas, Iterable) else [alphas]
    if not values or not all(isinstance(a, Real) and 0 <= float(a) < np.inf for a in values):
        raise ValueError(
            f"alphas must list finite penalties from 0, such as [0.1, 1, 10], got {alphas!r}."
        )
    return list(dict.fromkeys(map(float, values)))


@dataclass
class Candidates:
    """A grid of degrees by penalties, with what is known of each."""

    degrees: list[int]
    alphas: list[float]  # A single zero if no penalty is being chosen.
    n_terms: list[int]  # For each degree.
    status: NDArray[Any]  # (degrees, alphas): FITTED, or why not.
    measured: Floats  # (measure, side, degrees, alphas, splits)
    seconds: Floats  # (mean and deviation, to fit and to score, degrees, alphas)

    @classmethod
    def plan(
        cls,
        degrees: list[int],
        alphas: list[float],
        n_terms: list[int],
        *,
        max_terms: int,
        max_unpenalised_terms: float,
        n_splits: int,
    ) -> "Candidates":
        """Mark what cannot be fitted, and raise if that is everything."""
        status = np.full((len(degrees), len(alphas)), FITTED, dtype=object)
        for row, (degree, count) in enumerate(zip(degrees, n_terms, strict=True)):
            if count > max_terms:
                status[row] = f"{count:,} terms exceed max_terms={max_terms}"
            elif degree > 1 and count > max_unpenalised_terms:
                reason = f"{count:,} terms exceed the {max_unpenalised_terms:,} training rows"
                status[row, np.equal(alphas, 0)] = reason
        _check_any_fitted(status, degrees)
        measured, seconds = unmeasured(*status.shape, n_splits), np.zeros((2, 2, *status.shape))
        return cls(degrees, alphas, n_terms, status, measured, seconds)

    def runs_of_alphas(self) -> list[slice]:
        """The columns, cut so that a penalty of zero stands alone."""
        cuts = [0, *(1 + np.flatnonzero(np.diff(np.sign(self.alphas)))).tolist(), len(self.alphas)]
        return [slice(*ends) for ends in itertools.pairwise(cuts)]

    def feasible_degrees(self, column: int = 0) -> list[int]:
        """The degrees to fit at one penalty. They are always the lowest ones."""
        return self.degrees[: np.count_nonzero(self.status[:, column] == FITTED)]

    def give_up(self, rows: slice, columns: slice) -> None:
        """Mark candidates whose measurements were lost in rounding, and raise if that is all."""
        self.status[rows, columns], self.measured[:, :, rows, columns] = NOT_COMPUTABLE, np.nan
        _check_any_fitted(self.status, self.degrees)

    def pick(self, rule: str, negligible_error: float) -> tuple[int, int]:
        """The row and column of the candidate that the rule picks."""
        simplest_first = np.argsort(self.alphas)[::-1]
        errors = self.measured[ERROR, VALIDATION].mean(axis=-1)[:, simplest_first].ravel()
        scores = self.measured[SCORE, VALIDATION][:, simplest_first].reshape(len(errors), -1)
        # Models that are exact but for rounding tie, whatever the scorer makes of the rounding.
        exact = np.flatnonzero((errors <= negligible_error) & np.isfinite(scores).all(axis=1))
        scores[exact[1:]] = np.nan
        row, rank = divmod(choose(scores, rule=rule), len(self.alphas))
        return row, int(simplest_first[rank])

    def warn_if_cut_short(self, negligible_error: float) -> None:
        """Warn if the scores were still improving where the degrees that could be tried end."""
        row, column = self.pick("best", negligible_error)
        untried = self.status[row + 1 :, column]
        if len(untried) == 0 or untried[0].startswith((FITTED, FAILED)):
            return
        if self.measured[ERROR, VALIDATION, row, column].mean() > max(negligible_error, 0):
            warnings.warn(
                f"Degree {self.degrees[row]} scored best, but degrees {self.degrees[row + 1 :]} "
                f"were not fitted and might do better: at degree {self.degrees[row + 1]}, "
                f"{untried[0]}. {_cure(untried[0])}",
                stacklevel=4,
            )

    def results(self, *, with_alpha: bool, j_per_error: float) -> dict[str, Any]:
        """`cv_results_`: the keys of `GridSearchCV`, then our own."""
        measured = self.measured.reshape(2, 2, self.status.size, -1)
        n_splits = measured.shape[-1]
        params = {"degree": np.repeat(self.degrees, len(self.alphas))}
        if with_alpha:
            params["alpha"] = np.tile(self.alphas, len(self.degrees))

        results: dict[str, Any] = {
            f"{statistic}_{step}_time": self.seconds[i, j].ravel()
            for j, step in enumerate(["fit", "score"])
            for i, statistic in enumerate(["mean", "std"])
        }
        with np.errstate(over="ignore", invalid="ignore"):
            means = measured.mean(axis=-1)
            results |= {f"param_{name}": values for name, values in params.items()}
            results["params"] = [
                {name: values[index].item() for name, values in params.items()}
                for index in range(self.status.size)
            ]
            for side, name in [(VALIDATION, "test"), (TRAINING, "train")]:
                if n_splits <= MOST_SPLITS_LISTED:
                    by_split = enumerate(measured[SCORE, side].T.copy())
                    results |= {f"split{k}_{name}_score": scores for k, scores in by_split}
                results[f"mean_{name}_score"] = means[SCORE, side]
                results[f"std_{name}_score"] = measured[SCORE, side].std(axis=1)
            spread = standard_error(measured[ERROR, VALIDATION])

        return results | {
            "rank_test_score": _ranks(means[SCORE, VALIDATION]),
            # Floats, since the count for a degree that was not fitted can pass 2⁶³.
            "terms": np.repeat([float(min(n, 10**308)) for n in self.n_terms], len(self.alphas)),
            "J_train": j_per_error * means[ERROR, TRAINING],
            "J_cv": j_per_error * means[ERROR, VALIDATION],
            "J_cv_se": j_per_error * spread,
            "status": self.status.ravel().astype(str),
        }


def rounding_error(data: Data) -> float:
    """The mean squared error that rounding alone may leave in an exact fit."""
    # Residuals of 1e-11 of the targets' spread, or some 15 units in the last place of their mean.
    return float(np.mean(1e-22 * data.target_variance + 1e-29 * data.target_mean**2))


def _ranks(scores: Floats) -> NDArray[np.int32]:
    """1 for the highest score; equal scores share a rank, and undefined ones come last."""
    losses = np.where(np.isfinite(scores), -scores, np.inf)
    return (np.searchsorted(np.sort(losses), losses) + 1).astype(np.int32)


def _check_any_fitted(status: NDArray[Any], degrees: list[int]) -> None:
    if not (status == FITTED).any():
        why = status[0, 0]
        raise ValueError(f"No degree can be fitted: at degree {degrees[0]}, {why}. {_cure(why)}")


def _cure(reason: str) -> str:
    if reason == NOT_COMPUTABLE:
        return "Take logarithms of skewed features, and replace codes such as -9999."
    if "max_terms" in reason:
        return "Raise max_terms, or use fewer features or lower degrees."
    return "Pass alphas for a ridge penalty, or use more rows or lower degrees."
