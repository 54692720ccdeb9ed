"""The saved form of a network, and the conversion of older forms to it."""

from ._schema import FORMAT, restore, save

__all__ = ["FORMAT", "restore", "save"]
