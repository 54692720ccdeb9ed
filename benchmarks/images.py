"""The image networks beside stock skorch, on Fashion-MNIST.

Run as `python -m benchmarks.images PART`. The peer has the same architecture and batch size, Adam,
and images that were standardised beforehand; ours gets the raw bytes.
"""

import argparse
import resource
import time
from functools import partial
from itertools import count

import numpy as np
import skorch
import torch
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_score

import sklearn_deepeval as de
from benchmarks import plain_networks
from benchmarks.peers import PRECISIONS, at_its_best_batch
from benchmarks.timing import race
from examples._data import fashion_mnist

FAMILIES = {
    "CNN": (de.CNNClassifier, plain_networks.cnn, 6400),  # with the images to time training on
    "ResNet-20": (de.ResNetClassifier, plain_networks.resnet20, 5120),
    "DenseNet-BC-40": (de.DenseNetClassifier, plain_networks.densenet40, 2048),
}


def peer(make_module, **options):
    torch.manual_seed(0)
    return skorch.NeuralNetClassifier(
        make_module(),
        criterion=torch.nn.CrossEntropyLoss,
        optimizer=torch.optim.Adam,
        lr=1e-3,
        batch_size=128,
        max_epochs=1,
        iterator_train__shuffle=True,
        train_split=None,
        verbose=0,
        **options,
    )


def standardized(images):
    return (images[:, None].astype(np.float32) - 72.94) / 90.02


def training():
    """Images a second, over a whole `fit` of one epoch."""
    X, y, _, _ = fashion_mnist()
    print("| network | skorch |", *(f"{precision} | ratio |" for precision in PRECISIONS))
    for name, (family, plain, n_rows) in FAMILIES.items():
        ours = partial(family, max_epochs=1, batch_size=128, early_stopping=False)
        models = {"skorch": peer(plain)} | {p: ours(precision=p) for p in PRECISIONS}
        fits = {}
        for key, model in models.items():
            images = standardized(X[:n_rows]) if key == "skorch" else X[:n_rows]
            model.fit(images[:128], y[:128])
            fits[key] = partial(model.fit, images, y[:n_rows])
        theirs, *rates = (n_rows / s for s in race(fits, repeats=2, warm_up=False).values())
        cells = " | ".join(f"{rate:,.0f} | {rate / theirs:.1f}×" for rate in rates)
        print(f"| {name} | {theirs:,.0f} | {cells} |", flush=True)


def prediction():
    """10,000 images and one image, in float32. The peer has its fastest batch size."""
    X, y, X_test, _ = fashion_mnist()
    print("| network | images | skorch, ms | ours, ms | ratio |")
    for name, (family, plain, _) in FAMILIES.items():
        ours = family(max_epochs=1).fit(X[:64], np.arange(64) % 10)
        theirs = peer(plain).fit(standardized(X[:2]), y[:2])
        at_its_best_batch(theirs, standardized(X[:512]), (32, 128, 512))
        for n_rows, repeats in (1, 101), (10_000, 1):
            contenders = {
                "skorch": partial(theirs.predict, standardized(X_test[:n_rows])),
                "ours": partial(ours.predict, X_test[:n_rows]),
            }
            slow, fast = race(contenders, repeats=repeats, warm_up=False).values()
            cells = f"{n_rows:,} | {1e3 * slow:,.1f} | {1e3 * fast:,.1f} | {slow / fast:.1f}×"
            print(f"| {name} | {cells} |", flush=True)


def report(label, seconds, probabilities, y):
    accuracy, loss = np.mean(probabilities.argmax(1) == y), log_loss(y, probabilities)
    print(f"{label}: {seconds:.0f} s, accuracy {accuracy:.4f}, log loss {loss:.4f}", flush=True)
    return accuracy


def accuracy(family=de.CNNClassifier, **params):
    """The default CNN on the official split, and this process's peak memory."""
    X, y, X_test, y_test = fashion_mnist()
    model, start = family(**params), time.perf_counter()
    model.fit(X, y)
    score = report(model, time.perf_counter() - start, model.predict_proba(X_test), y_test)
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB")
    return score


def short():
    """ResNet-20 for one epoch; and the CNN for one, or as few more as reach 0.92."""
    accuracy(de.ResNetClassifier, max_epochs=1, early_stopping=False)
    next(n for n in count(1) if accuracy(max_epochs=n, early_stopping=False) >= 0.92)


def peer_accuracy():
    """The peer's CNN, epoch by epoch, until its test accuracy is 0.92."""
    X, y, X_test, y_test = fashion_mnist()
    X, X_test = standardized(X), standardized(X_test)
    net, seconds = peer(plain_networks.cnn), 0.0
    for epoch in range(1, 21):
        start = time.perf_counter()
        net.partial_fit(X, y)
        seconds += time.perf_counter() - start
        if report(f"epoch {epoch}", seconds, net.predict_proba(X_test), y_test) >= 0.92:
            break


def digits():
    """Each family's defaults on 8×8 digits, over five shuffled folds."""
    X, y = load_digits(return_X_y=True)
    for name, (family, _, _) in FAMILIES.items():
        scores = cross_val_score(
            family(), X, y, cv=StratifiedKFold(5, shuffle=True, random_state=0)
        )
        print(f"{name}: {scores.mean():.4f}", flush=True)


if __name__ == "__main__":
    parts = {f.__name__: f for f in (training, prediction, accuracy, short, peer_accuracy, digits)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
