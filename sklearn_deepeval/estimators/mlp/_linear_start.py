"""The linear model from which an MLP starts, so that it seldom ends up worse than one.

Cross-validation within the training rows makes every choice: the regularisation; whether tails
level off, are followed or get slopes of their own; and how the fit becomes the objective's outputs.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import minimize_scalar
from torch import Tensor

from ...inputs import (
    Floats,
    Indices,
    LazyData,
    TableEncoding,
    estimate_row_size,
    fetch_compact_rows,
    sample_indices,
    split_into_chunks,
)
from ...nn import LinearPath
from ...training import Examples, Job, linear_pieces
from ...training.objectives import (
    Criterion,
    CrossEntropy,
    LogLinkRegression,
    Regression,
    SquaredError,
    batch_loss,
)
from .._holdout import HoldoutSplitter
from ._ridge import ConjugateGradients, Line, Ridge, Solver
from ._tails import place_pieces, slope_bases, survey_tails

# Held back a little, a classifier's start leaves the network more to learn from.
_LOGIT_SHARE = 0.8
_ROUNDS, _LEAST_GAIN = 12, 0.002
_EXACT_PIECES, _EXACT_OUTPUTS = 200, 32
_SAMPLE_ROWS, _SAMPLE_VALUES = 5000, 2**26
_ROWS_AN_INPUT = 5  # in the first chunk of a stream
_FIVE_FOLD_WORK = 2e7  # values times outputs
_LEAST_ERROR, _LOOSE_FIT = 2.5e-4, 0.3  # of the targets' spread
_MOST_TRUST = 100
_WORD_DROPOUT = 0.03


def start_linear(
    path: LinearPath, job: Job, encoder: TableEncoding, splitter: HoldoutSplitter
) -> None:
    """Fit the path to a sample of the training rows, and to those that show each long tail."""
    objective, train = job.objective, job.train
    train = replace(train, rows=train.rows[train.weights[train.rows] > 0])
    if job.plan.stream_step is not None and len(train) < _ROWS_AN_INPUT * path.n_plain:
        return  # The line is never fitted again, and later chunks would have to undo its noise.
    in_tails, farthest = survey_tails(path, encoder, train)
    n_values = estimate_row_size(train.inputs)
    rows = _sample(train, n_values + 64 * objective.n_outputs, in_tails)
    weights: Any = train.weights[rows] / train.weights[rows].mean(dtype=np.float64)
    is_exact = len(path.weight) <= _EXACT_PIECES and objective.n_outputs <= _EXACT_OUTPUTS
    work = len(rows) * n_values * objective.n_outputs
    n_folds = 5 if is_exact or work < _FIVE_FOLD_WORK else 2
    folds = splitter.parts(rows, [1] * min(n_folds, splitter.count_units(rows)))
    targets, is_classes = train.targets[rows], isinstance(objective, CrossEntropy)

    dropout = np.zeros(len(path.weight))
    dropout[len(path.knots) :][encoder.word_slice] = _WORD_DROPOUT

    def fit(bends: bool) -> tuple[Line, Solver, bool]:
        place_pieces(path, encoder, farthest, bends=bends)
        pieces, bases = _pieces(path, train, rows), slope_bases(path)
        solver: Solver
        if is_exact:
            solver = Ridge(pieces, bases, weights, folds, dropout)
        elif is_classes:  # Least squares is only a rough guide to logits, so it need not go far.
            solver = ConjugateGradients(
                pieces, bases[-1:], weights, folds, dropout, least_gain=0.03
            )
        else:
            solver = ConjugateGradients(pieces, bases, weights, folds, dropout, least_gain=0.005)
        if not is_classes and type(objective) is not SquaredError:
            return _descend(job, rows, solver), solver, bends
        values = targets[:, None] == np.arange(objective.n_outputs) if is_classes else targets
        mean = weights @ values / len(rows)
        line = solver.solve(values - mean, mean)
        return line if is_classes else line._replace(left_out=line.left_out + mean), solver, bends

    # Under a log link, a line that followed one wild input would predict an astronomical value.
    is_log = isinstance(objective, LogLinkRegression)
    choices = [True] if is_log else [True, False] if is_exact else [False]
    line, solver, bends = min(map(fit, choices), key=lambda found: found[0].error)
    slopes, level = line.slopes[-1], line.level
    if is_classes:
        level = objective.best_constant(targets, weights)
        slopes = slopes * _LOGIT_SHARE * _logit_factor(level, line.left_out, targets, weights)
    path.weight.copy_(torch.tensor(slopes))
    path.bias.copy_(torch.from_numpy(level - solver.centre @ slopes))
    if is_log and job.plan.stream_step is None:  # A sum of large inputs can be wild too.
        path.ceiling.copy_(torch.from_numpy(np.log(train.y.max(axis=0).clip(min=1))))
    trust = 1.0
    if isinstance(objective, Regression) and not is_log:
        if job.criterion is not None:  # It gets targets in the units of y.
            targets = Regression.encode(objective, targets)
        sizes = _error_sizes(solver, line, targets)
        trust = np.clip((_LOOSE_FIT / sizes.max()) ** 4, 1, _MOST_TRUST)
        if job.plan.stream_step is None:  # Or the network's own noise would drown a close fit.
            path.gain.copy_(torch.from_numpy(np.minimum(4 * sizes, 1)))
    place_pieces(path, encoder, farthest, bends=bends, trust=trust)


def _error_sizes(solver: Solver, line: Line, targets: NDArray[Any]) -> Floats:
    """What the line leaves of each target, whose own spread is about one."""
    errors = targets - line.level - solver.predict(line.slopes[-1:])[0]
    fitted = np.sqrt(np.average(np.square(errors), axis=0, weights=solver.weights))
    left_out = np.median(np.abs(targets - line.left_out), axis=0)  # in case it has overfitted
    return np.maximum(fitted, left_out).clip(min=_LEAST_ERROR)


def _sample(train: Examples, room_a_row: float, in_tails: Indices) -> Indices:
    inputs = train.inputs
    is_in_memory = not isinstance(inputs, LazyData) or inputs.may_be_held
    room = _SAMPLE_VALUES if is_in_memory else _SAMPLE_VALUES / 16
    size = min(max(_SAMPLE_ROWS, 10 * inputs.shape[1]), room / room_a_row)
    return np.union1d(
        sample_indices(train.rows, int(size) + 1), sample_indices(in_tails, int(size) // 2)
    )


def _pieces(path: LinearPath, train: Examples, rows: Indices) -> Any:
    if sparse.issparse(fetch_compact_rows(train.inputs, rows[:1])):
        return sparse.hstack(linear_pieces(path, fetch_compact_rows(train.inputs, rows)), "csr")
    pieces = np.empty((len(rows), len(path.weight)), dtype=np.float32)
    for some in split_into_chunks(np.arange(len(rows)), pieces.shape[1]):
        np.concatenate(
            linear_pieces(path, train.inputs[rows[some]]), 1, pieces[some[0] : some[-1] + 1]
        )
    return pieces


def _descend(job: Job, rows: Indices, solver: Solver) -> Line:
    """For any other loss: fit its gradient, go as far as the left-out rows allow, and repeat."""
    criterion = Criterion(job.objective) if job.criterion is None else job.criterion
    targets = torch.from_numpy(job.train.targets[rows])
    weights = torch.from_numpy(solver.weights).float() if job.train.is_weighted else None

    def loss(outputs: Tensor) -> Tensor:
        return batch_loss(criterion, job.objective, outputs, targets, weights)

    def downhill(outputs: Floats) -> Floats:
        leaf = torch.from_numpy(outputs).float().requires_grad_()
        gradient = torch.autograd.grad(loss(leaf), leaf)[0].numpy()
        return -gradient * (outputs.size / solver.weights[:, None])

    def error_after(log_step: float, start: Floats, change: Floats) -> float:
        error = loss(torch.from_numpy(start + np.exp(log_step) * change).float()).item()
        return error if np.isfinite(error) else float(np.finfo(np.float32).max)

    level = job.objective.best_constant(targets.numpy(), solver.weights)
    slopes = np.zeros((len(solver.folds) + 1, len(solver.centre), len(level)))
    constant = np.tile(level, (len(rows), 1))
    line = Line(error_after(0, constant, np.zeros(1)), slopes, level, constant)
    for _ in range(_ROUNDS):
        gradients = np.array([downhill(x) for x in solver.predict(line.slopes) + line.level])
        means = solver.weights @ gradients / len(rows)
        if not np.isfinite(means).all():
            break
        direction = solver.solve(gradients - means[:, None], means[-1])
        change = direction.left_out + direction.level
        search = minimize_scalar(
            error_after, bounds=(-6, 4), args=(line.left_out, change), options={"xatol": 0.1}
        )
        if not search.fun < line.error - _LEAST_GAIN * abs(line.error):
            break
        step = np.exp(search.x)
        line = Line(
            search.fun,
            line.slopes + step * direction.slopes,
            line.level + step * direction.level,
            line.left_out + step * change,
        )
    return line


def _logit_factor(level: Floats, scores: Floats, classes: NDArray[Any], weights: Floats) -> float:
    by_class, rows = np.ascontiguousarray(scores.T), np.arange(len(classes))

    def log_loss(factor: float) -> float:
        logits = level[:, None] + factor * by_class
        logits -= logits.max(axis=0)
        # As in Platt's scaling, one doubtful row keeps separable classes from endless certainty.
        aimed_at = (len(rows) * logits[classes, rows] + logits.mean(axis=0)) / (len(rows) + 1)
        return weights @ (np.log(np.exp(logits).sum(axis=0)) - aimed_at)

    return minimize_scalar(log_loss, bounds=(0, 30), options={"xatol": 0.05}).x
