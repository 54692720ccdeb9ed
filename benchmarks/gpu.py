"""Whole fits and searches on a CUDA GPU, beside stock skorch on the same card.

Run as `python -m benchmarks.gpu PART ...`. `fine_tune` needs `--photos`, the directory of ants and
bees from PyTorch's transfer-learning tutorial, and torchvision. Each contender has run once before
it is timed, so no figure includes the start of CUDA and cuDNN, except in the part `cold`.
"""

import argparse
import time
import warnings
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import skorch
import torch
from joblib.externals.loky import get_reusable_executor
from PIL import Image
from sklearn.base import clone
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import sklearn_deepeval as de
from benchmarks import default_search, images, real_tables, search
from benchmarks.peers import three_mlps
from benchmarks.timing import race
from examples._data import fashion_mnist


def measure_seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def time_epoch(arguments):
    """A one-epoch `fit` on Fashion-MNIST's 60,000 images, in batches of 128."""
    X, y, _, _ = fashion_mnist()
    standardized = images.standardized(X)
    for name, (family, build_plain, _) in images.FAMILIES.items():
        ours = family(max_epochs=1, batch_size=128, early_stopping=False, device="cuda")
        peer = images.peer(build_plain, device="cuda")
        peer.fit(standardized[:224], y[:224])  # It has both batch sizes of the whole epoch.
        ours.fit(X, y)
        fits = {"skorch": partial(peer.fit, standardized, y), "ours": partial(ours.fit, X, y)}
        theirs, own = race(fits, repeats=arguments.repeats, warm_up=False).values()
        print(f"{name}: skorch {theirs:.2f} s, ours {own:.3f} s, {theirs / own:.1f}×", flush=True)


def report_accuracy(model, seeds):
    X, y, X_test, y_test = fashion_mnist()
    clone(model).set_params(max_epochs=1).fit(X, y)
    for seed in seeds:
        seconds = measure_seconds(partial(model.set_params(random_state=seed).fit, X, y))
        description = " ".join(repr(model).split())
        print(f"{description}: {seconds:.2f} s, {model.score(X_test, y_test):.4f}", flush=True)


def time_cnn_accuracy(arguments):
    """The default CNN's test accuracy; and skorch's, by epoch, for at most ten."""
    report_accuracy(de.CNNClassifier(), range(arguments.repeats))
    X, y, X_test, y_test = fashion_mnist()
    X, X_test = images.standardized(X), images.standardized(X_test)
    peer, seconds = images.peer(images.plain_networks.cnn, device="cuda"), 0.0
    for epoch in range(1, 11):
        seconds += measure_seconds(partial(peer.partial_fit, X, y))
        if (accuracy := peer.score(X_test, y_test)) >= 0.93 or epoch == 10:
            print(f"skorch, {epoch} epochs: {seconds:.1f} s, {accuracy:.4f}", flush=True)
            break


def time_augmented_resnet(arguments):
    """A wide ResNet with shifts and flips."""
    options = {"width": 64, "batch_size": 256, "max_epochs": 40, "early_stopping": False}
    report_accuracy(de.ResNetClassifier(14, augment=["shift", "flip"], **options), [0])


def time_cold_start(arguments):
    """The default CNN as the first work of a process. Run this part first."""
    X, y, _, _ = fashion_mnist()
    print(f"first fit of a process: {measure_seconds(partial(de.CNNClassifier().fit, X, y)):.2f} s")


def time_digits_grid(arguments):
    """The fixed-epoch grid of `benchmarks.search digits`: 30 fits and the refit."""
    X, y = search.digits()

    def run_search(name, device, epochs, n_jobs=None):
        network = three_mlps(X.shape[1], 10, epochs=epochs)[name].set_params(device=device)
        pipeline = Pipeline([("scale", StandardScaler()), ("net", network)])
        grid = GridSearchCV(pipeline, search.GRIDS[name], n_jobs=n_jobs, error_score="raise")
        with de.fused() if name == "ours" else nullcontext():
            seconds = measure_seconds(partial(grid.fit, X, y))
        return seconds, grid.best_score_

    contenders = [("ours", device, None) for device in ("cuda", "cpu")] * arguments.repeats
    for name, device, n_jobs in contenders + [("skorch", "cuda", n) for n in arguments.peer_jobs]:
        run_search(name, device, 1, n_jobs)
        seconds, score = run_search(name, device, 30, n_jobs)
        print(f"{name}, {device}, n_jobs={n_jobs}: {seconds:.2f} s, {score:.4f}", flush=True)


def time_table_search(arguments):
    """The search of `benchmarks.search default`, on 50,000 rows of diamonds."""
    X, y = next(table for table in real_tables.TUNING if table.name == "diamonds").load()
    X, X_test, y, y_test = train_test_split(X, y.to_numpy(float), train_size=50_000, random_state=0)
    ours, peer = (default_search.search_of(name, 0) for name in ("fused", "skorch"))
    peer.set_params(estimator__regressor__neuralnetregressor__device="cuda")
    contenders = [
        (f"ours, {x}", clone(ours).set_params(estimator__device=x)) for x in ("cuda", "cpu")
    ]
    contenders *= arguments.repeats
    contenders += [
        (f"skorch, n_jobs={n}", clone(peer).set_params(n_jobs=n)) for n in arguments.peer_jobs
    ]
    for name, grid in contenders:
        targets = y if "ours" in name else y[:, None]
        with (
            de.fused() if "ours" in name else nullcontext(),
            warnings.catch_warnings(action="ignore"),
        ):
            clone(grid).fit(X[:60], targets[:60])
            seconds = measure_seconds(partial(grid.set_params(error_score="raise").fit, X, targets))
        error = root_mean_squared_error(y_test, grid.predict(X_test))
        print(f"{name}: {seconds:.2f} s, RMSE {error:.0f}", flush=True)
    get_reusable_executor().shutdown()


class PhotoDataset(torch.utils.data.Dataset):
    def __init__(self, paths, labels):
        self.paths, self.labels = paths, labels

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        image = Image.open(self.paths[index]).convert("RGB").resize((224, 224))
        return torch.from_numpy(np.array(image)).permute(2, 0, 1) / 57 - 2, self.labels[index]


def time_fine_tuning(arguments):
    """ResNet-50 from files, for the same epochs and batch size. Loading the weights is included."""
    import torchvision
    from safetensors.torch import load_file

    parts = [de.load_image_folder(arguments.photos / part) for part in ("train", "val")]
    paths, labels = map(np.concatenate, zip(*parts, strict=True))
    ours = de.ResNetClassifier(50, pretrained=arguments.weights, fine_tune=True, device="cuda")

    def fit_ours():
        for path in paths:  # A new modification time invalidates our caches of pixels and features.
            Path(path).touch()
        ours.fit(paths, labels)

    def fit_peer(worker_count):
        module = torchvision.models.resnet50()
        module.load_state_dict(load_file(arguments.weights))
        module.fc = torch.nn.Linear(2048, 2)
        loaders = {"num_workers": worker_count, "persistent_workers": worker_count > 0}
        net = skorch.NeuralNetClassifier(
            module,
            criterion=torch.nn.CrossEntropyLoss,
            optimizer=torch.optim.AdamW,
            lr=1e-4,
            batch_size=ours.batch_size_,
            max_epochs=ours.n_iter_,
            iterator_train__shuffle=True,
            **{f"iterator_{x}__{k}": v for x in ("train", "valid") for k, v in loaders.items()},
            device="cuda",
            verbose=0,
        )
        codes = (labels == labels[0]).astype(np.int64)
        net.fit(PhotoDataset(paths, codes), codes)

    fits = {"ours": fit_ours} | {f"skorch, {n} workers": partial(fit_peer, n) for n in (4, 8)}
    for name, seconds in race(fits, repeats=arguments.repeats).items():
        print(f"{name}: {seconds:.2f} s for {ours.n_iter_} epochs of {len(paths)} files")


def time_crossover(arguments):
    """Default fits on the CPU and on the GPU, at sizes where either may be faster."""
    X, y, _, _ = fashion_mnist()
    rng = np.random.default_rng(0)
    table, series = rng.normal(size=(20_000, 30)), rng.normal(size=(2000, 50, 4))
    cases = {
        "MLP, 2,000 × 30": (de.DropoutMLPRegressor(), table[:2000], table[:2000, 0] ** 2),
        "MLP, 20,000 × 30": (de.DropoutMLPRegressor(), table, table[:, 0] ** 2),
        "the same, layers of 256": (de.DropoutMLPRegressor((256, 256)), table, table[:, 0] ** 2),
        "CNN, 100 × 7 × 7": (de.CNNClassifier(max_epochs=5), X[:100, ::4, ::4], y[:100]),
        "CNN, 500 × 7 × 7": (de.CNNClassifier(), X[:500, ::4, ::4], y[:500]),
        "GRU, 2,000 × 50 × 4": (de.RNNRegressor(max_epochs=4), series, series[:, -3:, 0].sum(1)),
    }
    for name, (model, inputs, targets) in cases.items():
        models = {device: clone(model).set_params(device=device) for device in ("cpu", "cuda")}
        seconds = race(
            {x: partial(own.fit, inputs, targets) for x, own in models.items()}, repeats=1
        )
        print(f"{name}:", ", ".join(f"{x} {s:.2f} s" for x, s in seconds.items()), flush=True)


PARTS = {
    "cold": time_cold_start,
    "epoch": time_epoch,
    "cnn": time_cnn_accuracy,
    "resnet": time_augmented_resnet,
    "digits": time_digits_grid,
    "table": time_table_search,
    "fine_tune": time_fine_tuning,
    "crossover": time_crossover,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--peer-jobs", type=int, nargs="*", default=[1, 8], help="skorch's n_jobs")
    parser.add_argument("--photos", type=Path)
    parser.add_argument("--weights", help="ResNet-50's model.safetensors")
    arguments = parser.parse_args()
    for part in arguments.parts:
        PARTS[part](arguments)
    print(torch.cuda.get_device_name(), "torch", torch.__version__)
