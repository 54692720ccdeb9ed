"""Lending torch's global generator to modules that have none of their own."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_lock = threading.RLock()


@contextmanager
def borrow_global_generator(seed: int, device: str = "cpu") -> Iterator[None]:
    """Seed it, keep this library's other threads away from it, and put its state back.

    By default torch would do so for every GPU too, and would start each one for it.
    """
    chosen = torch.device(device)
    others = [] if chosen.type == "cpu" else [chosen]
    with _lock, torch.random.fork_rng(others, device_type=chosen.type):
        (torch.manual_seed if others else torch.default_generator.manual_seed)(seed)
        yield
