"""How many fits may wait at once."""

import re
from numbers import Real

import psutil

from ..runtime import available_memory

MAX_WAVE = 256  # Each waiting fit holds a thread.
_DEFAULT_ROOM = 4 * 10**9
_AMPLE = 2 * 10**8


def parse_size(size: float | str | None) -> float | None:
    """Bytes, from a number or from text such as "6GB" or "512 MiB"."""
    if size is None:
        return None
    if isinstance(size, str):
        if match := re.fullmatch(r"\s*(\d+\.?\d*)\s*([KMGT])(I?)B?\s*", size.upper()):
            number, prefix, binary = match.groups()
            return float(number) * (1024 if binary else 1000) ** ("KMGT".index(prefix) + 1)
    elif isinstance(size, Real) and size >= 1000:
        return float(size)
    raise ValueError(
        f"max_memory={size!r} is not a usable size. Pass a number of bytes, or text such as '6GB'."
    )


class Budget:
    """Measures the process, since scikit-learn and pipelines copy a fold before we see it."""

    def __init__(self, max_memory: float | None) -> None:
        self._process = psutil.Process()
        self._last = start = self._process.memory_info().rss
        if max_memory is None:
            self._ceiling = start + min(_DEFAULT_ROOM, available_memory() / 2)
        else:
            self._ceiling = max(max_memory, start + max_memory / 2)
        self._largest_growth = 0

    def is_ample(self, n_fits: int) -> bool:
        """Whether they hold enough that touching yet more memory costs more than stacking gains."""
        return self._largest_growth > _AMPLE / 8 and self._largest_growth * n_fits > _AMPLE

    def has_room(self, working_bytes: list[int]) -> bool:
        """Whether one more fit can join those that wait, which will need `working_bytes`."""
        now = self._process.memory_info().rss
        growth, self._last = now - self._last, now
        if not working_bytes:
            return True
        self._largest_growth = max(self._largest_growth, growth)
        # A fit that is being prepared holds temporary copies too.
        one_more = 2 * self._largest_growth + max(working_bytes)
        return len(working_bytes) < MAX_WAVE and (
            now + sum(working_bytes) + one_more <= self._ceiling
        )
