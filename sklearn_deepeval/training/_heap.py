"""Keeping a step's memory for the next step."""

import torch


def keep_freed_memory() -> None:
    """Free one block of just under 32 MiB, without touching it.

    glibc then recycles blocks up to that size, where it would have returned each to the system and
    faulted it in again at the next step. That saves a third of a small LSTM's time.
    """
    torch.empty(2**25 - 2**14, dtype=torch.uint8, device="cpu")
