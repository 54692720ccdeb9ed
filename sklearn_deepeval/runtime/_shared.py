"""Process-wide settings, changed by threads whose work overlaps."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Any


class SharedContext:
    """A context that the first thread to arrive enters, and the last to leave exits.

    Threads that each saved and restored a setting would restore one another's changes.
    """

    def __init__(self, context: Callable[[], AbstractContextManager[Any]]) -> None:
        self._context = context
        self._lock = threading.Lock()
        self._stack = ExitStack()
        self._users = 0
        self._value: Any = None

    def __enter__(self) -> Any:
        with self._lock:
            if not self._users:
                self._value = self._stack.enter_context(self._context())
            self._users += 1
            return self._value

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._stack.close()
