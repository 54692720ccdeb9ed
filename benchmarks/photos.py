"""Pretrained networks and real photos.

Run as `python -m benchmarks.photos PART PATH`. For `frozen` and `search`, PATH is the folder of
ants and bees from PyTorch's transfer-learning tutorial, with `train` and `val` in it. For the
others it is a file of CIFAR-10 images, with the arrays X_train, y_train, X_test and y_test.
"""

import argparse
import copy
import time
from pathlib import Path

import numpy as np
import skorch
import torch
from PIL import Image
from sklearn.model_selection import GridSearchCV
from torch import nn

import sklearn_deepeval as de

GRID = {"dropout": [0, 0.1, 0.2, 0.3, 0.4, 0.5]}
PEER_EPOCHS = 10  # skorch's default


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def report(model, X, y, X_test, y_test):
    seconds = timed(lambda: model.fit(X, y))
    print(f"{model}: {seconds:.1f} s, accuracy {model.score(X_test, y_test):.4f}", flush=True)


def frozen(folder):
    """Each family's head at its defaults."""
    data = *de.load_image_folder(folder / "train"), *de.load_image_folder(folder / "val")
    report(de.ResNetClassifier(18, pretrained=True), *data)
    report(de.ResNetClassifier(50, pretrained=True), *data)
    report(de.DenseNetClassifier(121, pretrained=True), *data)


def search(folder):
    """A 6 × 5 search from cold, beside a plain forward pass and an estimate of skorch's search."""
    parts = [de.load_image_folder(folder / part) for part in ("train", "val")]
    X, y = map(np.concatenate, zip(*parts, strict=True))
    ours = GridSearchCV(de.ResNetClassifier(18, pretrained=True), GRID, cv=5)
    with de.fused():
        cold, warm = (timed(lambda: ours.fit(X, y)) for _ in range(2))
    unfused = timed(lambda: ours.fit(X, y))
    print(f"ours: {cold:.1f} s from cold; again {warm:.1f} s, or {unfused:.1f} s without fused()")

    body = copy.deepcopy(ours.best_estimator_.module_.split()[0])
    body.to(memory_format=torch.contiguous_format)

    def decode():
        pixels = np.stack([Image.open(path).convert("RGB").resize((224, 224)) for path in X])
        return torch.from_numpy(pixels).permute(0, 3, 1, 2).contiguous() / 57 - 2

    @torch.no_grad()
    def forward(images):
        return [body(batch) for batch in images.split(32)]

    images = decode()
    forward(images[:32])
    plain = timed(lambda: forward(decode()))
    print(f"a plain forward pass: {plain:.1f} s; the search takes {cold / plain:.2f} of them")

    peer = skorch.NeuralNetClassifier(
        nn.Sequential(body, nn.Dropout(0.2), nn.Linear(512, 2)),
        criterion=nn.CrossEntropyLoss,
        batch_size=32,
        max_epochs=1,
        train_split=None,
        verbose=0,
    )
    epoch = timed(lambda: peer.fit(images, (y == y[0]).astype(np.int64)))
    # Thirty fits on four fifths, and a refit. Decoding and scoring are left out.
    theirs = epoch * PEER_EPOCHS * (30 * 0.8 + 1)
    print(f"skorch: {epoch:.1f} s an epoch, so {theirs:,.0f} s, or {theirs / cold:.0f}× as long")


def cifar(path, n_rows):
    data = np.load(path)
    rows = np.random.default_rng(1).permutation(len(data["y_train"]))[:n_rows]
    return data["X_train"][rows], data["y_train"][rows], data["X_test"], data["y_test"]


def fine_tune(path):
    """2,000 images at 96 pixels."""
    for tunes in False, True:
        model = de.ResNetClassifier(18, pretrained=True, image_size=96, fine_tune=tunes)
        report(model, *cifar(path, 2000))


def scratch(path):
    """5,000 images, with shifts and flips."""
    for family in de.ResNetClassifier, de.CNNClassifier:
        report(family(augment=["shift", "flip"]), *cifar(path, 5000))


if __name__ == "__main__":
    parts = {f.__name__: f for f in (frozen, search, fine_tune, scratch)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("path", type=Path)
    arguments = parser.parse_args()
    parts[arguments.part](arguments.path)
