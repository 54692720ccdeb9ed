import gc
import os

import matplotlib
import matplotlib.pyplot as plt
import pytest

matplotlib.use("agg")
# Test workers share the cores, and OpenMP's idle threads would spin on them.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")


def pytest_collection_finish():
    gc.freeze()  # Later collections skip the libraries' millions of objects.


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture
def stacks(monkeypatch):
    """The size of each stack that is trained in this process."""
    from sklearn_deepeval.training import Job  # OpenMP must be set up before torch is imported.

    sizes, train_stack = [], Job.train_stack

    def spy(jobs, control):
        sizes.append(len(jobs))
        return train_stack(jobs, control)

    monkeypatch.setattr(Job, "train_stack", staticmethod(spy))
    return sizes
