"""Least squares and ridge for every degree at once, from one triangle."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import blas

from ._basis import Basis
from ._data import Data, Floats, Indices
from ._triangles import DEPENDENT, condition, factor, independent_columns, keep_columns, merge


@dataclass(frozen=True)
class Design:
    """How rows become the matrix [terms, targets]."""

    basis: Basis
    offset: Floats  # Taken off the targets, so that a large mean costs no digits.

    @classmethod
    def of(cls, data: Data, degree: int, interaction_only: bool, *, ridge: bool) -> Self:
        make_basis = Basis.standardised if ridge else Basis.stable
        return cls(make_basis(data, degree, interaction_only), data.target_mean)

    @property
    def n_terms(self) -> int:
        return len(self.basis.terms)

    def matrix(self, data: Data) -> Floats:
        """[terms, targets], each row times the root of its weight."""
        matrix = self.basis.expand(data.X, spare_columns=len(self.offset))
        matrix[:, self.n_terms :] = data.targets - self.offset
        return data.weighted(matrix)

    def triangle(self, data: Data) -> Floats:
        """The R of the matrix, which is never held whole."""
        return merge(factor(self.matrix(chunk)) for chunk in data.chunks(self.n_terms))

    def spreads(self, triangle: Floats) -> Floats:
        """Each term's standard deviation; zero if it is constant within rounding."""
        # The first term is 1, so the first row holds the means and the others what varies.
        terms = triangle[:, : self.n_terms]
        varying = np.linalg.norm(terms[1:], axis=0)
        return np.where(varying > DEPENDENT * np.abs(terms[0]), varying / abs(terms[0, 0]), 0)

    def solve(self, triangle: Floats, alpha: float, spreads: Floats | None = None) -> "Solution":
        """Least squares or, with a positive `alpha`, ridge on terms scaled by their `spreads`."""
        if alpha == 0:
            kept = independent_columns(triangle[:, : self.n_terms], self.basis.rounding)
            return self.solve_with(triangle, kept)
        spreads = self.spreads(triangle) if spreads is None else spreads
        kept = np.r_[0, np.flatnonzero(spreads)]
        penalty = np.sqrt(alpha) * spreads[kept]
        prior = np.diag(np.r_[penalty, np.zeros_like(self.offset)]).T
        penalised = merge([prior, keep_columns(triangle, kept, self.n_terms)])
        return Solution(self, kept, penalised, penalty)

    def solve_with(self, triangle: Floats, kept: Indices) -> "Solution":
        """Least squares on the given terms."""
        return Solution(self, kept, keep_columns(triangle, kept, self.n_terms), None)

    def mean_loss(self, data: Data, coef: Floats, loss: np.ufunc) -> Floats:
        """The mean loss as (..., targets), for coefficients as (terms, ..., targets)."""
        total = np.zeros(coef[0].size)
        for chunk in data.chunks(self.n_terms):
            matrix = self.matrix(replace(chunk, weights=None))
            if not np.isfinite(matrix).all():  # Degrees without the overflowed terms are unharmed.
                np.nan_to_num(matrix, copy=False)
            losses = loss(_residuals(matrix, coef)).reshape(-1, len(chunk))
            total += (losses if chunk.weights is None else losses * chunk.weights).sum(axis=1)
        return total.reshape(coef.shape[1:]) / data.total_weight


def mean_squared_errors(triangle: Floats, coef: Floats) -> Floats:
    """`mean_loss` of the squares, from the triangle of the rows."""
    total_weight = triangle[0, 0] ** 2  # The first term is 1.
    return np.square(_residuals(triangle, coef)).sum(axis=-1) / total_weight


def _residuals(matrix: Floats, coef: Floats) -> Floats:
    """Residuals as (..., targets, rows)."""
    n_terms = len(coef)
    fitted = blas.dgemm(1.0, matrix[:, :n_terms], coef.reshape(n_terms, -1)).T
    return fitted.reshape(*coef.shape[1:], -1) - matrix[:, n_terms:].T


@dataclass(frozen=True)
class Solution:
    """A solved problem. The leading block of its triangle solves each lower degree."""

    design: Design
    kept: Indices  # The terms in use; the others get a coefficient of zero.
    triangle: Floats  # Of [kept terms, targets], with the penalty's rows.
    penalty: Floats | None  # The diagonal of those rows.

    @property
    def R(self) -> Floats:
        return self.triangle[: len(self.kept), : len(self.kept)]

    @property
    def rotated_targets(self) -> Floats:
        """Qᵀy, as (kept terms, targets)."""
        return self.triangle[: len(self.kept), len(self.kept) :]

    @property
    def condition(self) -> float:
        return condition(self.R)

    def ranks(self, degrees: Sequence[int]) -> Indices:
        """How many kept terms each degree has."""
        return np.searchsorted(self.kept, [self.design.basis.size(degree) for degree in degrees])

    def coef(self, degrees: Sequence[int]) -> Floats:
        """Coefficients as (terms, degrees, targets)."""
        in_degree = np.arange(len(self.kept))[:, None] < self.ranks(degrees)
        return self.back_substitute(in_degree[..., None] * self.rotated_targets[:, None])

    def back_substitute(self, rotated: Floats) -> Floats:
        """Coefficients of all terms, from right-hand sides as (kept terms, models, targets)."""
        solved = blas.dtrsm(1.0, self.R, rotated.reshape(len(rotated), -1))
        coef = np.zeros((self.design.n_terms, *rotated.shape[1:]))
        coef[self.kept] = solved.reshape(rotated.shape)
        return coef
