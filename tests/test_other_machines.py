"""Containers, many cores, other processors and odd consoles, simulated."""

import asyncio
import base64
import io
import os
import pickle
import re
import subprocess
import sys
import tracemalloc
from pathlib import Path
from xml.etree import ElementTree

import joblib
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

import sklearn_deepeval as de
from sklearn_deepeval import fusion
from sklearn_deepeval.runtime import _limits
from sklearn_deepeval.training import Job
from tests.estimators.families import every_family, network

X, y = make_classification(120, 6, random_state=0)


def run(script, *arguments, **environment):
    command = [sys.executable, "-c", script, *arguments]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def job_of(model, X, y, monkeypatch):
    def send(jobs):
        raise InterruptedError(jobs[0])

    monkeypatch.setattr(fusion, "train", send)
    with pytest.raises(InterruptedError) as sent:
        model.fit(X, y)
    return sent.value.args[0]


def test_a_worker_without_bfloat16_trains_in_float32(monkeypatch, tmp_path):
    series = np.random.default_rng(0).normal(size=(120, 40, 2))
    job = job_of(de.RNNClassifier("lstm", max_epochs=1), series, y, monkeypatch)
    assert job.plan.precision == "auto"
    (tmp_path / "job").write_bytes(pickle.dumps(job))
    worker = """
import pickle, sys
from sklearn_deepeval.fusion import Control
job = pickle.load(open(sys.argv[1], "rb"))
print(job.plan.bfloat16, len(job.train_stack([job], Control())[0].history))
"""
    assert run(worker, tmp_path / "job", ONEDNN_MAX_CPU_ISA="AVX2").split() == ["False", "1"]


def test_auto_device_is_the_cpu_for_a_large_fit_without_a_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    model = de.DropoutMLPClassifier((1024, 1024), max_epochs=500)
    assert job_of(model, X, y, monkeypatch).plan.device == "cpu"


def test_a_job_may_be_sent_to_a_gpu_that_the_client_lacks(monkeypatch):
    job = job_of(network("CNN", device="cuda:99"), X, y, monkeypatch)
    with pytest.raises(ValueError, match="such devices"):
        job.train_stack([job], fusion.Control())


@pytest.mark.parametrize(
    ("group", "files"),
    [
        ("", ["memory.max", "memory.current", "inactive_file"]),
        ("jobs", ["memory.max", "memory.current", "inactive_file"]),
        ("memory", ["memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"]),
    ],
    ids=["container", "batch system", "version 1"],
)
def test_a_memory_limit_makes_waves_smaller(group, files, tmp_path, monkeypatch, stacks):
    (tmp_path / "jobs" / "7").mkdir(parents=True)
    (tmp_path / "jobs" / "7" / "memory.max").write_text("max\n")
    (tmp_path / "own").write_text("0::/jobs/7\n")
    monkeypatch.setattr(_limits, "_CGROUPS", tmp_path)
    monkeypatch.setattr(_limits, "_OWN_GROUPS", tmp_path / "own")
    with de.fused():
        expected = cross_val_score(network("DropoutMLP"), X, y)
        assert max(stacks) > 1
        (tmp_path / group).mkdir(exist_ok=True)
        texts = "2000000000", "1999999000", f"anon 5\n{files[2]} 500"
        for name, text in zip([*files[:2], "memory.stat"], texts, strict=True):
            (tmp_path / group / name).write_text(text)
        stacks.clear()
        assert_allclose(cross_val_score(network("DropoutMLP"), X, y), expected)
    assert _limits.available_memory() == 1500
    assert max(stacks) == 1


def test_threads_follow_the_quota_of_cores_and_not_the_host(monkeypatch):
    seen, train_stack = [], Job.train_stack
    monkeypatch.setattr(joblib, "cpu_count", lambda: 1)

    def spy(jobs, control):
        seen.append(control.threads)
        return train_stack(jobs, control)

    monkeypatch.setattr(Job, "train_stack", staticmethod(spy))
    model = de.CNNClassifier(max_epochs=1).fit(np.zeros((8, 16, 16)), y[:8])
    model.module_.register_forward_hook(lambda *_: seen.append(torch.get_num_threads()))
    model.predict(np.zeros((64, 16, 16)))
    assert seen == [1, 1]


def test_a_waiting_fit_holds_one_thread():
    script = """
import joblib, numpy, psutil, torch, sklearn_deepeval as de
from sklearn.model_selection import cross_val_score
from sklearn_deepeval.fusion import _scheduler
torch.set_num_threads(16)
joblib.cpu_count = lambda: 16
def count(jobs, workers):
    print(len(jobs), psutil.Process().num_threads() - before)
    raise SystemExit
_scheduler.train_wave, before = count, psutil.Process().num_threads()
X, model = numpy.random.rand(600, 60), de.DropoutMLPRegressor(hidden_layer_sizes=(256, 256))
with de.fused():
    cross_val_score(model, X, X[:, 0], cv=20)
"""
    n_fits, n_threads = map(int, run(script).split())
    assert n_fits == 20
    assert n_threads < 2 * n_fits


def test_results_print_to_a_windows_pipe_and_need_no_stderr(monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    monkeypatch.setattr("sklearn_deepeval.runtime._progress._DELAY", 0)
    linear, mlp = LogisticRegression(), network("DropoutMLP", verbose=1)
    print(de.evaluate(mlp, X, y), de.compare({"a": linear, "b": mlp}, X, y, cv=3))
    print(de.diagnose(linear, X, y, scoring="roc_auc", cv=3), flush=True)
    assert b"roc_auc" in sys.stdout.buffer.getvalue()


def test_a_fit_and_a_load_on_the_cpu_touch_no_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 8)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("cuda"))
    for name in "get_rng_state", "manual_seed_all":
        monkeypatch.setattr(torch.cuda, name, None)
    model = network("Torch").fit(X, y)
    assert_allclose(pickle.loads(pickle.dumps(model)).predict_proba(X), model.predict_proba(X))


@every_family
def test_a_default_device_changes_nothing(family):
    expected = network(family, "Regressor").fit(X, y).predict(X)
    torch.set_default_device("meta")
    try:
        model = pickle.loads(pickle.dumps(network(family, "Regressor").fit(X, y)))
        assert_allclose(model.predict(X), expected)
        assert model.score(X, y) <= 1
    finally:
        torch.set_default_device(None)


def test_coroutines_that_overlap_leave_no_backend_behind():
    def backend():
        return type(joblib.parallel.get_active_backend()[0]).__name__

    async def search(turns):
        with de.fused():
            for _ in range(turns):
                await asyncio.sleep(0)
            return backend()

    async def both():
        return await asyncio.gather(search(1), search(3))

    before = backend()
    assert asyncio.run(both()) == ["FusedBackend"] * 2
    assert backend() == before


def test_the_multiprocessing_backend_is_refused():
    with pytest.raises(ValueError, match="loky"), de.fused(backend="multiprocessing"):
        pass


def test_many_classes_are_predicted_a_batch_at_a_time():
    rows = np.tile(X, (250, 1))
    model = de.DropoutMLPClassifier((4,), max_epochs=1, linear_start=False, early_stopping=False)
    model.fit(rows[:4000], np.arange(4000) % 2000)
    tracemalloc.start()
    model.predict(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * len(rows) * 2000 / 2


def test_a_million_networks_are_refused_before_x_is_read():
    with pytest.raises(ValueError, match="n_networks"):
        de.DropoutMLPClassifier(n_networks=10**6).fit(None, None)


@pytest.mark.filterwarnings("error")
def test_any_label_stays_text_in_a_report(tmp_path):
    labels = np.array(["猫", "bell\x07\x1b"])[y]
    de.evaluate(LogisticRegression(), X, labels).to_html(tmp_path / "page.html")
    page = Path(tmp_path / "page.html").read_text(encoding="utf-8")
    pictures = re.findall(r"svg\+xml;base64,([^\"]+)", page)
    texts = {text for x in pictures for text in ElementTree.XML(base64.b64decode(x)).itertext()}
    assert {"猫", r"bell\x07\x1b"} <= texts
    assert "\x07" not in page
