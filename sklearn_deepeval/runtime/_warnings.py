"""Warning filters, which threads share unless Python has context-aware warnings enabled."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from ._shared import SharedContext

_shared_filters = SharedContext(warnings.catch_warnings)
_IS_CONTEXT_AWARE = getattr(sys.flags, "context_aware_warnings", False)  # Python 3.12 lacks it.


@contextmanager
def kept_filters() -> Iterator[None]:
    """Leave the filters as they were, however several threads swap them in the meantime."""
    with warnings.catch_warnings() if _IS_CONTEXT_AWARE else _shared_filters:
        yield


@contextmanager
def quiet() -> Iterator[None]:
    """Ignore warnings about models and rows of our own making, but no deprecation warning."""
    with kept_filters(), warnings.catch_warnings(action="ignore", category=UserWarning):
        warnings.simplefilter("ignore", RuntimeWarning)
        yield
