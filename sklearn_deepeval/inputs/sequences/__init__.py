"""Sequences of equal or unequal length."""
