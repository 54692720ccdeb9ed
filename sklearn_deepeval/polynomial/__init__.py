"""Choosing the degree of a polynomial."""

from ._rule import choose
from .regression import PolynomialRegression
from .selector import PolynomialSelector

__all__ = ["PolynomialRegression", "PolynomialSelector", "choose"]
