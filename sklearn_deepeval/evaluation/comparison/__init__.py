"""Is one model really better than another?"""

from ._compare import compare
from ._plot_search import plot_search
from .refit import one_standard_error
from .result import Comparison

__all__ = ["Comparison", "compare", "one_standard_error", "plot_search"]
