"""Results that the tasks of one fused call keep for each other."""

from collections.abc import Hashable
from operator import itemgetter
from typing import Any

from cachetools import LRUCache

_ROOM = 2**28  # bytes


class SharedWork:
    """Past its room, what was used longest ago is dropped. Tasks take turns: it needs no lock."""

    def __init__(self) -> None:
        self._entries: LRUCache[Hashable, tuple[Any, int]] = LRUCache(_ROOM, itemgetter(1))

    def get(self, key: Hashable) -> Any:
        return self._entries.get(key, (None,))[0]

    def put(self, key: Hashable, value: Any, n_bytes: int) -> None:
        if n_bytes <= _ROOM:
            self._entries[key] = value, n_bytes
