"""Sharing a process with its user: state that is put back, and progress that is shown."""

from ._blas import blas_threads
from ._cache import RowCache
from ._checks import check_count, check_fraction
from ._format import check_format, migrate_metadata_request
from ._limits import available_memory
from ._progress import progress_bar
from ._rollback import all_or_nothing
from ._shared import SharedContext
from ._warnings import kept_filters, quiet

__all__ = [
    "RowCache",
    "SharedContext",
    "all_or_nothing",
    "available_memory",
    "blas_threads",
    "check_count",
    "check_format",
    "check_fraction",
    "kept_filters",
    "migrate_metadata_request",
    "progress_bar",
    "quiet",
]
