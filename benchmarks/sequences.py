"""The recurrent networks beside stock skorch with torch's own layers, the same batches and Adam.

Run as `python -m benchmarks.sequences`.
"""

from functools import partial

import numpy as np
import skorch
import torch
from torch.nn.utils.rnn import pack_padded_sequence, pad_sequence

from benchmarks.peers import at_its_best_batch
from benchmarks.plain_networks import Recurrent
from benchmarks.timing import race
from sklearn_deepeval import RNNClassifier

# Rows, steps (a range, if they differ), channels, hidden size and batch size.
SHAPES = [
    (1600, 24, 1, 32, 32),
    (2560, 50, 4, 64, 128),
    (384, 100, 9, 128, 64),
    (640, (10, 100), 4, 64, 64),
]


class Packing(Recurrent):
    def forward(self, x, lengths):
        packed = pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
        return super().forward(packed)


def for_skorch(X):
    """Rows of unequal length as skorch takes them: padded, beside their lengths."""
    if isinstance(X, np.ndarray):
        return X
    padded = pad_sequence([torch.from_numpy(x) for x in X], batch_first=True)
    return {"x": padded, "lengths": torch.tensor([len(x) for x in X])}


def compare(cell, n_rows, steps, n_channels, hidden_size, batch_size):
    rng, ragged = np.random.default_rng(0), isinstance(steps, tuple)
    lengths = rng.integers(*steps, n_rows) if ragged else [steps] * n_rows
    X = [rng.normal(size=(length, n_channels)).astype(np.float32) for length in lengths]
    X, y = X if ragged else np.array(X), np.arange(n_rows) % 10
    theirs = skorch.NeuralNetClassifier(
        (Packing if ragged else Recurrent)(cell, n_channels, 10, hidden_size),
        criterion=torch.nn.CrossEntropyLoss,
        optimizer=torch.optim.Adam,
        max_epochs=1,
        batch_size=batch_size,
        iterator_train__shuffle=True,
        train_split=None,
        verbose=0,
    )
    ours = partial(RNNClassifier, cell, hidden_size=hidden_size, batch_size=batch_size)
    ours = partial(ours, max_epochs=1, early_stopping=False)
    models = {"skorch": theirs, "auto": ours(), "float32": ours(precision="float32")}
    inputs = {"skorch": for_skorch(X), "auto": X, "float32": X}
    fit = {name: partial(model.fit, inputs[name], y) for name, model in models.items()}
    predict = {name: partial(models[name].predict, inputs[name]) for name in ("skorch", "auto")}
    fits = race(fit, repeats=7)
    at_its_best_batch(theirs, inputs["skorch"], (64, 256, 1024))
    predictions = race(predict)
    ratios = [fits["skorch"] / fits[name] for name in ("auto", "float32")]
    ratios.append(predictions["skorch"] / predictions["auto"])
    size = f"{'-'.join(map(str, np.atleast_1d(steps)))} × {n_channels}, {hidden_size}, {batch_size}"
    rates = f"{n_rows / fits['skorch']:,.0f} | {n_rows / fits['auto']:,.0f}"
    print(f"| {cell} | {size} | {rates} | {' | '.join(f'{x:.1f}×' for x in ratios)} |", flush=True)


if __name__ == "__main__":
    print(
        "| cell | steps × channels, hidden, batch | skorch | ours | ratio | float32 | prediction |"
    )
    for cell in "gru", "lstm":
        for shape in SHAPES:
            compare(cell, *shape)
