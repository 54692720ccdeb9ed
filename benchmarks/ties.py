"""How often `tied` holds the truly best candidate, and how many far worse ones it holds.

    python -m benchmarks.ties [--trials 500]

Candidates are fitted by K-fold on 150 rows. The truly best has the highest mean score of its folds'
models on endless rows, which is known by formula. A far worse one trails the leader on every fold,
by five times the standard deviation of a good model's score on one fold.
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import ndtr

from sklearn_deepeval.evaluation.comparison._ties import may_be_best

ROWS = 150


def one_feature_each(k, train, test, rng):
    """Accuracy of nearly equal classifiers that share no feature, and of some that are inverted."""
    shifts = np.r_[0.8 - 0.1 * np.linspace(0, 1, k - k // 4), np.full(k // 4, -0.8)]
    margins = shifts + rng.normal(size=(ROWS, k))
    return np.array([(margins[rows] > 0).mean(axis=0) for rows in test]).T, ndtr(shifts)


def ridge_path(k, train, test, rng, has_stranger=False):
    """Squared error along a path of penalties, whose neighbours are nearly the same model."""
    X, slopes = rng.normal(size=(ROWS, 20)), np.full(20, 0.7)
    y, scores, truths = X @ slopes + rng.normal(size=ROWS), [], []
    for fitted, scored in zip(train, test, strict=True):
        u, s, vt = np.linalg.svd(X[fitted], full_matrices=False)
        lines = (s / (s**2 + np.geomspace(1e-3, 1e4, k)[:, None]) * (u.T @ y[fitted])) @ vt
        if has_stranger:
            lines[0] = slopes + rng.normal(size=20) * 0.09
        scores.append(-np.square(X[scored] @ lines.T - y[scored, None]).mean(axis=0))
        truths.append(-1 - np.square(lines - slopes).sum(axis=1))
    return np.transpose(scores), np.mean(truths, axis=0)


def one_stranger(k, train, test, rng):
    """The same, with one unstable model of another family that is about as good as the best."""
    return ridge_path(k, train, test, rng, has_stranger=True)


def trial(population, k, n_folds, rng):
    test = np.array_split(np.arange(ROWS), n_folds)
    scores, truths = population(k, [np.delete(np.arange(ROWS), x) for x in test], test, rng)
    order = np.argsort(-scores.mean(axis=1), kind="stable")
    scores, truths = scores[order], truths[order]
    tied = may_be_best(scores, 1 / (n_folds - 1), 0.95)
    spread = (0.4 if population is one_feature_each else 1.2 * 2**0.5) / np.sqrt(ROWS / n_folds)
    is_far = (scores[0] - scores).min(axis=1) > 5 * spread
    return {
        "holds the best": tied[truths.argmax()],
        "holds a far worse": (tied & is_far).any(),
        "share tied": tied.mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500)
    n_trials, rng, rows = parser.parse_args().trials, np.random.default_rng(1), {}
    populations = one_feature_each, ridge_path, one_stranger
    for population, k, n_folds in product(populations, (5, 30, 200), (3, 5, 10)):
        found = pd.DataFrame(trial(population, k, n_folds, rng) for _ in range(n_trials))
        rows[population.__name__, k, n_folds] = 100 * found.mean()
    table = pd.DataFrame(rows).T.rename_axis(["population", "candidates", "folds"])
    print(table.unstack().round(1).to_string())


if __name__ == "__main__":
    main()
