"""Checks of the plain arguments that several public functions take."""

from numbers import Integral, Real


def check_fraction(value: float, name: str) -> None:
    """Refuse anything but a number strictly between 0 and 1."""
    if not (isinstance(value, Real) and 0 < value < 1):
        raise ValueError(f"{name} must be a fraction between 0 and 1; got {value!r}.")


def check_count(value: int, name: str, *, least: int) -> None:
    """Refuse anything but a whole number that is large enough."""
    if not (isinstance(value, Integral) and value >= least):
        raise ValueError(f"{name} must be a whole number, {least} or more; got {value!r}.")
