"""Fit the constants of the forecast for more data, on the tuning tables.

    python -m benchmarks.fit_forecast

It minimises the pinball loss of the forecast's quantiles against what twice the rows really gain.
Copy what it prints into `Constants`, in `evaluation/diagnosis/_forecast.py`.
"""

import warnings
from unittest import mock

import numpy as np
from joblib import Parallel, delayed
from scipy.optimize import minimize
from scipy.special import stdtrit

from benchmarks.backtest import SIZES, case
from benchmarks.large_tables import TUNING, load, models
from sklearn_deepeval.evaluation.diagnosis import _forecast
from sklearn_deepeval.evaluation.diagnosis._forecast import DEGREES, Constants, Signs, next_drop

SHUFFLES = 2
LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])[:, None]
START = [-2.7, 1.1, -0.4, -1, 0, 0, -1, 0.2, 0, 1, 0.4, 0.4, 0.005]


def cases_of(table, seed):
    """The signs that each curve showed, with the real gain."""
    (X, y), rng, found = load(table), np.random.default_rng(seed), []
    for model in models(table.classes).values():
        for n_rows in SIZES:
            order, watching = (
                rng.permutation(len(y)),
                mock.patch.object(_forecast, "next_drop", wraps=next_drop),
            )
            with watching as spy, warnings.catch_warnings(action="ignore"):
                truth = case(model, X[order], y[order], n_rows, remedies=None)["truth"]
            if spy.called and truth > -3:  # Or the model was faultless, or a refit blew up.
                found.append((spy.call_args.args[0], truth))
    return found


def as_constants(values):
    usual, lasting, earlier, (doubt,), spread = (
        tuple(x.tolist()) for x in np.split(values, [4, 7, 9, 10])
    )
    return Constants(usual, lasting, earlier, doubt, spread)


def fit(cases):
    signs = Signs(*(np.stack(field, axis=-1) for field in zip(*(x for x, _ in cases), strict=True)))
    truths = np.array([truth for _, truth in cases])

    def loss(values):
        middle, spread, _ = next_drop(signs, as_constants(values))
        misses = truths - (1 - np.exp(-middle - spread * stdtrit(DEGREES, LEVELS)))
        return 500 * np.mean((LEVELS - 0.5) * misses + np.sqrt(misses**2 + 1e-5) / 2)

    return as_constants(minimize(loss, START).x.round(3))


def main() -> None:
    tasks = (delayed(cases_of)(table, seed) for table in TUNING for seed in range(SHUFFLES))
    cases = [one for own in Parallel(-1)(tasks) for one in own]
    print(f"From {len(cases)} cases: {fit(cases)}")


if __name__ == "__main__":
    main()
