"""False alarms and power of `slices`, and the coverage of the intervals of `importances`.

    python -m benchmarks.error_views [--trials 300]

A line is evaluated on 2,000 rows of ten columns, so that 400 are held out.
"""

import argparse

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.worlds import Discriminant, LeastSquares
from sklearn_deepeval import evaluate

ROWS, COLUMNS = 2000, 10


def draw(kind, rng):
    """Features, errors that have nothing to do with them, and options for `evaluate`."""
    values, options = rng.normal(size=(ROWS, COLUMNS + 1)), {}
    if "groups" in kind:
        sizes = rng.lognormal(size=100)
        options["groups"] = rng.choice(100, ROWS, p=sizes / sizes.sum())
        values = 0.95 * values[options["groups"]] + 0.3 * rng.normal(size=values.shape)
    if "series" in kind:
        values, options = lfilter([0.44], [1, -0.9], values, axis=0), {"shuffle": False}
    X, noise = values[:, 1:], values[:, 0]
    return X, np.exp(2 * noise) / 10 if "skewed" in kind else noise, options


def reports_a_slice(kind, planted, rng):
    """A planted slice is a tenth of one column, with three times the noise."""
    X, noise, options = draw(kind, rng)
    is_planted = planted & (X[:, 1] > 1.28)
    if "labels" in kind:
        X[:, 0] = np.sign(X[:, 0])
        y = (X[:, 0] > 0) ^ (rng.random(ROWS) < np.where(is_planted, 0.4, 0.05))
        found = evaluate(Discriminant(range(1)), X, y.astype(int), **options).slices()
    else:
        y = X[:, 0] + noise * np.where(is_planted, 3, 1)
        found = evaluate(LeastSquares(range(1)), X, y, **options).slices()
    return 1 in found["feature"].tolist() if planted else len(found) > 0


def importance_is_held(kind, rng):
    """Shuffling a column of variance 1 adds 2 × its fitted slope × its true slope to the error."""
    X, noise, options = draw(kind, rng)
    model, scoring = LeastSquares(), "neg_mean_squared_error"
    result = evaluate(model, X, 2 * X[:, 0] + 0.3 * X[:, 1] + noise, scoring=scoring, **options)
    table, truths = (
        result.importances().loc[[0, 1, 2]],
        2 * result.estimator.coef_[:3] * [2, 0.3, 0],
    )
    return ((table["low"] <= truths) & (truths <= table["high"]))[table["low"].notna()].mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=300)
    trials, rng, rows = range(parser.parse_args().trials), np.random.default_rng(1), {}
    for kind in "normal errors", "skewed errors", "flipped labels", "unequal groups", "a series":
        rows[kind] = {
            "false alarms": np.mean([reports_a_slice(kind, False, rng) for _ in trials]),
            "planted slice found": np.mean([reports_a_slice(kind, True, rng) for _ in trials]),
        }
        if "labels" not in kind:
            rows[kind]["importance held"] = np.nanmean(
                [importance_is_held(kind, rng) for _ in trials]
            )
    print((100 * pd.DataFrame(rows).T).round(1).to_markdown())


if __name__ == "__main__":
    main()
