"""What a user's `cv` says of the number and the sizes of its splits."""

from numbers import Integral, Real
from typing import Any, NamedTuple

from sklearn import model_selection as ms

from ..runtime import check_count, check_fraction

K_FOLDS = (ms.KFold, ms.StratifiedKFold, ms.GroupKFold, ms.StratifiedGroupKFold)
REPEATED_K_FOLDS = (ms.RepeatedKFold, ms.RepeatedStratifiedKFold)
HOLDOUTS = (ms.ShuffleSplit, ms.StratifiedShuffleSplit, ms.GroupShuffleSplit)


class Layout(NamedTuple):
    """How many splits a `cv` makes, and how large, whichever rows they hold."""

    n_folds: int = 5
    n_repeats: int = 1
    test_size: float | None = None

    def sizes(self, n_rows: int, shuffle: bool = True) -> list[float]:
        """Those of the parts. With a `test_size`, or in time order, the first is never scored."""
        if self.test_size is None:
            return [1.0] * self.n_folds if shuffle else [self.n_folds] + [1.0] * self.n_folds
        n_test = self.test_size * n_rows if self.test_size < 1 else self.test_size
        return [n_rows - n_test, n_test]


def layout_of(cv: Any) -> Layout | None:
    """The layout of a number, of `Folds` or of one of scikit-learn's usual splitters, else None."""
    if cv is None:
        return Layout()
    if isinstance(cv, Integral):
        check_count(int(cv), "cv", least=2)
        return Layout(int(cv))
    if isinstance(cv, Real):
        check_fraction(float(cv), "cv")
        return Layout(test_size=float(cv))
    if isinstance(cv, K_FOLDS):
        return Layout(cv.n_splits)
    if isinstance(cv, REPEATED_K_FOLDS):
        return Layout(cv.get_n_splits() // cv.n_repeats, cv.n_repeats)
    if isinstance(cv, HOLDOUTS) and cv.train_size is None:
        default = 0.2 if isinstance(cv, ms.GroupShuffleSplit) else 0.1
        return Layout(n_repeats=cv.n_splits, test_size=cv.test_size or default)
    layout = getattr(cv, "layout", None)
    return layout if isinstance(layout, Layout) else None
