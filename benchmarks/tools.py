"""The smaller entry points, each beside its nearest peer, on a small and a large input.

python -m benchmarks.tools
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import torch
from PIL import Image
from sklearn.datasets import load_sample_image
from sklearn.inspection import permutation_importance
from sklearn.neural_network import MLPClassifier

import sklearn_deepeval as de
from benchmarks.scale import show, table
from benchmarks.tables import encoded


def frame_of(n_rows):
    X, y = table(n_rows, 20, 2)
    words = {f"x{i}": np.char.add("level ", X[:, i].round().astype(str)) for i in range(8)}
    return pd.DataFrame(X).add_prefix("x").assign(**words), y


def encoding():
    for n_rows in 500, 200_000:
        X, _ = frame_of(n_rows)
        encoders = {"ours": de.TableEncoder(), "ColumnTransformer": encoded("passthrough")}
        calls = {name: partial(x.fit_transform, X) for name, x in encoders.items()}
        show(f"TableEncoder, {n_rows:,} rows", calls)


def chunks():
    for n_rows in 100, 20_000:
        X, y = table(n_rows, 20, 2)
        models = {"ours": de.DropoutMLPClassifier(), "scikit-learn": MLPClassifier((64, 64))}
        calls = {name: partial(x.partial_fit, X, y, classes=[0, 1]) for name, x in models.items()}
        show(f"partial_fit, {n_rows:,} rows", calls, repeats=9)


def views():
    for n_rows in 1000, 50_000:
        X, y = frame_of(n_rows)
        result = de.evaluate(de.DropoutMLPClassifier(max_epochs=3), X, y)
        rows = result.predictions.index
        peer = partial(permutation_importance, result.estimator, X.iloc[rows], y[rows])
        once = {"repeats": 1, "warm_up": False}  # A result keeps what it has worked out.
        show(f"importances, {n_rows:,} rows", {"ours": result.importances, "peer": peer}, **once)
        show(f"slices, {n_rows:,} rows", {"ours": result.slices}, **once)
        with tempfile.TemporaryDirectory() as folder:
            page = partial(result.to_html, Path(folder, "page.html"))
            show(f"the rest of the page, {n_rows:,} rows", {"ours": page}, **once)


def exported():
    X, y = table(100_000, 20, 2)
    model = de.DropoutMLPClassifier(max_epochs=1).fit(X, y)
    show("export", {"ours": model.export})
    onnx = torch.onnx.export(model.export(), verbose=False).model_proto.SerializeToString()
    session = onnxruntime.InferenceSession(onnx)
    for rows in X[:1], X:
        calls = {
            "ours": partial(session.run, None, {session.get_inputs()[0].name: rows}),
            "predict_proba": partial(model.predict_proba, rows),
        }
        show(f"onnxruntime, {len(rows):,} rows", calls, repeats=9)


def files():
    """Reading photos for the first time, beside Pillow's usual two calls in a loop."""
    photo = Image.fromarray(load_sample_image("china.jpg"))
    for n_files, size in (1000, (320, 240)), (40, (4000, 3000)):
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, f"{i}.jpg") for i in range(n_files)]
            photo.resize(size).save(paths[0])
            for path in paths[1:]:
                path.write_bytes(paths[0].read_bytes())
            model = de.CNNClassifier((4,), max_epochs=1).fit([photo] * 4, [0, 1] * 2)
            calls = {"ours": partial(model.encode, paths), "Pillow": partial(_plainly, paths)}
            show(f"reading {n_files:,} files of {size}", calls, repeats=1, warm_up=False)


def _plainly(paths):
    return [np.asarray(Image.open(path).convert("RGB").resize((64, 64))) for path in paths]


if __name__ == "__main__":
    for part in encoding, chunks, views, exported, files:
        part()
