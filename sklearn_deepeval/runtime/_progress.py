"""A progress bar for people, and nothing for logs."""

import sys

from tqdm import tqdm

_DELAY = 1  # seconds


class _Bar(tqdm):
    monitor_interval = 0  # tqdm would leave a thread behind.


def progress_bar(title: str, total: int, unit: str) -> tqdm:
    """A bar that appears after a while, in a terminal or a notebook, and then clears itself."""
    # tqdm's None means "only on a terminal", which a notebook's stream is not.
    disable = False if "ipykernel" in type(sys.stderr).__module__ else None
    disable = True if sys.stderr is None else disable  # as under pythonw
    return _Bar(desc=title, total=total, unit=unit, disable=disable, delay=_DELAY, leave=False)
