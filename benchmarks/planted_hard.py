"""Planted faults where a class is rare, or the target is skewed and judged by another loss.

Each case is a model, a source of rows, and a `scoring`.
"""

from functools import partial

import numpy as np
from sklearn import ensemble, linear_model, neighbors, svm, tree
from sklearn.metrics import make_scorer, mean_pinball_loss
from sklearn.neural_network import MLPClassifier

from benchmarks.planted import bowl, formula, line, many, nothing, saddle
from sklearn_deepeval import DropoutMLPClassifier, DropoutMLPRegressor

ABSOLUTE, POISSON = "neg_mean_absolute_error", "neg_mean_poisson_deviance"
QUANTILE = make_scorer(mean_pinball_loss, alpha=0.9, greater_is_better=False)
Boosted = ensemble.HistGradientBoostingRegressor


def rare(share, n_rows, n_features, signal, noise):
    def draw(seed):
        X, y = formula(n_rows, n_features, signal, noise)(seed)
        return X, np.where(y > np.quantile(y, 1 - share), "yes", "no")

    return draw


def counts(n_rows, n_features, signal):
    def draw(seed):
        X, y = formula(n_rows, n_features, signal, 0)(seed)
        return X, np.random.default_rng(seed + 1).poisson(np.exp(0.5 + y / 2)).astype(float)

    return draw


def skewed(n_rows, n_features, signal, noise=1.0):
    def draw(seed):
        X, y = formula(n_rows, n_features, signal, 0)(seed)
        return X, 10 + y + noise * np.random.default_rng(seed + 1).lognormal(size=n_rows)

    return draw


Logistic, upper = linear_model.LogisticRegression, partial(Boosted, loss="quantile", quantile=0.9)

RARE = {
    "undertrained": [
        (MLPClassifier((32,), max_iter=3), rare(0.05, 2000, 4, line, 0.7), None),
        (ensemble.GradientBoostingClassifier(n_estimators=3), rare(0.1, 1500, 3, line, 0.5), None),
        (
            ensemble.HistGradientBoostingClassifier(learning_rate=0.003, max_iter=10),
            rare(0.03, 3000, 3, line, 0.5),
            None,
        ),
        (DropoutMLPClassifier((32,), max_epochs=1), rare(0.06, 2000, 4, saddle, 0.2), None),
    ],
    "underfit": [
        (Logistic(), rare(0.02, 3000, 3, bowl, 0.4), None),
        (Logistic(), rare(0.08, 1000, 4, saddle, 0.5), None),
        (Logistic(alpha=1e4), rare(0.05, 2000, 4, line, 1), None),
        (tree.DecisionTreeClassifier(max_depth=1), rare(0.1, 2000, 3, line, 0.3), None),
        (svm.LinearSVC(), rare(0.05, 1500, 3, bowl, 0.5), None),
    ],
    "overfit": [
        (tree.DecisionTreeClassifier(), rare(0.05, 2000, 6, line, 1.5), None),
        (neighbors.KNeighborsClassifier(1), rare(0.03, 2000, 3, line, 1.2), None),
        (Logistic(alpha=1e-4), rare(0.1, 500, 100, line, 1), None),
        (svm.SVC(C=1000, gamma=10), rare(0.08, 1000, 3, line, 1.2), None),
        (
            ensemble.HistGradientBoostingClassifier(learning_rate=0.5, max_iter=30),
            rare(0.06, 1500, 8, line, 2),
            None,
        ),
    ],
    "good": [
        (Logistic(), rare(0.02, 4000, 3, line, 2), None),
        (Logistic(), rare(0.06, 3000, 8, many, 3), None),
        (Logistic(class_weight="balanced"), rare(0.05, 2000, 3, line, 2), None),
        (DropoutMLPClassifier((32,)), rare(0.08, 2000, 3, line, 1.5), None),
    ],
    "no_signal": [
        (Logistic(), rare(0.02, 2000, 10, nothing, 1), None),
        (tree.DecisionTreeClassifier(), rare(0.05, 1000, 5, nothing, 1), None),
        (ensemble.RandomForestClassifier(15), rare(0.1, 600, 8, nothing, 1), None),
    ],
}

LOSSES = {
    "undertrained": [
        (Boosted(loss="absolute_error", max_iter=3), skewed(800, 3, line, 0.5), ABSOLUTE),
        (Boosted(loss="poisson", max_iter=3), counts(1000, 3, line), POISSON),
        (upper(max_iter=3), skewed(1000, 3, line, 0.3), QUANTILE),
        (DropoutMLPRegressor((32,), loss="poisson", max_epochs=1), counts(1200, 3, bowl), POISSON),
    ],
    "underfit": [
        (linear_model.Ridge(), skewed(1500, 3, line, 5), ABSOLUTE),  # It has the wrong loss.
        (linear_model.Ridge(), skewed(1000, 3, line, 0.5), QUANTILE),  # So has this.
        (linear_model.PoissonRegressor(alpha=0.01), counts(800, 3, saddle), POISSON),
        (linear_model.PoissonRegressor(alpha=50), counts(800, 4, line), POISSON),
        (linear_model.QuantileRegressor(alpha=0), skewed(300, 2, bowl, 0.5), ABSOLUTE),
        (
            linear_model.QuantileRegressor(quantile=0.9, alpha=0),
            skewed(400, 2, bowl, 0.3),
            QUANTILE,
        ),
    ],
    "overfit": [
        (tree.DecisionTreeRegressor(), skewed(600, 5, line, 2), ABSOLUTE),
        (neighbors.KNeighborsRegressor(1), skewed(600, 3, line, 2), ABSOLUTE),
        (linear_model.PoissonRegressor(alpha=1e-6, max_iter=300), counts(150, 60, line), POISSON),
        (
            Boosted(loss="poisson", learning_rate=0.6, min_samples_leaf=2, max_iter=25),
            counts(500, 6, line),
            POISSON,
        ),
        (
            linear_model.QuantileRegressor(quantile=0.9, alpha=0),
            skewed(120, 40, line, 0.5),
            QUANTILE,
        ),
    ],
    "good": [
        (linear_model.PoissonRegressor(alpha=1e-3), counts(1000, 3, line), POISSON),
        (linear_model.QuantileRegressor(alpha=0), skewed(400, 3, line), ABSOLUTE),
        (
            linear_model.QuantileRegressor(quantile=0.9, alpha=0),
            skewed(500, 3, line, 0.5),
            QUANTILE,
        ),
        (DropoutMLPRegressor((32,), loss="absolute_error"), skewed(1200, 3, line, 3), ABSOLUTE),
    ],
    "no_signal": [
        (linear_model.Ridge(), skewed(1000, 5, nothing, 3), ABSOLUTE),
        (linear_model.PoissonRegressor(), counts(600, 6, nothing), POISSON),
        (upper(max_iter=20), skewed(600, 4, nothing), QUANTILE),
    ],
}
