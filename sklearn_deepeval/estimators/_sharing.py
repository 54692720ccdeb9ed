"""Preparing a fold once for all the candidates of a fused search."""

import dataclasses
import hashlib
import pickle
from collections.abc import Hashable
from types import SimpleNamespace

import numpy as np
import pandas as pd

from ._family import Family
from ._fold import Request

_MAX_VALUES = 2**25  # Larger folds could not be kept anyway.


def fold_key(network: Family, seeds: list[int], request: Request) -> Hashable | None:
    """Equal for fits that prepare the same data in the same way; None where that cannot be told."""
    if network._not_in_preparation is None or network._criterion() is not None:
        return None
    X = request.data.X
    if type(X) not in (np.ndarray, pd.DataFrame) or X.size > _MAX_VALUES:
        return None
    names = {x.name for x in dataclasses.fields(network) if x.init} - network._not_in_preparation
    digest = hashlib.sha256()
    settings = [getattr(network, name) for name in sorted(names - {"random_state"})]
    try:
        sink = SimpleNamespace(write=digest.update)
        pickle.dump(
            (settings, seeds, request), sink, 5, buffer_callback=lambda x: digest.update(x.raw())
        )
    except (pickle.PicklingError, TypeError, AttributeError):  # A cell may be any object.
        return None
    return type(network), digest.digest()
