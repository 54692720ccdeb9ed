"""False alarms and power of `compare`, beside the plain resampled t-test and the 5×2cv test.

    python -m benchmarks.comparisons [--trials 1000]

Equal models are one learner on two equally informative pairs of features.
"""

import argparse

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.base import BaseEstimator, is_classifier
from sklearn.model_selection import GridSearchCV

from benchmarks.worlds import Discriminant, LeastSquares, NearestRow, World
from sklearn_deepeval import compare, evaluate

SETTINGS = {
    "linear, accuracy, 100 rows": (Discriminant, World(0.5), 100),
    "linear, accuracy, 1,000 rows": (Discriminant, World(0.5), 1000),
    "linear, accuracy, 300 grouped rows": (Discriminant, World(0.5, grouped=True), 300),
    "nearest neighbour, accuracy, 100 rows": (NearestRow, World(0.5), 100),
    "nearest neighbour, accuracy, 300 rows": (NearestRow, World(0.5), 300),
    "linear, squared error, 100 rows": (LeastSquares, World(), 100),
    "linear, skewed squared error, 300 rows": (LeastSquares, World(noise="lognormal"), 300),
}


def five_by_two(models: list[BaseEstimator], X, y, groups, rng: np.random.Generator) -> float:
    """The p-value of Dietterich's (1998) test."""

    def error(model: BaseEstimator, train: np.ndarray) -> float:
        return np.mean((model.fit(X[train], y[train]).predict(X[~train]) - y[~train]) ** 2)

    units = np.arange(len(y)) if groups is None else groups
    halves = [rng.permutation(units.max() + 1)[units] % 2 == 0 for _ in range(5)]
    differences = np.array(
        [
            [error(models[0], side) - error(models[1], side) for side in (half, ~half)]
            for half in halves
        ]
    )
    t = differences[0, 0] / np.sqrt(differences.var(axis=1, ddof=1).mean())
    return 2 * stats.t.sf(abs(t), 5)


def trial(models: list[BaseEstimator], world: World, n_rows: int, rng: np.random.Generator) -> dict:
    X, y, groups = world.draw(n_rows, rng)
    scoring = "accuracy" if is_classifier(models[0]) else "neg_mean_squared_error"
    result = compare(dict(enumerate(models)), X, y, groups=groups, scoring=scoring)
    return {
        "compare": len(result.tied) == 1,
        "5×2cv": five_by_two(models, X, y, groups, rng) < 0.05,
        "plain t": stats.ttest_rel(*result.scores.to_numpy()).pvalue < 0.05,
    }


def winners_on_noise(n_trials: int, rng: np.random.Generator) -> pd.Series:
    """Accuracy of the best of 200 features, none of which says anything of the class."""
    search = GridSearchCV(Discriminant(), {"columns": [range(k, k + 1) for k in range(200)]}, cv=3)
    results = [
        evaluate(search, rng.normal(size=(200, 200)), rng.permutation(200) % 2)
        for _ in range(n_trials)
    ]
    rows = [(r.search_score, r.score, r.interval.low <= 0.5 <= r.interval.high) for r in results]
    return pd.DataFrame(rows, columns=["search's own", "evaluate", "interval holds 0.5"]).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    n_trials, rng, rows = parser.parse_args().trials, np.random.default_rng(1), {}
    for name, (learner, world, n_rows) in SETTINGS.items():
        rivals = {"false alarms": range(2, 4), "power": range(3 if n_rows > 300 else 4)}
        rates = {}
        for measure, columns in rivals.items():
            models = [learner(range(2)), learner(columns)]
            found = pd.DataFrame(trial(models, world, n_rows, rng) for _ in range(n_trials))
            rates |= {f"{measure}: {test}": 100 * rate for test, rate in found.mean().items()}
        rows[name] = rates
    print(pd.DataFrame(rows).T.drop(columns="power: plain t").round(1).to_markdown())
    print(winners_on_noise(max(n_trials // 25, 1), rng).round(3).to_string())


if __name__ == "__main__":
    main()
