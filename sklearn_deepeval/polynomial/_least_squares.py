"""Validating least squares and ridge without a fit for each candidate."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas
from sklearn.base import BaseEstimator

from .._scorer import Scorer
from ._candidates import Candidates
from ._data import Data, Floats, chunks
from ._precision import count_computable
from ._scoring import ERROR, SCORE, TRAINING, VALIDATION, score, unmeasured
from ._solving import Design, Solution, mean_squared_errors
from ._splits import Splits
from ._triangles import merge, merge_all_but_each
from .regression import fitted_model

# A training set gets a basis of its own if the shared one is ill conditioned on it, and
# markedly more so than on all rows. That is so when it lacks an outlier or a rare value.
ILL_CONDITIONED = 1e6
MARKEDLY = 100
# A row with a leverage this close to 1 is refitted, since the closed form would divide by noise.
LEVERAGE_MARGIN = 1e-7
# On one row, these scores are all minus the absolute error.
ABSOLUTE_ON_ONE_ROW = (
    "neg_mean_absolute_error",
    "neg_median_absolute_error",
    "neg_root_mean_squared_error",
)


def measure_least_squares(
    candidates: Candidates,
    data: Data,
    splits: Splits,
    scorer: Scorer | None,
    interaction_only: bool,
    *,
    fixed_scaling: bool,
) -> Solution | None:
    """Fill in the measurements, and return least squares on all rows if it was solved."""
    whole = None
    for columns in candidates.runs_of_alphas():
        while degrees := candidates.feasible_degrees(columns.start):
            start = time.perf_counter()
            search = LinearSearch(
                data, degrees, candidates.alphas[columns], interaction_only, scorer
            )
            measured = candidates.measured[:, :, : len(degrees), columns]
            search.measure(splits, measured, fixed_scaling=fixed_scaling)
            # The candidates are solved and scored together, so they share the time.
            share = (time.perf_counter() - start) / measured[0, 0].size
            candidates.seconds[0, 0, : len(degrees), columns] = share
            if (n_right := search.count_computable()) == len(degrees):
                whole = search.whole or whole
                break
            # The higher degrees spoiled the basis that the folds shared, so the rest go again.
            candidates.give_up(slice(n_right, len(degrees)), columns)
    return whole


@dataclass
class LinearSearch:
    """Measures degrees by penalties, which are either all positive or a single zero."""

    data: Data
    degrees: Sequence[int]
    alphas: Sequence[float]
    interaction_only: bool
    scorer: Scorer | None
    whole: Solution | None = None  # Least squares on all rows, if the search came by it.
    refusal: ValueError | None = None  # The scorer's first, as of a count predicted below zero.

    @property
    def ridge(self) -> bool:
        return self.alphas[0] > 0

    def measure(self, splits: Splits, measured: Floats, *, fixed_scaling: bool) -> None:
        """Fill in measurements of shape (measure, side, degrees, alphas, splits)."""
        # Far outside the training range high powers overflow, and those degrees simply lose.
        with np.errstate(over="ignore", invalid="ignore"):
            if splits.is_leave_one_out and (fixed_scaling or not self.ridge):
                self._leave_one_out(splits, measured)
            elif not self.ridge and splits.are_folds:
                self._folds(splits, measured)
            else:
                for split in range(len(splits)):
                    measured[..., split] = self._one_split(splits, split)
        if self.refusal and np.isnan(measured[SCORE, VALIDATION]).any(axis=-1).all():
            raise self.refusal

    def count_computable(self) -> int:
        """How many of the degrees `measure` got right. A penalty or a lone feature loses none."""
        if self.ridge or self.data.X.shape[1] == 1:
            return len(self.degrees)
        if self.whole is None:
            design = self._design(self.data)
            self.whole = design.solve(design.triangle(self.data), alpha=0)
        return count_computable(self.whole, self.data, self.degrees)

    def _score(self, model: BaseEstimator, data: Data) -> float:
        assert self.scorer is not None
        try:
            return score(self.scorer, model, data)
        except ValueError as refusal:
            self.refusal = self.refusal or refusal
            return np.nan

    def _design(self, data: Data) -> Design:
        return Design.of(data, max(self.degrees), self.interaction_only, ridge=self.ridge)

    def _coef(self, design: Design, triangle: Floats, spreads: Floats | None = None) -> Floats:
        """Every candidate's coefficients, as (terms, degrees, alphas, targets)."""
        solutions = (design.solve(triangle, alpha, spreads) for alpha in self.alphas)
        return np.stack([solution.coef(self.degrees) for solution in solutions], axis=2)

    def _one_split(
        self, splits: Splits, split: int, scaling: tuple[Design, Floats] | None = None
    ) -> Floats:
        """Measure a split from its own training rows, or under a given scaling."""
        training, validation = (self.data[rows] for rows in splits[split])
        design, spreads = scaling or (self._design(training), None)
        triangle = design.triangle(training)
        coef = self._coef(design, triangle, spreads)
        errors = mean_squared_errors(triangle, coef), design.mean_loss(validation, coef, np.square)
        return self._measurements(design, coef, errors, splits, split)

    def _folds(self, splits: Splits, measured: Floats) -> None:
        """Factor each fold once, and merge the small triangles for each training set."""
        design = self._design(self.data)
        folds = [design.triangle(self.data[rows]) for rows in splits.validation]
        self.whole = design.solve(merge(folds), alpha=0)
        worst_condition = max(ILL_CONDITIONED, MARKEDLY * self.whole.condition)

        for split, others in enumerate(merge_all_but_each(folds)):
            solution = design.solve_with(others, self.whole.kept)
            if solution.condition >= worst_condition:
                measured[..., split] = self._one_split(splits, split)
                continue
            coef = solution.coef(self.degrees)[:, :, None]
            errors = [mean_squared_errors(side, coef) for side in (others, folds[split])]
            measured[..., split] = self._measurements(design, coef, errors, splits, split)

    def _leave_one_out(self, splits: Splits, measured: Floats) -> None:
        """Every row's error without a refit, from its residual and its leverage."""
        design = self._design(self.data)
        triangle = design.triangle(self.data)
        coef = self._coef(design, triangle)
        errors = mean_squared_errors(triangle, coef)
        for column, alpha in enumerate(self.alphas):
            solution = design.solve(triangle, alpha)
            totals = errors[:, column].mean(axis=1) * self.data.total_weight
            for rows in chunks(len(self.data), design.n_terms):
                measured[..., column, rows] = self._without_each(solution, alpha, totals, rows)
        self.whole = None if self.ridge else solution

        scaling = (design, design.spreads(triangle)) if self.ridge else None
        for row in np.flatnonzero(np.isnan(measured[ERROR, VALIDATION]).any(axis=(0, 1))).tolist():
            measured[..., row] = self._one_split(splits, row, scaling)
        if self.scorer:  # Scoring n training sets would take n² time, so all rows stand in.
            measured[SCORE, TRAINING] = self._scores(design, coef, errors, self.data)[..., None]

    def _without_each(
        self, solution: Solution, alpha: float, totals: Floats, rows: slice
    ) -> Floats:
        """Measurements as (measure, side, degrees, rows); NaN where a leverage is too near 1."""
        design, data = solution.design, self.data[rows]
        weights = np.ones(len(data)) if data.weights is None else data.weights
        matrix = design.matrix(data)
        targets = matrix[:, design.n_terms :]
        Q = blas.dtrsm(1.0, solution.R, matrix[:, solution.kept], side=1)
        if solution.penalty is not None:  # The rows of Q that belong to the penalty.
            P = blas.dtrsm(1.0, solution.R, np.diag(solution.penalty), side=1)

        measured = unmeasured(len(self.degrees), len(data))
        for index, rank in enumerate(solution.ranks(self.degrees)):
            q, rotated = Q[:, :rank], solution.rotated_targets[:rank]
            slack = 1 - np.einsum("rk,rk->r", q, q)[:, None]  # 1 − leverage
            slack[slack < LEVERAGE_MARGIN] = np.nan
            missed = (targets - q @ rotated) / slack
            # How the training rows' sum of squares changes when the row leaves them.
            change = -slack * missed**2
            if solution.penalty is not None:
                pull = q @ P[:rank, :rank].T
                change += 2 * missed * (pull @ (P[:rank, :rank] @ rotated))
                change -= missed**2 * np.einsum("rk,rk->r", pull, pull)[:, None]
            remaining = np.maximum(totals[index] + change.mean(axis=1), 0)
            measured[ERROR, TRAINING, index] = remaining / (self.data.total_weight - weights)
            measured[ERROR, VALIDATION, index] = np.mean(missed**2, axis=1) / weights

            scores = measured[SCORE, VALIDATION, index]
            if self.scorer and self.scorer.name in ABSOLUTE_ON_ONE_ROW:
                scores[:] = -np.abs(missed).mean(axis=1) / np.sqrt(weights)
            elif self.scorer:
                without = np.zeros((len(solution.kept), *missed.shape))
                without[:rank] = rotated[:, None] - q.T[..., None] * missed
                coef = solution.back_substitute(without)
                for row in np.flatnonzero(np.isfinite(slack)):
                    model = fitted_model(design, coef[:, row], data, self.degrees[index], alpha)
                    scores[row] = self._score(model, data[row : row + 1])
        return measured

    def _measurements(
        self, design: Design, coef: Floats, errors: Sequence[Floats], splits: Splits, split: int
    ) -> Floats:
        """A split's measurements, from each side's mean squared error for each target."""
        measured = unmeasured(len(self.degrees), len(self.alphas))
        measured[ERROR] = np.mean(errors, axis=-1)
        if self.scorer:
            for side, rows in enumerate(splits[split]):
                measured[SCORE, side] = self._scores(design, coef, errors[side], self.data[rows])
        return measured

    def _scores(self, design: Design, coef: Floats, errors: Floats, data: Data) -> Floats:
        """The user's score as (degrees, alphas). The commonest need no call for each candidate."""
        assert self.scorer is not None
        match self.scorer.name:
            case "neg_root_mean_squared_error":
                return -np.sqrt(errors).mean(axis=-1)
            case "neg_mean_absolute_error":
                return -design.mean_loss(data, coef, np.abs).mean(axis=-1)
            case "r2" if np.ptp(data.targets, axis=0).all():
                return 1 - (errors / data.target_variance).mean(axis=-1)
        scores = np.empty(coef.shape[1:3])
        for i, j in np.ndindex(scores.shape):
            model = fitted_model(design, coef[:, i, j], data, self.degrees[i], self.alphas[j])
            scores[i, j] = self._score(model, data) if np.isfinite(errors[i, j]).all() else np.nan
        return scores
