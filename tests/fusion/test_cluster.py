"""Searches on a real Dask cluster of two worker processes, on loopback."""

import os
import signal
import uuid

import joblib
import numpy as np
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV
from skorch.callbacks import LRScheduler

from sklearn_deepeval import DropoutMLPClassifier, fused
from sklearn_deepeval.fusion import _remote

X, y = make_classification(300, 10, random_state=0)
GRID = {"dropout": [0, 0.3], "hidden_layer_sizes": [(8,), (16,), (8, 8)]}


def scores(**params):
    model = DropoutMLPClassifier(max_epochs=3, precision="float32", **params)
    search = GridSearchCV(model, GRID, cv=3, scoring="neg_log_loss", error_score="raise")
    return search.set_params(refit=False).fit(X, y).cv_results_["mean_test_score"]


def test_a_cluster_gives_local_results_even_when_a_worker_is_killed(tmp_path, stacks, monkeypatch):
    expected = scores()
    stacks.clear()
    sent = []
    monkeypatch.setattr(
        _remote.Payload, "__getstate__", lambda self: sent.append(self) or vars(self), raising=False
    )

    def rate(epoch):
        """A schedule that kills its worker at the fifth fit, and only then."""
        if epoch == 2:
            (tmp_path / uuid.uuid4().hex).touch()
            if len(os.listdir(tmp_path)) >= 5 and not (tmp_path / "killed").exists():
                (tmp_path / "killed").write_text(str(os.getpid()))
                os.kill(os.getpid(), signal.SIGKILL)
        return 1.0

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster):
        with fused(backend="dask"):
            assert_allclose(scores(), expected, atol=1e-5)
        assert len(sent) == 3  # Eighteen fits, on three folds.
        with joblib.parallel_config(backend="dask"):
            assert_allclose(scores(), expected, atol=1e-5)
        assert stacks == []
        with fused(backend="dask"):
            survived = scores(skorch_callbacks=[LRScheduler("LambdaLR", lr_lambda=rate)])
    assert int((tmp_path / "killed").read_text()) != os.getpid()
    steady = [LRScheduler("LambdaLR", lr_lambda=np.ones_like)]
    assert_allclose(survived, scores(skorch_callbacks=steady), atol=1e-5)


def test_a_stack_is_never_run_here_for_want_of_a_second_worker():
    here = os.getpid()

    def rate(epoch):
        assert os.getpid() != here
        return 1.0

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=1, **options) as cluster, Client(cluster), fused(backend="dask"):
        assert np.isfinite(scores(skorch_callbacks=[LRScheduler("LambdaLR", lr_lambda=rate)])).all()
