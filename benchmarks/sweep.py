"""Error on a line, from 30 to 1,000,000 rows and from 1 to 2,000 columns, beside ridge regression.

python -m benchmarks.sweep [rows] [columns]

y is 2x plus noise of deviation 1, where x is exp(1.5 * normal). The other columns are idle: half of
them as skewed, and half 0 or 1. The sizes lie on both sides of each step in the defaults. Each
figure is the median absolute distance from the true line on 5,000 new rows, and then R².
"""

import argparse

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_deepeval import DropoutMLPRegressor

SIZES = {
    "rows": [(n, 6) for n in (30, 99, 101, 300, 1000, 5500, 7000, 100_000, 120_000, 1_000_000)],
    "columns": [(5000, n) for n in (1, 2, 24, 64, 70, 80, 90, 116, 128, 250, 260, 500, 2000)],
}
MODELS = {
    "ridge": make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 4, 8))),
    "ours": DropoutMLPRegressor(),
    "numeric_embedding=None": DropoutMLPRegressor(numeric_embedding=None),
}


def measure(n_rows, n_columns):
    rng = np.random.default_rng(n_rows + n_columns)
    X = rng.lognormal(0, 1.5, (n_rows + 5000, n_columns))
    X[:, 1::2] = X[:, 1::2] > 2
    line = 2 * X[:, 0]
    y = line + rng.normal(size=len(X))
    results = {}
    for name, model in MODELS.items():
        predicted = model.fit(X[:n_rows], y[:n_rows]).predict(X[n_rows:])
        results["distance", name] = np.median(np.abs(predicted - line[n_rows:]))
        results["R2", name] = r2_score(y[n_rows:], predicted)
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(SIZES))
    for part in parser.parse_args().parts:
        frame = pd.DataFrame({size: measure(*size) for size in SIZES[part]}).T
        frame = frame.rename_axis(["rows", "columns"])[["distance", "R2"]]
        print(frame.to_string(float_format="{:.4f}".format), flush=True)


if __name__ == "__main__":
    main()
