"""Encoding time, the drift check, quantile ranges, wide sparse problems and flat images.

python -m benchmarks.inputs [encoding | drift | ranges | wide | pixels]
"""

import argparse
import time
import warnings
from unittest import mock

import numpy as np
import pandas as pd
from scipy import sparse, stats
from sklearn.datasets import load_digits
from sklearn.linear_model import RidgeCV
from sklearn.metrics import mean_pinball_loss
from sklearn.model_selection import StratifiedKFold, cross_val_score, train_test_split

from benchmarks import real_tables
from benchmarks.tables import encoded
from benchmarks.timing import race
from examples._data import fashion_mnist
from sklearn_deepeval import DropoutMLPClassifier, DropoutMLPRegressor, TableEncoder

TABLES = real_tables.REFERENCE + real_tables.HELD_OUT


def measure_encoding():
    """Milliseconds to fit on four fifths of a table and transform all of it."""
    times = {}
    for table in TABLES:
        X = table.load()[0]
        encoders = {"ours": TableEncoder(), "ColumnTransformer": encoded("passthrough")[0]}
        calls = {
            name: lambda encoder=encoder, X=X: encoder.fit(X[: len(X) * 4 // 5]).transform(X)
            for name, encoder in encoders.items()
        }
        times[table.name] = race(calls, repeats=15)
    frame = 1000 * pd.DataFrame(times).T
    frame.loc["geometric mean"] = stats.gmean(frame)
    print(frame.round(1))


def measure_drift():
    """False alarms on rows that `fit` has not seen, and the check's share of `predict`."""
    rng, records = np.random.default_rng(0), []
    for table in TABLES:
        X, y = table.load()
        X, X_new, y, _ = train_test_split(X, y, test_size=0.5, random_state=0)
        kind = DropoutMLPClassifier if table.classes else DropoutMLPRegressor
        model = kind(max_epochs=1).fit(X, y)
        for row_count in 1, 10, 100, 1000, 10_000:
            with warnings.catch_warnings(record=True, action="always") as alarms:
                for _ in range(20):
                    model.predict(rows := X_new.iloc[rng.integers(len(X_new), size=row_count)])

            def predict(model=model, rows=rows):
                model.predict(rows)

            def predict_unchecked():
                with mock.patch("sklearn_deepeval.estimators._network.report_drift", bool):
                    start = time.perf_counter()
                    predict()
                    return time.perf_counter() - start

            pairs = [
                (race({"": predict}, repeats=1, warm_up=False)[""], predict_unchecked())
                for _ in range(31)
            ]
            overhead = np.divide(*np.median(pairs, axis=0)) - 1
            records.append((row_count, 100 * len(alarms) / 20, 100 * overhead))
    frame = pd.DataFrame(records, columns=["rows", "alarms in 100 calls", "% added to predict"])
    print(frame.groupby("rows").agg(["mean", "max"]).round(1))


def measure_ranges():
    """The coverage and pinball loss of a 90% range, on each regression table, for 3 seeds."""
    records, levels = [], (0.05, 0.95)
    for table in (table for table in TABLES if not table.classes):
        X, y = table.load()
        for row_count, seed in ((n, seed) for n in (100, 200, 500) for seed in range(3)):
            if len(y) < row_count + 100:
                continue
            parts = train_test_split(X, y, train_size=row_count, random_state=seed)
            X_train, X_test, y_train, y_test = parts
            model = DropoutMLPRegressor(loss="quantile", quantile=levels, random_state=seed)
            low, high = bounds = model.fit(X_train, y_train).predict(X_test).T
            loss = sum(
                mean_pinball_loss(y_test, bound, alpha=level)
                for bound, level in zip(bounds, levels, strict=True)
            )
            records.append((row_count, y_test.between(low, high).mean(), loss / y.std()))
    frame = pd.DataFrame(records, columns=["rows", "coverage", "pinball loss / std"])
    print(frame.groupby("rows").mean().round(4))


def measure_wide():
    """R² on sparse linear problems with more columns than rows."""
    rng = np.random.default_rng(7)
    for row_count, column_count, density in (
        (200, 400, 0.05),
        (1000, 1500, 0.01),
        (3000, 8000, 0.002),
    ):
        X = sparse.random_array((row_count + 2000, column_count), density=density, rng=rng).tocsr()
        y = X @ rng.normal(size=column_count) + 0.1 * rng.normal(size=X.shape[0])
        for model in DropoutMLPRegressor(), RidgeCV(np.logspace(-3, 3, 13)):
            score = model.fit(X[:row_count], y[:row_count]).score(X[row_count:], y[row_count:])
            print(f"{row_count} x {column_count}  {type(model).__name__:20} {score:.3f}")


def measure_pixels():
    """The default MLP's accuracy on flat images, for 3 seeds."""
    models = [DropoutMLPClassifier(random_state=seed) for seed in range(3)]
    folds, start = StratifiedKFold(5, shuffle=True, random_state=0), time.perf_counter()
    scores = [cross_val_score(model, *load_digits(return_X_y=True), cv=folds) for model in models]
    print(f"digits {np.mean(scores):.4f}, {(time.perf_counter() - start) / 15:.2f} s a fit")
    X, y, X_test, y_test = fashion_mnist()
    X, X_test = X.reshape(len(X), -1), X_test.reshape(len(X_test), -1)
    for row_count in 10_000, 60_000:
        start = time.perf_counter()
        scores = [m.fit(X[:row_count], y[:row_count]).score(X_test, y_test) for m in models]
        seconds = (time.perf_counter() - start) / 3
        print(f"Fashion-MNIST, {row_count} rows {np.mean(scores):.4f}, {seconds:.1f} s a fit")


if __name__ == "__main__":
    parts = "encoding", "drift", "ranges", "wide", "pixels"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    warnings.simplefilter("ignore")
    globals()[f"measure_{parser.parse_args().part}"]()
