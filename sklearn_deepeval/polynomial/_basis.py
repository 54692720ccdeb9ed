"""Bases of the polynomials up to a degree, ordered so that each lower degree comes first."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve_triangular

from ._data import Data, Floats
from ._triangles import DEPENDENT, factor, independent_columns, keep_columns, merge

Term = tuple[int, ...]  # The features multiplied together: (0, 0, 2) is x0² x2.

# Values this close, relative to their size, are one value that was rounded in two ways.
SAME_VALUE = 4 * np.finfo(np.float64).eps
# The share of a feature's spread that earlier ones may leave, for it to be replaced by that rest.
NEARLY_PREDICTED = 0.5


def count_terms(n_features: int, degree: int, interaction_only: bool) -> int:
    """The number of terms, the constant included, without listing them."""
    if interaction_only:
        return sum(math.comb(n_features, k) for k in range(min(degree, n_features) + 1))
    return math.comb(n_features + degree, degree)


@lru_cache(maxsize=32)
def _positions(n_features: int, degree: int, interaction_only: bool) -> dict[Term, int]:
    combine = (
        itertools.combinations if interaction_only else itertools.combinations_with_replacement
    )
    terms = (term for k in range(degree + 1) for term in combine(range(n_features), k))
    return {term: position for position, term in enumerate(terms)}


@dataclass(frozen=True)
class Basis:
    """Products of Newton polynomials, in the order of `PolynomialFeatures`.

    The k-th power of a feature x stands for the product of (x − node) · scale over its first k
    nodes. A scale of zero marks a power that adds nothing on the rows that the basis was made for.
    A feature that earlier ones nearly predict is first replaced by what they leave of it.
    """

    nodes: Floats  # (features, degree)
    scales: Floats  # (features, degree)
    slopes: Floats  # Of each feature on the earlier ones; (0, features) if none is replaced.
    centre: Floats  # (features,): the origin of the earlier features in those regressions.
    interaction_only: bool
    rounding: float = DEPENDENT  # The share of a term's length that may be the features' rounding.

    @classmethod
    def stable(cls, data: Data, degree: int, interaction_only: bool) -> Self:
        """A basis that is well conditioned on rows that are skewed, correlated or far from zero."""
        sample = np.sort(np.abs(data.X[:: 1 + len(data) // 256]), axis=0)
        size = sample[9 * len(sample) // 10]  # Of each feature's values, outliers aside.
        nodes, scales = np.stack(
            [_leja(x, size[f], data.weights, degree) for f, x in enumerate(data.X.T)], axis=1
        )
        slopes, centre = np.empty((0, len(size))), nodes[:, 0].copy()

        if len(size) > 1 and degree > 1 and not interaction_only:
            rounding = _rounding(size, scales[:, :1])
            slopes, redundant = _regress_on_earlier(data, centre, scales[:, 0], rounding)
            scales[redundant] = 0
            # Features with few distinct values stay as they are, since their high powers vanish.
            slopes[scales[:, -1] == 0] = 0
            size = size + np.abs(slopes) @ size
            for f, left in _residuals(data.X, slopes, centre):
                nodes[f], scales[f] = _leja(left, size[f], data.weights, degree)
        slopes = slopes if slopes.any() else slopes[:0].copy()
        return cls(nodes, scales, slopes, centre, interaction_only, _rounding(size, scales))

    @classmethod
    def standardised(cls, data: Data, degree: int, interaction_only: bool) -> Self:
        """Monomials of the standardised features, on which the ridge penalty is defined."""
        mean = np.average(data.X, axis=0, weights=data.weights)
        spread = np.sqrt(np.average((data.X - mean) ** 2, axis=0, weights=data.weights))
        varies = np.ptp(data.X, axis=0) > SAME_VALUE * np.abs(mean)
        scale = np.divide(1, spread, out=np.zeros_like(spread), where=varies)
        nodes, scales = np.repeat([mean, scale], degree).reshape(2, -1, degree)
        return cls(nodes, scales, np.empty((0, len(mean))), mean, interaction_only)

    @property
    def terms(self) -> dict[Term, int]:
        """Each term and its position."""
        return _positions(*self.nodes.shape, self.interaction_only)

    def size(self, degree: int) -> int:
        """How many of the leading terms make up a degree."""
        return count_terms(len(self.nodes), degree, self.interaction_only)

    def up_to(self, degree: int) -> Self:
        return replace(self, nodes=self.nodes[:, :degree], scales=self.scales[:, :degree])

    def expand(self, X: Floats, *, spare_columns: int = 0) -> Floats:
        """The terms' values as (rows, terms), in LAPACK's order, then any uninitialised columns."""
        features = np.array(X.T, order="C")
        for feature, left in _residuals(X, self.slopes, self.centre):
            features[feature] = left
        factors = features[:, None] - self.nodes[..., None]  # (features, degree, rows)
        factors *= self.scales[..., None]

        terms = self.terms
        columns = np.empty((len(terms) + spare_columns, len(X)))
        columns[0] = 1
        for term, column in itertools.islice(zip(terms, columns, strict=False), 1, None):
            np.multiply(columns[terms[term[:-1]]], factors[_last_factor(term)], out=column)
        return columns.T

    def to_monomials(self, coef: Floats) -> Floats:
        """Rewrite coefficients, as (terms, ...), for plain monomials of the unscaled features."""
        # Horner's scheme: each term, highest first, is folded into the one that it extends.
        terms = self.terms
        sums: dict[Term, dict[Term, Floats]] = {
            term: {(): weight} for term, weight in zip(terms, coef, strict=True)
        }
        for term in list(terms)[:0:-1]:
            line = self._line(*_last_factor(term))
            parent = sums[term[:-1]]
            for (monomial, weight), (extra, slope) in itertools.product(
                sums.pop(term).items(), line
            ):
                product = tuple(sorted(monomial + extra))
                parent[product] = parent.get(product, 0) + slope * weight
        return np.array([sums[()][term] for term in terms])

    def _line(self, feature: int, k: int) -> list[tuple[Term, float]]:
        """A feature's k-th factor as monomials with their coefficients."""
        line = {(feature,): 1.0, (): -self.nodes[feature, k]}
        for earlier in np.flatnonzero(self.slopes[feature : feature + 1]).tolist():
            line[earlier,] = -self.slopes[feature, earlier]
            line[()] += self.slopes[feature, earlier] * self.centre[earlier]
        return [(term, slope * self.scales[feature, k]) for term, slope in line.items()]


def _last_factor(term: Term) -> tuple[int, int]:
    """The feature and node of the factor by which a term extends `term[:-1]`."""
    return term[-1], term.count(term[-1]) - 1


def _rounding(size: Floats, scales: Floats) -> float:
    """Features far from zero have fewer digits, so relations among terms hold less exactly."""
    return float(np.clip(8 * SAME_VALUE * (size[:, None] * scales).max(), DEPENDENT, 1e-6))


def _residuals(X: Floats, slopes: Floats, centre: Floats) -> Iterator[tuple[int, Floats]]:
    """Each feature that has slopes, and what the earlier features leave of it."""
    for feature in np.flatnonzero(slopes.any(axis=1)).tolist():
        # No matrix product: its rounding varies with a row's position, and a node must be hit.
        left = X[:, feature].copy()
        for earlier in np.flatnonzero(slopes[feature]):
            left -= slopes[feature, earlier] * (X[:, earlier] - centre[earlier])
        yield feature, left


def _regress_on_earlier(
    data: Data, centre: Floats, scale: Floats, rounding: float
) -> tuple[Floats, NDArray[np.bool_]]:
    """Each feature's slopes on earlier ones that nearly predict it, and whether they fully do."""
    n_features = data.X.shape[1]
    chunks = (
        chunk.weighted(np.c_[np.ones(len(chunk)), (chunk.X - centre) * scale])
        for chunk in data.chunks(n_features)
    )
    triangle = merge(map(factor, chunks))
    kept = independent_columns(triangle, rounding)
    R = keep_columns(triangle, kept, 1 + n_features)[: len(kept)]
    unexplained = np.abs(R.diagonal()[1:]) / np.linalg.norm(R[1:, 1:], axis=0)

    slopes = np.zeros((n_features, n_features))
    features = kept[1:] - 1
    for k in 1 + np.flatnonzero(unexplained < NEARLY_PREDICTED):
        feature, earlier = features[k - 1], features[: k - 1]
        scaled_slopes = solve_triangular(R[:k, :k], R[:k, k])[1:]
        slopes[feature, earlier] = scaled_slopes * scale[earlier] / scale[feature]
    return slopes, ~np.isin(np.arange(n_features), features)


def _leja(x: Floats, size: float, weights: Floats | None, degree: int) -> tuple[Floats, Floats]:
    """Nodes and scales for one feature: each node is the value at which the last power peaks.

    This is Gaussian elimination with partial pivoting on the Vandermonde matrix. An outlier soon
    becomes a node, and all higher powers are exactly zero there, so it cannot drown the other rows.
    `size` is that of the numbers from which x was computed, and so bounds its rounding.
    """
    nodes, scales = np.zeros((2, degree))
    x = np.ascontiguousarray(x)
    power = np.ones(len(x)) if weights is None else np.sqrt(weights / weights.max())
    distance = np.abs(x - np.average(x, weights=weights))
    peak = distance.argmin()
    for k in range(degree):
        nodes[k] = x[peak]
        np.subtract(x, nodes[k], out=distance)
        np.abs(distance, out=distance)
        power *= distance
        power[distance <= SAME_VALUE * (abs(nodes[k]) + size)] = 0
        peak = power.argmax()
        if power[peak] == 0:  # Every distinct value is a node.
            break
        scales[k] = 1 / power[peak]
        power *= scales[k]
    return nodes, scales
