"""Setting rows aside, learning a description from the rest, and encoding them all."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from torch import nn

from ..inputs import (
    Indices,
    check_validation_scale,
    materialize_if_small,
    report_identifier_leakage,
)
from ..training import Examples
from ._family import Description, Family, Fitted
from ._holdout import HoldoutSplitter, Split, holdouts, read_groups
from ._reading import Data, read_data
from ._related_rows import related_rows, report_interpolated_rows


class Earlier(NamedTuple):
    """The fit from which a warm start or `partial_fit` goes on."""

    fitted: Fitted
    modules: list[nn.Module]
    history: pd.DataFrame


@dataclass(frozen=True)
class Request:
    data: Data
    earlier: Earlier | None = None
    groups: Any = None
    validation: tuple[Any, Any, Any] | None = None  # X, y and weights, as they were passed
    streams: bool = False  # whether it is `partial_fit`
    classes: Any = None


class Fold(NamedTuple):
    """The part of a fit's preparation that the candidates of a search have in common."""

    splitter: HoldoutSplitter
    description: Description
    examples: list[tuple[Examples, Examples | None]]  # each network's training and validation rows
    started: list[dict[str, Any]]  # each network's fixed layers, once they have been set


def prepare_fold(network: Family, request: Request, split_seed: int, seed: int) -> Fold:
    data = request.data
    splitter = HoldoutSplitter(
        network._strata(data.y),
        read_groups(request.groups, len(data.y)),
        network._shuffles_validation(data.X, data.y),
        split_seed,
    )
    description, examples = _split_and_encode(network, request, splitter, seed)
    train, valid = examples[0]
    sets_aside = valid is not None and not request.validation
    starts = request.earlier is None and network._splits_to_start(description.blueprint)
    if (
        (sets_aside or starts)
        and not request.streams
        and splitter.groups is None
        and splitter.shuffle
    ):
        rows, classes = np.flatnonzero(data.weights), splitter.strata is not None
        groups = related_rows(train.inputs, train.targets, rows, classes=classes)
        splitter = replace(splitter, groups=groups)
        if sets_aside and classes and train.targets.ndim == 1:
            report_interpolated_rows(train.inputs, train.targets, rows)
        if sets_aside and groups is not None:
            description, examples = _split_and_encode(network, request, splitter, seed)
    if request.earlier is None and (columns := getattr(description.encoder, "columns", None)):
        rows, classes = examples[0][0].rows, splitter.strata is not None
        report_identifier_leakage(columns, data.X, rows, data.y, classes=classes)
    return Fold(splitter, description, examples, [])


def _split_and_encode(
    network: Family, request: Request, splitter: HoldoutSplitter, seed: int
) -> tuple[Description, list[tuple[Examples, Examples | None]]]:
    splits = _split(network, request, splitter)
    trained_on, n_rows = reduce(np.union1d, (s.train for s in splits)), len(splits[0].train)
    description = _describe(network, request, trained_on, n_rows, seed)
    return description, _examples(network, request, description, splits, trained_on)


def _split(network: Family, request: Request, splitter: HoldoutSplitter) -> list[Split]:
    rows, fraction = np.flatnonzero(request.data.weights), network.validation_fraction
    if request.streams or request.validation or not network.early_stopping:
        return [Split(rows, None)] * network._n_networks()
    if fraction == "auto":
        fraction = network._auto_fraction(len(rows))
    return holdouts(
        rows,
        splitter,
        n_networks=network._n_networks(),
        fraction=float(fraction),
        enough_rows=network._get_min_holdout_rows(request.data.X)
        if network.early_stopping == "auto"
        else None,
    )


def _describe(
    network: Family, request: Request, rows: Indices, n_rows: int, seed: int
) -> Description:
    """Learned from `rows` alone, of which each network trains on `n_rows`."""
    X, y, weights, features, target_schema = request.data
    if request.earlier is None:
        encoder = network._fit_encoder(X, rows)
        objective = network._fit_objective(y, weights, rows, request.classes)
        blueprint = network._layout(encoder, objective.n_outputs, n_rows, seed)
    else:
        first = request.earlier.fitted.description
        encoder = first.encoder.extend(X, rows)
        blueprint = first.blueprint | network._resized(encoder)
        objective = network._continued_objective(first.objective, request.classes)
        objective = objective.extended(y[rows], weights[rows])
    return Description(features, encoder, objective, blueprint, target_schema)


def _examples(
    network: Family, request: Request, description: Description, splits: list[Split], rows: Indices
) -> list[tuple[Examples, Examples | None]]:
    """Each network's training and validation rows. `rows` are those that any trains on."""
    data, encoder, objective = request.data, description.encoder, description.objective
    class_weights = network._class_weights(objective, data.y[rows], data.weights[rows])

    def encode(data: Data, name: str) -> Examples:
        targets, weights = objective.encode(data.y, name), data.weights * class_weights(data.y)
        inputs = encoder.encode(data.X)
        if name == "y_val":
            check_validation_scale(inputs, encoder.summary)
        inputs = materialize_if_small(inputs)
        return Examples(inputs, targets, weights.astype(np.float32), np.flatnonzero(weights))

    valid = None
    if request.validation:
        given = read_data(network, *request.validation, description, suffix="_val")
        valid = encode(given, "y_val")
        if not len(valid):
            raise ValueError("class_weight is zero for every label in y_val. Pass other rows.")
    every = encode(data, "y")
    if request.streams and np.ptp(factors := class_weights(getattr(objective, "classes", None))):
        # A class must weigh the same in every chunk, whichever others are there.
        every = replace(every, unit_weight=float(data.weights[rows].mean() * factors.mean()))
    return [
        (replace(every, rows=train), valid if held is None else replace(every, rows=held))
        for train, held in splits
    ]
