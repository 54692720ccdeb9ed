"""Every public entry point beside its best peer, on small and large inputs.

python -m benchmarks.scale [imports] [mlp] [frame] [families] [polynomial] [answers] [growth]
                           [memory] [contention] [ceiling]
"""

import argparse
import multiprocessing
import pickle
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from threading import Event, Thread

import numpy as np
import pandas as pd
import psutil
import skorch
import torch
from scipy import sparse
from sklearn import model_selection as selection
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import LinearRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from threadpoolctl import threadpool_limits

import sklearn_deepeval as de
from benchmarks import search
from benchmarks.peers import PRECISIONS, at_its_best_batch, three_mlps
from benchmarks.tables import encoded
from benchmarks.timing import race


def show(title, contenders, *, repeats=3, warm_up=True):
    seconds = race(contenders, repeats=repeats, warm_up=warm_up)
    ours = seconds.pop("ours")
    peers = "".join(f"  {name} {t:.3g} s ({t / ours:.1f}x)" for name, t in seconds.items())
    print(f"{title:48}{ours:9.3g} s{peers}", flush=True)


def table(n_rows, n_columns, n_classes):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_columns), dtype=np.float32)
    if n_classes > 100:
        return X, np.arange(n_rows) % n_classes
    return X, (X[:, :n_classes] + X[:, -n_classes:] ** 2).argmax(axis=1)


def imports():
    def python(code):
        return partial(subprocess.run, [sys.executable, "-c", code], check=True)

    ours = python("from sklearn_deepeval import DropoutMLPClassifier")
    show("import a network", {"ours": ours, "skorch": python("import skorch")})
    ours = python("from sklearn_deepeval import PolynomialSelector")
    peer = python("import sklearn.pipeline, sklearn.linear_model, sklearn.model_selection")
    show("import PolynomialSelector", {"ours": ours, "scikit-learn": peer})


def mlp():
    wide = sparse.random_array((4000, 50_000), density=0.001, format="csr", dtype="f4", rng=0)
    for title, (X, y), settings in [
        ("200 x 10", table(200, 10, 2), {"epochs": 50, "batch_size": 32}),
        ("20,000 x 20", table(20_000, 20, 3), {"epochs": 5, "batch_size": 256}),
        ("1,000,000 x 50", table(10**6, 50, 5), {"epochs": 1, "batch_size": 512}),
        ("50,000 sparse columns", (wide, np.arange(4000) % 2), {"epochs": 1, "batch_size": 128}),
        ("1,000 classes", table(20_000, 100, 1000), {"epochs": 2, "batch_size": 256}),
        (
            "layers of 1,024",
            table(10_000, 256, 10),
            {"epochs": 2, "batch_size": 256, "layers": (1024, 1024)},
        ),
    ]:
        models = three_mlps(X.shape[1], y.max() + 1, **settings)
        inputs = dict.fromkeys(models, X)
        if sparse.issparse(X):  # skorch needs dense rows, and is not charged for making them.
            inputs["skorch"] = X.toarray()
        few = {"repeats": 1, "warm_up": False} if X.shape[0] > 100_000 else {}
        fits = {name: partial(model.fit, inputs[name], y) for name, model in models.items()}
        plain = clone(models["ours"]).set_params(
            numeric_embedding=None, linear_start=False, precision="float32"
        )
        show(f"{title}: fit", fits | {"ours as textbook float32": partial(plain.fit, X, y)}, **few)
        for what, rows, options in (
            ("one row", slice(1), {"repeats": 99}),
            ("all", slice(None), few),
        ):
            calls = {n: partial(m.predict_proba, inputs[n][rows]) for n, m in models.items()}
            show(f"{title}: predict {what}", calls, **options)
        show(f"{title}: save and load", {n: partial(round_trip, m) for n, m in models.items()})


def round_trip(model):
    return pickle.loads(pickle.dumps(model))


def frame():
    X, y = table(5000, 20, 2)
    X = pd.DataFrame(X).add_prefix("x")
    for name in X.columns[:8]:
        X[name] = "level " + X[name].round().astype(str)
    peer = encoded(MLPClassifier((128, 128), max_iter=5))
    models = {"ours": de.DropoutMLPClassifier(max_epochs=5), "scikit-learn": peer}
    calls = {name: partial(model.fit(X, y).predict, X[:1]) for name, model in models.items()}
    show("20-column frame: predict one row", calls, repeats=99)


def families():
    """The other families' fits; `benchmarks.images` and `benchmarks.sequences` go into them."""
    rng = np.random.default_rng(0)
    images = rng.standard_normal((512, 3, 20, 20), dtype=np.float32)
    y = np.arange(512) % 4
    options = {"max_epochs": 2, "batch_size": 64}
    for kind, X in [
        (de.CNNClassifier, images),
        (de.ResNetClassifier, images),
        (de.DenseNetClassifier, images),
    ]:
        ours = kind(early_stopping=False, **options).fit(X, y)
        module = clone(ours).fit(X, y).module_.to(memory_format=torch.contiguous_format)
        peer = skorch.NeuralNetClassifier(
            module,
            criterion=torch.nn.CrossEntropyLoss,
            optimizer=torch.optim.Adam,
            train_split=None,
            verbose=0,
            **options,
        )
        models = {"ours": ours, "skorch": peer}
        show(f"{kind.__name__}: fit", {n: partial(m.fit, X, y) for n, m in models.items()})
        at_its_best_batch(peer, X, (32, 128, 512))
        show(f"{kind.__name__}: predict", {n: partial(m.predict, X) for n, m in models.items()})


def polynomial():
    rng = np.random.default_rng(0)
    steps = make_pipeline(StandardScaler(), PolynomialFeatures(), LinearRegression())
    peer = selection.GridSearchCV(steps, {"polynomialfeatures__degree": range(1, 11)})
    for shape in (200, 1), (30_000, 2):
        X = rng.uniform(size=shape)
        y = np.sin(4 * X).sum(axis=1) + rng.normal(size=len(X))
        models = {"ours": de.PolynomialSelector(), "scikit-learn": peer}
        show(f"polynomial {shape}: fit", {n: partial(m.fit, X, y) for n, m in models.items()})
        calls = {name: partial(model.predict, X) for name, model in models.items()}
        show(f"polynomial {shape}: predict", calls, repeats=9)


def answers():
    """Beside the same call on skorch's MLP, and scikit-learn's nearest tool, which fits less."""
    for n_rows in 200, 5000:
        X, y = make_classification(n_rows, 20, n_informative=8, random_state=0)
        X = X.astype(np.float32)
        ours, peer, _ = three_mlps(20, 2, epochs=10).values()
        cv = selection.StratifiedKFold(5, shuffle=True, random_state=0)
        given = {"X": X, "y": y, "cv": cv, "n_jobs": 2}
        for name, call, nearest in [
            ("evaluate", de.evaluate, [selection.cross_validate]),
            ("compare", _compare_twins, [selection.cross_validate] * 2),
            ("diagnose", partial(de.diagnose, remedies=[]), [selection.learning_curve]),
        ]:
            contenders = {
                "ours": partial(call, ours, **given),
                "skorch": partial(call, peer, **given),
                "skorch in scikit-learn's tool": partial(_call_each, nearest, peer, **given),
            }
            show(f"{n_rows} rows: {name}", contenders, repeats=1)


def _compare_twins(model, **given):
    return de.compare({"a": model, "b": clone(model).set_params(batch_size=63)}, **given)


def _call_each(tools, model, **given):
    return [tool(model, **given) for tool in tools]


def _measured_fit(n_rows, form):
    """Seconds, and megabytes above the level before the fit, in a process of its own."""
    model = de.DropoutMLPClassifier(max_epochs=1, batch_size=512, numeric_embedding=None)
    model.fit(*table(2000, 50, 5))
    X, y = table(n_rows, 50, 5)
    with tempfile.NamedTemporaryFile() as file:
        if form == "memory map":
            X.tofile(file.name)
            X = np.memmap(file.name, np.float32, "r", shape=X.shape)
        return _watch(partial(model.fit, X, y))


def _watch(work):
    """Seconds, and the most megabytes added to the process's own memory: mapped files are not."""

    def own():
        info = psutil.Process().memory_info()
        return (info.rss - getattr(info, "shared", 0)) / 1e6

    levels, done = [own()], Event()

    def sample():
        while not done.wait(0.02):
            levels.append(own())

    watcher = Thread(target=sample)
    watcher.start()
    start = time.perf_counter()
    work()
    seconds = time.perf_counter() - start
    done.set()
    watcher.join()
    return seconds, max(levels) - levels[0]


def _in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def growth():
    for n_rows, form in (10**5, "array"), (10**6, "array"), (10**6, "memory map"):
        seconds, added = _in_new_process(_measured_fit, n_rows, form)
        data = n_rows * 50 * 4 / 1e6
        print(f"{n_rows:,} x 50 {form}, {data:.0f} MB: one epoch {seconds:.2f} s, +{added:.0f} MB")


def _large_search(n_rows, max_memory):
    X, y = table(n_rows, 1000, 2)
    model = de.DropoutMLPClassifier((8,), max_epochs=1)
    grid = selection.GridSearchCV(model, {"dropout": np.linspace(0, 0.5, 20)}, cv=5)
    with de.fused(max_memory=max_memory):
        grid.fit(X, y)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def memory():
    for n_rows, max_memory in (12_000, None), (250_000, "6GB"):
        peak = _in_new_process(_large_search, n_rows, max_memory)
        print(f"100 fits on {n_rows // 250:,} MB with {max_memory=}: peak {peak:.2f} GB")


def contention():
    for title, run in [
        ("digits grid", search.searches(*search.digits())),
        ("layers of 512", search.searches(*search.digits(), layers=(512, 512), epochs=5)),
    ]:
        grid = {"grid": partial(run, "ours", fuse=True)}
        alone = race(grid)["grid"]
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as hog:
            try:
                shared = race(grid, warm_up=False)["grid"]
            finally:
                hog.kill()
        print(f"{title}: {alone:.2f} s alone, {shared / alone:.2f}x that with one core taken")


def ceiling():
    """The digits grid's matrix products, against the rate of one large product."""
    X, _ = search.digits()
    forward = 64 * 128 + 128 * 128 + 128 * 10
    flops = 2 * (3 * forward - 64 * 128) * 30 * len(X) * (30 * 0.8 + 1)
    run, square = search.searches(*search.digits()), torch.randn(2048, 2048)
    products = {
        "float32": partial(np.matmul, square.numpy(), square.numpy()),
        "bfloat16": partial(torch.mm, square.bfloat16(), square.bfloat16()),
    }
    for precision in PRECISIONS:
        with threadpool_limits(psutil.cpu_count()):
            peak = 2 * 2048**3 / race({"": products[precision]}, repeats=9)[""] / 1e9
        grid = partial(run, "ours", fuse=True, precision=precision)
        rate = flops / race({"": grid})[""] / 1e9
        print(f"{precision}: {rate:.0f} of {peak:.0f} GFLOP/s ({rate / peak:.0%})")


if __name__ == "__main__":
    PARTS = [
        imports,
        mlp,
        frame,
        families,
        polynomial,
        answers,
        growth,
        memory,
        contention,
        ceiling,
    ]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    chosen = parser.parse_args().parts
    for part in PARTS:
        if not chosen or part.__name__ in chosen:
            part()
