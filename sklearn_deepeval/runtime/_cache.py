"""Arrays that are kept for later calls, up to a size."""

import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from cachetools import LRUCache
from numpy.typing import NDArray

_ENTRY_BYTES = 600  # for its key and its bookkeeping


class RowCache:
    """Past its room, what was used longest ago is dropped. Threads may share it."""

    def __init__(self, max_bytes: int) -> None:
        self._rows: LRUCache[Hashable, NDArray[Any]] = LRUCache(
            max_bytes, lambda row: row.nbytes + _ENTRY_BYTES
        )
        self._lock = threading.Lock()

    def rows(
        self, keys: Sequence[Hashable], compute: Callable[[list[int]], Any]
    ) -> list[NDArray[Any]]:
        """A row for each key. `compute` gives those at some positions. None keys are not kept."""
        with self._lock:
            found: list[Any] = [self._rows.get(key) for key in keys]
        missing = [i for i, row in enumerate(found) if row is None]
        for i, row in zip(missing, compute(missing) if missing else (), strict=True):
            found[i] = row.copy()  # A view would keep its whole batch.
            if keys[i] is not None and row.nbytes + _ENTRY_BYTES <= self._rows.maxsize:
                with self._lock:
                    self._rows[keys[i]] = found[i]
        return found
