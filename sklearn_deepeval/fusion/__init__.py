"""The joblib backend that gathers waiting jobs and trains them together."""

from ._backend import fused
from ._protocol import Cancelled, Control, Fusible, Job
from ._scheduler import shared_work, train

__all__ = ["Cancelled", "Control", "Fusible", "Job", "fused", "shared_work", "train"]
