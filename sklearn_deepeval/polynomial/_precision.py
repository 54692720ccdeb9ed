"""Which degrees float64 can solve, where several features have far outliers."""

from collections.abc import Sequence

import numpy as np

from ..inputs import sample_indices
from ._data import Data
from ._solving import Design, Solution
from ._triangles import condition

WORST_CONDITION = 1e12  # About four digits of a validation error are then left.
CENTRAL_SHARE = 0.8


def count_computable(whole: Solution, data: Data, degrees: Sequence[int]) -> int:
    """How many of the lowest degrees are solved right, given least squares on all rows."""
    ranks = whole.ranks(degrees)
    is_right = np.ones(len(degrees), dtype=bool)
    if whole.condition > WORST_CONDITION:
        is_right &= [condition(whole.R[:rank, :rank]) <= WORST_CONDITION for rank in ranks]
    if len(whole.kept) < whole.design.n_terms:
        # A term that is independent on some rows is so on all: only rounding can have dropped it.
        central = _central_rows(data, 5 * whole.design.n_terms + 1000)
        design = Design.of(central, max(degrees), whole.design.basis.interaction_only, ridge=False)
        is_right &= ranks >= design.solve(design.triangle(central), alpha=0).ranks(degrees)
    return int(np.cumprod(is_right).sum())


def _central_rows(data: Data, most_rows: int) -> Data:
    some = data[sample_indices(np.arange(len(data)), most_rows)]
    distances = np.abs(some.X - np.median(some.X, axis=0))
    usual = np.quantile(distances, CENTRAL_SHARE, axis=0)
    far = (distances / np.where(usual > 0, usual, np.inf)).max(axis=1)
    return some[np.flatnonzero(far <= np.quantile(far, CENTRAL_SHARE))]
