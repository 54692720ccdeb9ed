"""Regularised least squares that chooses its own strength, by cross-validation within its rows.

Each solver has one problem for each fold that is left out, and last the whole one. A basis is a
sparse matrix of shape (pieces, slopes), which ties some pieces to one slope and leaves others out.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ...inputs import Floats, Indices

_PENALTIES = np.r_[1e-7, 1e-5, np.logspace(-3, 4, 15), np.inf]
_LEAST_SPREAD = 0.5  # Rare indicators are not scaled up, so they are penalised more.
_MAX_STEPS, _PATIENCE = 100, 3


class Line(NamedTuple):
    error: float
    slopes: Floats  # (problems, pieces, outputs), on centred pieces
    level: Floats  # (outputs,)
    left_out: Floats  # (rows, outputs): each row's prediction from the other folds


class Solver(ABC):
    """`dropout` is each piece's probability of being absent from a new row. In expectation it is a
    penalty that cross-validation cannot remove, so that no two large slopes cancel each other.
    """

    def __init__(
        self, pieces: Any, bases: list[Any], weights: Floats, folds: list[Indices], dropout: Floats
    ) -> None:
        self.pieces, self.weights, self.folds = pieces, weights, folds
        shares = (weights / len(weights)).astype(pieces.dtype)
        self.centre = shares @ pieces
        if sparse.issparse(pieces):
            squares = shares @ (pieces * pieces)
        else:
            squares = np.einsum("i,ij,ij->j", shares, pieces, pieces)
        self.min_penalties = len(weights) * dropout * squares
        variances = np.maximum(squares - self.centre**2, 0)
        self.bases = [
            basis @ sparse.diags_array(1 / np.maximum(np.sqrt(variances @ basis), _LEAST_SPREAD))
            for basis in bases
        ]

    def solve(self, values: Floats, level: Floats) -> Line:
        """`values` are centred: (rows, outputs), or with a first axis of problems."""
        each = np.broadcast_to(values, (len(self.folds) + 1, *values.shape[-2:]))
        lines = (Line(error, slopes, level, out) for error, slopes, out in self._best(each))
        return min(lines, key=lambda line: line.error)

    def predict(self, slopes: Floats) -> Floats:
        """From (problems, pieces, outputs) to (problems, rows, outputs)."""
        columns = slopes.transpose(1, 0, 2).reshape(slopes.shape[1], -1).astype(self.pieces.dtype)
        outputs = self.pieces @ columns - self.centre @ columns
        return outputs.reshape(-1, len(slopes), slopes.shape[2]).transpose(1, 0, 2)

    def _left_out(self, by_problem: Floats) -> Floats:
        picked = np.empty(by_problem.shape[1:], by_problem.dtype)
        for fold, own in zip(self.folds, by_problem, strict=False):
            picked[fold] = own[fold]
        return picked

    @abstractmethod
    def _best(self, values: Floats) -> Any:
        """For each basis: the least error, its slopes and its left-out predictions."""


class Ridge(Solver):
    """Exact, for few pieces and outputs."""

    def __init__(
        self, pieces: Any, bases: list[Any], weights: Floats, folds: list[Indices], dropout: Floats
    ) -> None:
        dense = pieces.toarray() if sparse.issparse(pieces) else pieces
        super().__init__(dense.astype(np.float64), bases, weights, folds, dropout)
        self._centred = [self.pieces[fold] - self.centre for fold in folds]
        grams = np.array([x.T * weights[f] @ x for x, f in zip(self._centred, folds, strict=True)])
        grams = np.r_[grams.sum(axis=0) - grams, [grams.sum(axis=0)]] + np.diag(self.min_penalties)
        self._spectra = []
        for basis in (basis.toarray() for basis in self.bases):
            strengths, directions = np.linalg.eigh(basis.T @ grams @ basis)
            self._spectra.append((strengths.clip(min=0), basis @ directions))

    def _best(self, values: Floats) -> Any:
        pairs = list(zip(self._centred, self.folds, strict=True))
        weighted = values * self.weights[:, None]
        by_fold = np.array([x.T @ weighted[:, fold] for x, fold in pairs])
        moments = by_fold.sum(axis=0)  # (problems, pieces, outputs)
        moments[:-1] -= by_fold[np.arange(len(pairs)), np.arange(len(pairs))]
        wanted = self._left_out(values)
        for strengths, directions in self._spectra:
            shrinkage = (strengths[:, None] + _PENALTIES[:, None])[..., None]
            # (problems, penalties, pieces, outputs)
            slopes = directions[:, None] @ ((directions.mT @ moments)[:, None] / shrinkage)
            left_out = np.empty((len(_PENALTIES), *wanted.shape))
            for (x, fold), of_the_others in zip(pairs, slopes, strict=False):
                left_out[:, fold] = x @ of_the_others
            errors = np.square(left_out - wanted).sum(axis=2) @ self.weights
            best = len(errors) - 1 - errors[::-1].argmin()  # A tie goes to the larger penalty.
            yield errors[best], slopes[:, best], left_out[best]


class ConjugateGradients(Solver):
    """For any width, dense or sparse. Stopping early, and shrinking, take a penalty's place."""

    def __init__(self, *problem: Any, least_gain: float) -> None:
        super().__init__(*problem)
        self._least_gain = least_gain  # the share of the left-out error that a step should remove

    def _best(self, values: Floats) -> Any:
        n_problems, n_rows, n_outputs = values.shape
        wanted = self._left_out(values)
        weights = np.tile(self.weights[:, None, None], (1, n_problems, n_outputs))
        for k, fold in enumerate(self.folds):
            weights[fold, k] = 0
        # Every problem and output is a column, so that a step is two products.
        targets = values.transpose(1, 0, 2).reshape(n_rows, -1).astype(np.float32)
        for basis in self.bases:
            best = self.weights @ np.square(wanted).sum(axis=1), 0, np.zeros_like(wanted)
            waited = 0
            for slopes, fitted in self._steps(basis, targets, weights.reshape(n_rows, -1)):
                left_out = self._left_out(fitted.reshape(n_rows, n_problems, -1).swapaxes(0, 1))
                weighted = left_out * self.weights[:, None]
                share = np.clip(
                    _ratio(np.vdot(weighted, wanted), np.vdot(weighted, left_out)), 0, 1
                )
                error = self.weights @ np.square(share * left_out - wanted).sum(axis=1)
                waited = 0 if error < (1 - self._least_gain) * best[0] else waited + 1
                if error < best[0]:
                    best = error, basis @ (share * slopes), share * left_out
                if waited == _PATIENCE:
                    break
            slopes = np.broadcast_to(best[1], (basis.shape[0], targets.shape[1]))
            yield best[0], slopes.reshape(-1, n_problems, n_outputs).swapaxes(0, 1), best[2]

    def _steps(self, basis: Any, targets: Any, weights: Any) -> Any:
        basis, weights = basis.astype(np.float32), weights.astype(np.float32)
        slopes, direction = np.zeros((2, basis.shape[1], targets.shape[1]), np.float32)
        fitted, size = np.zeros_like(targets), np.zeros(targets.shape[1], np.float32)
        penalties = (self.min_penalties @ basis**2).astype(np.float32)[:, None]
        for _ in range(_MAX_STEPS):
            errors = weights * (targets - fitted)
            moments = (errors.T @ self.pieces).T - np.outer(self.centre, errors.sum(axis=0))
            downhill = basis.T @ moments - penalties * slopes
            earlier, size = size, np.square(downhill).sum(axis=0)
            direction = downhill + _ratio(size, earlier) * direction
            change = self.pieces @ (moved := basis @ direction) - self.centre @ moved
            curvature = (weights * np.square(change)).sum(axis=0)
            step = _ratio(size, curvature + penalties[:, 0] @ np.square(direction))
            slopes += step * direction
            fitted += step * change
            yield slopes, fitted


def _ratio(top: Any, bottom: Any) -> Any:
    return top / np.where(bottom > 0, bottom, np.inf).astype(np.result_type(bottom))
