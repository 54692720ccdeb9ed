"""Training several MLPs of one shape as one, with a leading axis of members."""

from ._kinds import has_written_gradient
from ._trainer import StackTrainer

__all__ = ["StackTrainer", "has_written_gradient"]
