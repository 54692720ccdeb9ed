"""One polynomial of a given degree."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from ..runtime import check_format, migrate_metadata_request
from ._basis import Basis
from ._data import Data, Floats, chunks, named, read_data, read_features
from ._solving import Design

# Of the fitted attributes, which are what a saved model holds. Changing one needs a migration.
FORMAT_VERSION = 1


class VersionedEstimator(BaseEstimator):
    """Refuses to load fitted attributes of a format that it does not know."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_format(self, state.get("format_version_", FORMAT_VERSION), FORMAT_VERSION)
        super().__setstate__(state)
        migrate_metadata_request(self)


class PolynomialRegression(MultiOutputMixin, RegressorMixin, VersionedEstimator):
    """Least squares or ridge on a polynomial of one degree, solved in a stable basis.

    This is the `best_estimator_` of a `PolynomialSelector` that was given no estimator.

    Parameters
    ----------
    degree : int, default=2
        The highest total degree of a term.
    alpha : float, default=0.0
        The ridge penalty on standardised monomials of standardised features.
    interaction_only : bool, default=False
        Whether to leave out terms in which a feature appears more than once.

    Attributes
    ----------
    coef_ : ndarray of shape (n_terms,) or (n_targets, n_terms)
        Coefficients, in the data's own units, of the terms in `get_feature_names_out()`.
    intercept_ : float or ndarray of shape (n_targets,)
        The constant term.
    nodes_, scales_, slopes_, centre_, basis_coef_ : ndarray
        The same polynomial in Newton form, which `predict` uses.

    Examples
    --------
    >>> model = PolynomialRegression(degree=2).fit([[0], [1], [2], [3]], [1, 6, 17, 34])
    >>> model.coef_.round(6)
    array([2., 3.])
    """

    def __init__(self, degree: int = 2, *, alpha: float = 0.0, interaction_only: bool = False):
        self.degree = degree
        self.alpha = alpha
        self.interaction_only = interaction_only

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the polynomial to X of shape (n_samples, n_features), and one target or several."""
        check_scalar(self.degree, "degree", Integral, min_val=1)
        check_scalar(self.alpha, "alpha", Real, min_val=0)
        data = read_data(self, X, y, sample_weight).without_zero_weights()
        design = Design.of(data, self.degree, self.interaction_only, ridge=self.alpha > 0)
        coef = design.solve(design.triangle(data), self.alpha).coef([self.degree])
        return self._adopt(design, coef[:, 0], data)

    def predict(self, X: ArrayLike) -> Floats:
        """The polynomial's value at each row of X."""
        check_is_fitted(self)
        X = read_features(self, X)
        basis = self._basis
        predicted = np.empty((len(X), *self.basis_coef_.shape[1:]))
        for rows in chunks(len(X), len(self.basis_coef_)):
            predicted[rows] = basis.expand(X[rows]) @ self.basis_coef_
        return predicted

    @property
    def coef_(self) -> Floats:
        return self._basis.to_monomials(self.basis_coef_)[1:].T

    @property
    def intercept_(self) -> Floats:
        return self._basis.to_monomials(self.basis_coef_)[0]

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[Any]:
        """The names of the terms, such as ``"age^2 income"``, without the constant."""
        check_is_fitted(self)
        row = named(np.zeros((1, self.n_features_in_)), getattr(self, "feature_names_in_", None))
        expansion = monomials(self.nodes_.shape[1], self.interaction_only_)
        return expansion.fit(row).get_feature_names_out(input_features)

    @property
    def _basis(self) -> Basis:
        check_is_fitted(self)
        return Basis(self.nodes_, self.scales_, self.slopes_, self.centre_, self.interaction_only_)

    def _adopt(self, design: Design, coef: Floats, data: Data) -> Self:
        """Become the fitted model with these coefficients, given as (terms, targets)."""
        basis = design.basis.up_to(self.degree)
        coef = coef[: len(basis.terms)].copy()
        coef[0] += design.offset
        self.nodes_, self.scales_ = basis.nodes.copy(), basis.scales.copy()
        self.slopes_, self.centre_ = basis.slopes, basis.centre
        self.interaction_only_ = basis.interaction_only
        self.basis_coef_ = coef.reshape(len(coef), *data.y.shape[1:])
        self.n_features_in_ = data.X.shape[1]
        if data.names is not None:
            self.feature_names_in_ = data.names
        self.format_version_ = FORMAT_VERSION
        return self


def fitted_model(
    design: Design, coef: Floats, data: Data, degree: int, alpha: float
) -> PolynomialRegression:
    """A solution that is already known, as an estimator."""
    model = PolynomialRegression(
        degree, alpha=alpha, interaction_only=design.basis.interaction_only
    )
    return model._adopt(design, coef, data)


def monomials(degree: int, interaction_only: bool) -> PolynomialFeatures:
    return PolynomialFeatures(degree, interaction_only=interaction_only, include_bias=False)
