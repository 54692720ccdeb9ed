"""Warning filters and BLAS limits, when several threads use the library."""

import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy  # noqa: F401 (loads BLAS)
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from sklearn_deepeval.runtime import blas_threads, quiet

OVERLAPPING_EVALUATIONS = """
import threading, warnings
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from sklearn_deepeval import evaluate

worker_started, main_started = threading.Event(), threading.Event()

class BlockingRidge(Ridge):
    def fit(self, X, y):
        if threading.current_thread() is worker:
            worker_started.set()
            main_started.wait()
        else:
            main_started.set()
            worker.join()
        return super().fit(X, y)

data = load_diabetes(return_X_y=True)
worker = threading.Thread(target=evaluate, args=(BlockingRidge(), *data))
worker.start()
worker_started.wait()
with warnings.catch_warnings(action="error", category=BytesWarning):
    evaluate(BlockingRidge(), *data)
    try:
        warnings.warn("probe", BytesWarning)
    except BytesWarning:
        print("filter kept")
"""


def get_blas_thread_counts():
    return {info["num_threads"] for info in threadpool_info() if info["user_api"] == "blas"}


def count_threads_under_limit():
    with blas_threads(1):
        return get_blas_thread_counts()


def test_each_thread_keeps_its_context_aware_warning_filters():
    command = [sys.executable, "-X", "context_aware_warnings=1", "-c", OVERLAPPING_EVALUATIONS]
    process = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert process.stdout.strip() == "filter kept", process.stderr


@pytest.mark.parametrize("category", [DeprecationWarning, FutureWarning])
def test_suppressing_warnings_does_not_hide_deprecations(category):
    with quiet(), pytest.raises(category):
        warnings.warn("probe", category, stacklevel=1)


def test_worker_thread_sets_and_restores_the_blas_limit():
    expected = get_blas_thread_counts()
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(count_threads_under_limit).result() == {1}
    assert get_blas_thread_counts() == expected


def test_user_blas_limit_survives_a_limit_on_a_worker_thread():
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as pool:
        expected = get_blas_thread_counts()
        pool.submit(count_threads_under_limit).result()
        assert get_blas_thread_counts() == expected
        assert count_threads_under_limit() == {1}
