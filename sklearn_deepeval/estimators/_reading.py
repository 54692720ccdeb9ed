"""Reading what is passed to `fit` and `predict`."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from torch.utils.data import DataLoader, Dataset, IterableDataset

from ..inputs import (
    TargetSchema,
    align_targets,
    infer_target_schema,
    read_weights,
    validate_columns,
)
from ._family import Description, Family


class Data(NamedTuple):
    X: Any  # validated and unscaled
    y: NDArray[Any]
    weights: NDArray[np.float64]
    features: dict[str, Any]
    target_schema: TargetSchema


def read_data(
    network: Family, X: Any, y: Any, weights: Any, known: Description | None, suffix: str = ""
) -> Data:
    X, features = read_inputs(network, X, known)
    schema = infer_target_schema(y) if known is None else dict(known.target_schema)
    y = network._read_targets(align_targets(y, schema, f"y{suffix}"), f"y{suffix}", schema)
    if X.shape[0] != len(y):
        raise ValueError(
            f"Found inconsistent numbers of samples: X{suffix} has {X.shape[0]} rows, and "
            f"y{suffix} has {len(y)}. Pass one target a row."
        )
    return Data(X, y, read_weights(weights, len(y), f"sample_weight{suffix}"), features, schema)


def read_inputs(network: Family, X: Any, known: Description | None) -> tuple[Any, dict[str, Any]]:
    """X, and the count and names of its features, which must be those that are `known`."""
    try:
        read = network._read(X, known and known.encoder)
    except (TypeError, ValueError):
        _explain_form(X)
        raise
    is_table = not isinstance(read, pd.DataFrame) and len(getattr(X, "shape", ())) == 2
    checker = _feature_checker(type(network).__name__)()
    vars(checker).update(known.features if known else {})
    if known is None or network._compares_columns(X, read, known.encoder, known.features):
        validate_columns(checker, X if is_table else read, reset=known is None)
    return read, vars(checker)


@cache
def _feature_checker(name: str) -> type:
    """`validate_data` writes to the estimator that it is given, and quotes its class's name."""
    return type(name, (BaseEstimator,), {})


def _explain_form(X: Any) -> None:
    """Raise if X comes in a form that skorch takes and a network here does not."""
    if isinstance(X, Mapping):
        raise ValueError(
            f"X is a {type(X).__name__}, and a network takes one input. For named columns, pass "
            "pandas.DataFrame(X). For several inputs to a module, join them into one array and "
            "split it in forward."
        ) from None
    if isinstance(X, DataLoader | IterableDataset | Iterator):
        raise ValueError(
            f"X is a {type(X).__name__}, but the network makes its own batches. Pass the inputs as "
            "one array, list or DataFrame, and the targets as y; or pass each batch to "
            "partial_fit."
        ) from None
    if isinstance(X, Dataset):
        raise ValueError(
            f"X is a {type(X).__name__} that cannot be read. A Dataset is for an image network or "
            "your own module, and each item must be an image or an array, alone or with its label. "
            "Otherwise pass the inputs as one array, and the targets as y."
        ) from None
