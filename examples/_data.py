"""The images that the examples and the benchmarks share."""

import gzip
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

FOLDER = Path("/usr/share/datasets/fashion-mnist")


def fashion_mnist():
    """Zalando Research's clothes (Xiao, Rasul and Vollgraf, 2017), in their official split.

    Returns X_train, y_train, X_test, y_test. Images are uint8, of shape (n, 28, 28).
    """
    if not FOLDER.is_dir():
        raise SystemExit(
            f"Fashion-MNIST is not in {FOLDER}. Install it with `apt install "
            "dataset-fashion-mnist`, or put its four .gz files there."
        )

    def read(name, header_bytes):
        content = gzip.decompress((FOLDER / f"{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header_bytes).copy()

    arrays = []
    for part in "train", "t10k":
        arrays.append(read(f"{part}-images-idx3", 16).reshape(-1, 28, 28))
        arrays.append(read(f"{part}-labels-idx1", 8).astype(np.int64))
    return tuple(arrays)


def training_and_validation(n_train, *, quick, halve=False):
    """X_train, y_train, X_val, y_val, all from Fashion-MNIST's training part.

    `halve` averages the images down to 14×14. `quick` gives a few of scikit-learn's digits instead.
    """
    if quick:
        digits = load_digits()
        X, y = digits.images, digits.target
        return X[:128], y[:128], X[128:192], y[128:192]
    X, y, _, _ = fashion_mnist()
    if halve:
        X = X.reshape(-1, 14, 2, 14, 2).mean(axis=(2, 4), dtype=np.float32)
    return X[:n_train], y[:n_train], X[-5000:], y[-5000:]
