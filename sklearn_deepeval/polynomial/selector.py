"""The estimator that chooses a degree."""

import warnings
from collections.abc import Callable, Iterable
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LinearRegression
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, check_scalar, get_tags
from sklearn.utils.metadata_routing import AutoRequestMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._scorer import Scorer
from ..runtime import all_or_nothing
from ._any_estimator import fit_pipeline, measure_pipelines
from ._basis import count_terms
from ._candidates import FAILED, Candidates, read_alphas, read_degrees, rounding_error
from ._data import Data, Floats, named, read_data, read_features
from ._least_squares import measure_least_squares
from ._rule import check_rule
from ._scoring import ERROR, SCORE, VALIDATION, check_defined_on_one_row, score
from ._solving import Solution
from ._splits import Splits, is_loo, split
from .regression import FORMAT_VERSION, PolynomialRegression, VersionedEstimator, fitted_model

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _estimator_has(method: str) -> Callable[["PolynomialSelector"], bool]:
    return lambda self: hasattr(getattr(self, "best_estimator_", self.estimator), method)


class PolynomialSelector(AutoRequestMixin, MetaEstimatorMixin, VersionedEstimator):
    """Choose a polynomial's degree on validation data, then refit it on all rows.

    Parameters
    ----------
    estimator : regressor or classifier, default=None
        Fitted on standardised monomials of the standardised features. None is least squares,
        which solves all degrees at once.
    degrees : iterable of int, default=(1, ..., 10)
        The degrees to try.
    alphas : iterable of float, default=None
        Ridge penalties to choose from along with the degree, if `estimator` is None. The cost is
        (SSE + α·Σw²) / 2m on the same standardised monomials, with a free intercept.
    cv : int, float, "loo", splitter or list of splits, default=5
        A number of shuffled folds, the share of rows in one validation set, or leave-one-out.
        These keep `groups` whole, and the first two are stratified for classes. For ridge,
        "loo" holds the scaling fixed at that of all rows.
    scoring : str or callable, default=None
        Any scikit-learn scorer. None is minus the mean squared error, or accuracy.
    rule : {"best", "one_standard_error"}, default="best"
        Take the best validation score, or the simplest model within one standard error of it.
        Ties go to the lowest degree, then to the strongest penalty.
    interaction_only : bool, default=False
        Whether to leave out terms in which a feature appears more than once.
    max_terms : int, default=5000
        A degree with more terms, the constant included, is not fitted.
    n_jobs : int, default=None
        How many fits of `estimator` run at once. Least squares and ridge make no use of it.
    random_state : int, RandomState or None, default=0
        Seeds the shuffling of rows into folds.

    Attributes
    ----------
    best_degree_ : int
        The chosen degree.
    best_alpha_ : float or None
        The chosen penalty, or None without `alphas`.
    best_score_ : float
        The mean validation score of the choice. Having been chosen, it is optimistic.
    best_index_ : int
        The position of the choice in `cv_results_` and `summary()`.
    best_params_ : dict
        Its entry in ``cv_results_["params"]``.
    best_estimator_ : PolynomialRegression or Pipeline
        The choice, refitted on all rows. It takes the features as `fit` did.
    cv_results_ : dict of ndarray
        The keys of `GridSearchCV`, with training scores, and the columns of `summary()`.
    coef_ : ndarray of shape (n_terms,) or (n_targets, n_terms)
        For least squares and ridge, the coefficients in the data's own units of the terms in
        `get_feature_names_out()`.
    intercept_ : float or ndarray of shape (n_targets,)
        For least squares and ridge, the constant term.
    classes_ : ndarray of shape (n_classes,)
        For a classifier, the labels.
    n_splits_ : int
        The number of splits.
    data_range_ : ndarray of shape (2, n_features)
        The least and the greatest value of each feature.

    Examples
    --------
    >>> import numpy as np
    >>> year = np.arange(1990.0, 2021.0)[:, None]
    >>> selector = PolynomialSelector().fit(year, 3 * (year[:, 0] - 2000) ** 2)
    >>> selector.best_degree_
    2
    >>> selector.get_feature_names_out(["year"]), selector.coef_.round(3).tolist()
    (array(['year', 'year^2'], dtype=object), [-12000.0, 3.0])
    """

    # Under metadata routing they reach the selector unasked, as groups reach GroupKFold.
    __metadata_request__fit: ClassVar = {"groups": True, "sample_weight": True}

    def __init__(
        self,
        estimator: BaseEstimator | None = None,
        *,
        degrees: Iterable[int] = (1, 2, 3, 4, 5, 6, 7, 8, 9, 10),
        alphas: Iterable[float] | None = None,
        cv: Any = 5,
        scoring: str | Callable[..., float] | None = None,
        rule: str = "best",
        interaction_only: bool = False,
        max_terms: int = 5000,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ):
        self.estimator = estimator
        self.degrees = degrees
        self.alphas = alphas
        self.cv = cv
        self.scoring = scoring
        self.rule = rule
        self.interaction_only = interaction_only
        self.max_terms = max_terms
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Score each candidate, pick one, and refit it on all rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers, in any units.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Several targets share one degree, chosen on their mean score.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights for scaling, fitting and scoring. Rows of weight zero are left out.
        groups : array-like of shape (n_samples,), default=None
            Labels of rows that belong together, for `cv` and for an estimator that takes them.
        """
        self._check_parameters()
        with all_or_nothing(self):
            self._select(read_data(self, X, y, sample_weight, groups))
        return self

    def _select(self, data: Data) -> None:
        classifies = is_classifier(self)
        data, splits = split(self.cv, data, stratify=classifies, random_state=self.random_state)
        if self.rule == "one_standard_error" and len(splits) == 1:
            warnings.warn(
                "One validation set gives no standard error, so the best score is taken. "
                "For rule='one_standard_error', pass a number of folds as cv.",
                stacklevel=3,
            )
        scorer = self._scorer(data, splits)
        candidates = self._plan(data, splits)

        whole = None
        if self.estimator is None:
            whole = measure_least_squares(
                candidates,
                data,
                splits,
                scorer,
                self.interaction_only,
                fixed_scaling=is_loo(self.cv),
            )
        else:
            self._measure_estimator(candidates, data, splits, scorer)
        measured = candidates.measured
        if scorer is None:
            measured[SCORE] = 1 - measured[ERROR] if classifies else -measured[ERROR]
        if is_loo(self.cv) and data.weights is not None:
            # Within a split of one row its weight cancels, so it must count between the splits.
            measured[[ERROR, SCORE], VALIDATION] *= splits.relative_weights(data.weights)

        negligible = -np.inf if classifies else rounding_error(data)
        row, column = candidates.pick(self.rule, negligible)
        candidates.warn_if_cut_short(negligible)
        degree, alpha = candidates.degrees[row], candidates.alphas[column]

        self.best_estimator_ = self._refit(data, degree, alpha, whole)
        self.cv_results_ = candidates.results(
            with_alpha=self.alphas is not None, j_per_error=1 if classifies else 0.5
        )
        self.best_degree_ = degree
        self.best_alpha_ = None if self.alphas is None else alpha
        self.best_index_ = row * len(candidates.alphas) + column
        self.best_params_ = self.cv_results_["params"][self.best_index_]
        self.best_score_ = float(self.cv_results_["mean_test_score"][self.best_index_])
        self.n_splits_ = len(splits)
        self.data_range_ = np.array([data.X.min(axis=0), data.X.max(axis=0)])
        self.format_version_ = FORMAT_VERSION

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Predict with the chosen model."""
        return self._ask("predict", X)

    @available_if(_estimator_has("predict_proba"))
    def predict_proba(self, X: ArrayLike) -> Floats:
        """The chosen model's probability of each of `classes_`."""
        return self._ask("predict_proba", X)

    @available_if(_estimator_has("predict_log_proba"))
    def predict_log_proba(self, X: ArrayLike) -> Floats:
        """The logarithm of `predict_proba`."""
        return self._ask("predict_log_proba", X)

    @available_if(_estimator_has("decision_function"))
    def decision_function(self, X: ArrayLike) -> Floats:
        """The chosen model's decision function."""
        return self._ask("decision_function", X)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R² or accuracy, unless `scoring` was given."""
        check_is_fitted(self)
        if self.scoring is None:
            metric = accuracy_score if is_classifier(self) else r2_score
            return metric(y, self.predict(X), sample_weight=sample_weight)
        weights = None if sample_weight is None else np.asarray(sample_weight)
        data = Data(read_features(self, X), np.asarray(y), weights, names=self._names)
        return score(
            Scorer.of(self.scoring, weighted=weights is not None), self.best_estimator_, data
        )

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[Any]:
        """The names of the chosen terms, such as ``"age^2 income"``, without the constant."""
        check_is_fitted(self)
        model = self.best_estimator_
        expansion = model if isinstance(model, PolynomialRegression) else model[:-1]
        return expansion.get_feature_names_out(input_features)

    @property
    def coef_(self) -> Floats:
        return self._polynomial().coef_

    @property
    def intercept_(self) -> Floats:
        return self._polynomial().intercept_

    @property
    def classes_(self) -> NDArray[Any]:
        check_is_fitted(self)
        return self.best_estimator_.classes_

    def summary(self) -> pd.DataFrame:
        """One row for each candidate.

        The columns are `degree`, `alpha` (with `alphas`), `terms`, `J_train`, `J_cv`, its standard
        error `J_cv_se`, `score` (with `scoring`), `chosen`, and `status`, which says why a
        candidate was not fitted. J is half the mean squared error, or the share misclassified.
        """
        check_is_fitted(self)
        results = self.cv_results_
        table = pd.DataFrame(results["params"])
        table["terms"] = [int(count) for count in results["terms"]]
        table = table.assign(**{key: results[key] for key in ("J_train", "J_cv", "J_cv_se")})
        if self.scoring is not None:
            table["score"] = results["mean_test_score"]
        return table.assign(chosen=table.index == self.best_index_, status=results["status"])

    def plot(
        self, X: ArrayLike | None = None, y: ArrayLike | None = None, *, ax: Any = None
    ) -> "Axes":
        """Draw J_train and J_cv by degree with the choice and, for one feature, the fitted curve.

        Parameters
        ----------
        X, y : array-like, default=None
            Rows to show behind the fitted curve.
        ax : Axes or pair of Axes, default=None
            Where to draw the errors and, if a pair, the curve.

        Returns
        -------
        Axes
            Those of the errors. Their `figure` holds the whole picture.
        """
        from ._plotting import plot_selector  # Only now is matplotlib needed.

        check_is_fitted(self)
        return plot_selector(self, X, y, ax)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "best_estimator_")

    def __sklearn_tags__(self) -> Tags:
        inner = get_tags(PolynomialRegression() if self.estimator is None else self.estimator)
        tags = super().__sklearn_tags__()
        tags.estimator_type = inner.estimator_type
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        tags.target_tags = inner.target_tags
        return tags

    @property
    def _names(self) -> NDArray[Any] | None:
        return getattr(self, "feature_names_in_", None)

    def _polynomial(self) -> PolynomialRegression:
        check_is_fitted(self)
        if not isinstance(self.best_estimator_, PolynomialRegression):
            raise AttributeError(
                "Only least squares and ridge have coefficients in the data's own units. "
                "The fitted estimator, on standardised terms, is best_estimator_[-1]."
            )
        return self.best_estimator_

    def _ask(self, method: str, X: ArrayLike) -> NDArray[Any]:
        check_is_fitted(self)
        return getattr(self.best_estimator_, method)(named(read_features(self, X), self._names))

    def _check_parameters(self) -> None:
        check_rule(self.rule)
        check_scalar(self.max_terms, "max_terms", Integral, min_val=2)
        check_scalar(self.interaction_only, "interaction_only", (bool, np.bool_))
        if self.estimator is None:
            return
        if not (isinstance(self.estimator, BaseEstimator) and hasattr(self.estimator, "predict")):
            raise ValueError(
                f"estimator must be a regressor, a classifier or None, got {self.estimator!r}."
            )
        if self.alphas is not None:
            raise ValueError(
                f"alphas is the penalty of the built-in ridge, but estimator is {self.estimator}. "
                "Leave out one of them, or pass an estimator that tunes itself, such as LassoCV."
            )

    def _scorer(self, data: Data, splits: Splits) -> Scorer | None:
        """The scorer to call, or None if the score follows from the error."""
        if self.scoring in (None, "accuracy" if is_classifier(self) else "neg_mean_squared_error"):
            return None
        scorer = Scorer.of(self.scoring, weighted=data.weights is not None)
        if splits.fewest_validation_rows == 1 and not is_classifier(self):
            check_defined_on_one_row(scorer, data)
        return scorer

    def _plan(self, data: Data, splits: Splits) -> Candidates:
        degrees = read_degrees(self.degrees)
        unpenalised = self.estimator is None or isinstance(self.estimator, LinearRegression)
        return Candidates.plan(
            degrees,
            [0.0] if self.alphas is None else read_alphas(self.alphas),
            [count_terms(data.X.shape[1], degree, self.interaction_only) for degree in degrees],
            max_terms=self.max_terms,
            max_unpenalised_terms=splits.fewest_training_rows if unpenalised else np.inf,
            n_splits=len(splits),
        )

    def _measure_estimator(
        self, candidates: Candidates, data: Data, splits: Splits, scorer: Scorer | None
    ) -> None:
        degrees = candidates.feasible_degrees()
        measured, seconds, failures = measure_pipelines(
            self.estimator,
            data,
            splits,
            degrees,
            interaction_only=self.interaction_only,
            scorer=scorer,
            n_jobs=self.n_jobs,
        )
        candidates.measured[:, :, : len(degrees), 0] = measured
        candidates.seconds[:, :, : len(degrees), 0] = seconds.mean(axis=-1), seconds.std(axis=-1)
        for degree, failure in failures.items():
            candidates.status[degrees.index(degree)] = f"{FAILED}: {failure!r}"
        if failures:
            warnings.warn(
                f"Degrees {list(failures)} failed and cannot be chosen. "
                f"The first error was {failures[min(failures)]!r}.",
                FitFailedWarning,
                stacklevel=3,
            )

    def _refit(self, data: Data, degree: int, alpha: float, whole: Solution | None) -> Any:
        if self.estimator is not None:
            return fit_pipeline(self.estimator, data, degree, self.interaction_only)
        if whole is not None and alpha == 0:
            return fitted_model(whole.design, whole.coef([degree])[:, 0], data, degree, alpha)
        model = PolynomialRegression(degree, alpha=alpha, interaction_only=self.interaction_only)
        return model.fit(data.table, data.y, data.weights)
