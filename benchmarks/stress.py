"""Random mixes of work under `fused()`, which must leave no trace and swap no result.

python -m benchmarks.stress [rounds]
"""

import os
import signal
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache
from unittest.mock import patch

import joblib
import numpy as np
import psutil
import sklearn
import torch
from PIL import Image
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC
from skorch.callbacks import Callback
from threadpoolctl import threadpool_info

import sklearn_deepeval as de
from sklearn_deepeval.fusion._memory import Budget
from sklearn_deepeval.training import Job

X, y = make_classification(60, 4, random_state=0)
BRIEF = {"max_epochs": 2, "precision": "float32"}
MLP = de.DropoutMLPClassifier((8,), **BRIEF)


def as_photos(rows):
    return [Image.fromarray((128 + 25 * row).astype(np.uint8).reshape(2, 2)) for row in rows]


MODELS = [
    *(sklearn.clone(MLP).set_params(dropout=rate) for rate in (0, 0.3, 0.6)),
    de.DropoutMLPClassifier((5, 5), batch_norm=True, early_stopping=True, n_networks=2, **BRIEF),
    de.DropoutMLPClassifier((8,), skorch_callbacks=[Callback()], **BRIEF),
    de.CNNClassifier(channels=(2,), **BRIEF),
    de.DropoutMLPClassifier((8, 8), optimizer="muon", label_smoothing=0.1, **BRIEF),
    make_pipeline(de.TableEncoder(), MLP),
    make_pipeline(FunctionTransformer(as_photos), de.CNNClassifier((2,), augment="flip", **BRIEF)),
    make_pipeline(
        FunctionTransformer(as_photos),
        de.ResNetClassifier(18, pretrained=True, image_size=8, dropout=0.2, **BRIEF),
    ),
    LinearSVC(dual=True, random_state=0),
    GridSearchCV(MLP, {"learning_rate": [0.001, 0.1]}, cv=2),
    de.DropoutMLPClassifier(dropout=30),  # Fails before training.
    de.DropoutMLPClassifier((8,), learning_rate=1e9, **BRIEF),  # Fails in training.
]


class ScorerFailed(Exception):
    pass


def fingerprint(index, trouble=None):
    try:
        model = sklearn.clone(MODELS[index]).fit(X, y)
    except ValueError:
        return np.nan
    finally:
        if trouble == "scorer":
            raise ScorerFailed
        if trouble == "interrupt":
            os.kill(os.getpid(), signal.SIGINT)
    outputs = getattr(model, "predict_proba", None) or model.decision_function
    return outputs(X)[:5].ravel()[::2].sum()


expected = cache(fingerprint)


def run(tree, pre_dispatch):
    """A leaf is (model, trouble), and a list is a call of `Parallel`."""
    if isinstance(tree, tuple):
        return [fingerprint(*tree)]
    parallel = joblib.Parallel(pre_dispatch=pre_dispatch)
    branches = parallel(joblib.delayed(run)(branch, pre_dispatch) for branch in tree)
    return [value for branch in branches for value in branch]


def play(seed, may_interrupt):
    rng = np.random.default_rng(seed)
    trouble = rng.choice([None, None, "scorer", "interrupt" if may_interrupt else None])
    leaves = []

    def grow(depth):
        if depth and rng.random() < 0.4 * depth:
            is_first = all(leaf[1] is None for leaf in leaves)
            own = trouble if is_first and rng.random() < 0.3 else None
            leaves.append((int(rng.integers(len(MODELS))), own))
            return leaves[-1]
        return [grow(depth + 1) for _ in range(rng.integers(1, 4))]

    tree = grow(0)
    troubles = {leaf[1] for leaf in leaves} - {None}
    try:
        with de.fused(max_memory=[None, 1000][rng.integers(2)]):
            found = run(tree, [1, "2 * n_jobs", "all"][rng.integers(3)])
    except (ScorerFailed, KeyboardInterrupt) as error:
        assert troubles == {"scorer" if isinstance(error, ScorerFailed) else "interrupt"}
    else:
        assert not troubles
        np.testing.assert_allclose(found, [expected(leaf[0]) for leaf in leaves], atol=1e-4)


def settings():
    return (
        [thread.name for thread in threading.enumerate()],
        list(warnings.filters),
        sklearn.get_config(),
        (torch.get_num_threads(), torch.is_grad_enabled(), torch.get_rng_state().tolist()),
        [pool["num_threads"] for pool in threadpool_info()],
    )


def stress(rounds):
    """Megabytes in use after each round."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # Background jobs ignore it.
    for index in range(len(MODELS)):
        expected(index)
    before, memory = settings(), []
    for seed in range(rounds):
        with ExitStack() as stack:
            if seed % 3 == 2:  # As with large folds, whose waves train ahead of the next.
                stack.enter_context(patch.object(Budget, "is_ample", lambda _, n_fits: n_fits > 0))
                stack.enter_context(patch.object(Job, "max_stack", 1))
            if seed % 4 == 3:
                users = stack.enter_context(ThreadPoolExecutor(2))
                list(users.map(play, [seed, seed + rounds], [False, False]))
            else:
                play(seed, may_interrupt=True)
        changed = [pair for pair in zip(before, settings(), strict=True) if pair[0] != pair[1]]
        assert not changed, f"Round {seed} left a trace: {changed}"
        memory.append(psutil.Process().memory_info().rss / 1e6)
    return memory


if __name__ == "__main__":
    memory = stress(int(sys.argv[1]) if sys.argv[1:] else 400)
    print(f"{len(memory)} rounds passed. MB by quarter:", np.round(memory[:: len(memory) // 4]))
    print(f"At the end: {memory[-1]:.0f} MB")
