import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def cubic(rng):
    x = rng.uniform(-2, 2, 120)
    return x[:, None], x**3 - 2 * x + rng.normal(0, 0.3, 120)


@pytest.fixture
def disc(rng):
    X = rng.normal(size=(150, 2))
    return X, np.where((X**2).sum(axis=1) < 1.4, "inside", "outside")
