"""Stand-ins that let groups and weights reach the steps that need them."""

from collections.abc import Iterator
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.model_selection import BaseCrossValidator

from ...splitting import Split


class AcceptGroups(TransformerMixin, BaseEstimator):
    """A step that changes nothing, but lets its pipeline be given groups and weights.

    A search decides once what its pipeline gets, while the steps that it swaps in may or may not
    ask for it.
    """

    __metadata_request__fit: ClassVar = {"groups": True, "sample_weight": True}

    def fit(self, X: Any, y: Any = None, groups: Any = None, sample_weight: Any = None) -> Self:
        return self

    def transform(self, X: Any) -> Any:
        return X


class WithGroups(BaseCrossValidator):
    """Asks for groups on behalf of a user's own splitter, which knows nothing of routing."""

    __metadata_request__split: ClassVar = {"groups": True}

    def __init__(self, cv: Any) -> None:
        self.cv = cv

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.cv.get_n_splits(X, y, groups)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        return iter(self.cv.split(X, y, groups))
