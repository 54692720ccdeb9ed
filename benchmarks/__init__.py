"""Timings and simulations. Run each from the repository root: python -m benchmarks.NAME."""
