import numpy as np
import pytest
from sklearn.datasets import make_classification, make_regression


@pytest.fixture
def classes():
    return make_classification(300, 6, n_informative=3, flip_y=0.1, random_state=0)


@pytest.fixture
def quantities():
    return make_regression(300, 6, noise=60, random_state=0)


@pytest.fixture
def numbered():
    """200 rows in 40 groups of five. The first column is the row's number."""
    rng = np.random.default_rng(0)
    X = np.column_stack([np.arange(200), rng.normal(size=(200, 2))])
    return X, (X[:, 1] + rng.normal(size=200) > 0).astype(int), np.arange(200) // 5
