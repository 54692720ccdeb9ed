"""Interrupts, errors and random mixes of work leave nothing behind."""

import gc
import os
import signal
import threading
import time
import weakref

import joblib
import numpy as np
import pytest
from sklearn.model_selection import cross_val_score
from skorch.callbacks import Callback

from benchmarks.stress import stress
from sklearn_deepeval import DropoutMLPClassifier, fused
from sklearn_deepeval.training import Job

X, y = np.random.default_rng(0).normal(size=(200, 5)), np.arange(200) % 2


def endless(**params):
    return DropoutMLPClassifier(max_epochs=10**7, early_stopping=False, **params)


def search():
    with fused():
        cross_val_score(endless(hidden_layer_sizes=(512, 512)), X, y)


def foreign_task_in_a_nested_call(work=lambda: time.sleep(0.8)):
    def inner():
        joblib.Parallel()([joblib.delayed(endless().fit)(X, y), joblib.delayed(work)()])

    with fused():
        joblib.Parallel()([joblib.delayed(endless().fit)(X, y), joblib.delayed(inner)()])


@pytest.mark.parametrize(
    "work",
    [
        lambda: endless().fit(X, y),
        lambda: endless(skorch_callbacks=[Callback()]).fit(X, y),
        search,
        foreign_task_in_a_nested_call,
    ],
    ids=["fit", "callbacks", "search", "foreign"],
)
def test_ctrl_c_ends_endless_work(work):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # Background jobs ignore it.
    timer = threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        work()
    timer.join()


def test_ctrl_c_does_not_wait_for_foreign_code_whose_threads_then_end_by_themselves():
    released = threading.Event()
    test_ctrl_c_ends_endless_work(lambda: foreign_task_in_a_nested_call(released.wait))
    released.set()
    for thread in threading.enumerate():
        if thread.name.startswith("deepeval"):
            thread.join(30)
            assert not thread.is_alive()


def test_random_mixes_leave_no_trace():
    assert len(stress(rounds=24)) == 24


def test_a_stacks_memory_is_freed_without_the_cycle_collector(monkeypatch):
    alive, train_stack = weakref.WeakSet(), Job.train_stack

    def spy(jobs, control):
        alive.update([*jobs, *(job.module for job in jobs)])
        return train_stack(jobs, control)

    monkeypatch.setattr(Job, "train_stack", staticmethod(spy))
    gc.disable()
    try:
        with fused():
            cross_val_score(DropoutMLPClassifier(max_epochs=2, batch_norm=True), X, y)
        assert not alive
    finally:
        gc.enable()
