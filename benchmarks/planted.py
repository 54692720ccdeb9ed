"""Models with a planted fault, or none. The rules were adjusted on FIRST, and then fixed."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn import datasets, ensemble, linear_model, neighbors, svm, tree
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from sklearn_deepeval import DropoutMLPClassifier, DropoutMLPRegressor, PolynomialSelector

Source = Callable[[int], tuple[np.ndarray, np.ndarray]]  # From a seed to X and y.


def formula(
    n_rows: int, n_features: int, signal: Callable, noise: float, *, classes: bool = False
) -> Source:
    """Uniform features of unit variance, and a target that is `signal(X.T)` plus normal noise."""

    def draw(seed: int) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng(seed)
        X = rng.uniform(-(3**0.5), 3**0.5, size=(n_rows, n_features))
        y = signal(X.T) + noise * rng.normal(size=n_rows)
        return X, (y > 0).astype(int) if classes else y

    return draw


labels = partial(formula, classes=True)


def made(make: Callable, *args: Any, **options: Any) -> Source:
    return lambda seed: make(*args, random_state=seed, **options)


def line(x):
    return x[0] + x[1] - x[2]


def saddle(x):
    return x[0] * x[1]


def wave(x):
    return np.sin(3 * x[0])


def nothing(x):
    return 0 * x[0]


def scaled(model):
    return make_pipeline(StandardScaler(), model)


def polynomial(degree):
    return make_pipeline(PolynomialFeatures(degree), linear_model.LinearRegression())


moons = partial(made, datasets.make_moons)
friedman = partial(made, datasets.make_friedman1)
small_forest = partial(ensemble.RandomForestClassifier, 30)

FIRST: dict[str, list[tuple[Any, Source]]] = {
    "undertrained": [
        (MLPClassifier((32,), max_iter=3), moons(500, noise=0.2)),
        (MLPRegressor(hidden_layer_sizes=(32,), max_iter=5), formula(500, 5, line, 0.3)),
        (
            DropoutMLPRegressor(hidden_layer_sizes=(32,), max_epochs=1),
            formula(1200, 4, saddle, 0.2),
        ),
        (ensemble.GradientBoostingRegressor(n_estimators=5), friedman(300, 5, noise=1)),
        (ensemble.HistGradientBoostingRegressor(max_iter=3), formula(600, 3, line, 0.3)),
        (linear_model.SGDRegressor(max_iter=1, eta0=0.001), formula(400, 5, line, 0.3)),
    ],
    "underfit": [
        (linear_model.LinearRegression(), formula(200, 3, saddle, 0.3)),
        (linear_model.LinearRegression(), formula(200, 1, wave, 0.2)),
        (linear_model.LogisticRegression(), moons(500, noise=0.15)),
        (linear_model.Ridge(1e4), formula(300, 5, line, 0.5)),
        (svm.SVC(C=0.001), labels(300, 2, saddle, 0.1)),
        (tree.DecisionTreeClassifier(max_depth=1), labels(600, 3, line, 0.2)),
        (neighbors.KNeighborsRegressor(120), formula(300, 1, wave, 0.2)),
        (
            DropoutMLPRegressor(hidden_layer_sizes=(1,), max_epochs=20),
            formula(1200, 2, saddle, 0.2),
        ),
    ],
    "overfit": [
        (tree.DecisionTreeRegressor(), formula(300, 5, line, 1.5)),
        (tree.DecisionTreeClassifier(), moons(400, noise=0.4)),
        (neighbors.KNeighborsClassifier(1), labels(300, 3, line, 1.5)),
        (polynomial(15), formula(40, 1, wave, 0.3)),
        (linear_model.LinearRegression(), formula(100, 60, line, 1)),
        (svm.SVC(C=1000, gamma=100), moons(300, noise=0.3)),
        (linear_model.LogisticRegression(alpha=1e-4), labels(200, 100, line, 0.7)),
        (
            MLPRegressor(hidden_layer_sizes=(32,), solver="lbfgs", max_iter=100),
            formula(100, 10, line, 1),
        ),
    ],
    "good": [
        (linear_model.LinearRegression(), formula(500, 3, line, 1)),
        (linear_model.LogisticRegression(), labels(1000, 3, line, 1)),
        (svm.SVC(), moons(600, noise=0.25)),
        (small_forest(), moons(600, noise=0.1)),
        (PolynomialSelector(), formula(300, 1, wave, 0.3)),
        (neighbors.KNeighborsClassifier(15), moons(600, noise=0.3)),
        (linear_model.LogisticRegression(), labels(2000, 3, lambda x: line(x) - 6, 3)),
    ],
    "no_signal": [
        (linear_model.LogisticRegression(), labels(300, 10, nothing, 1)),
        (tree.DecisionTreeRegressor(), formula(300, 5, nothing, 1)),
        (svm.SVC(), labels(300, 5, nothing, 1)),
        (linear_model.Ridge(), formula(100, 50, nothing, 1)),
        (
            DropoutMLPClassifier(hidden_layer_sizes=(16,), max_epochs=10),
            labels(1100, 5, nothing, 1),
        ),
    ],
}


def bowl(x):
    return x[0] ** 2 + x[1] ** 2 - 2


def steps(x):
    return np.sign(x[0]) + np.sign(x[1] - 0.5) + np.sign(x[2] + 0.5)


def cubic(x):
    return x[0] ** 3 - 2 * x[0]


def many(x):
    return x[:8].sum(axis=0) / 2


circles = partial(made, datasets.make_circles)
blobs = partial(made, datasets.make_blobs)
hypercube = partial(made, datasets.make_classification)
unrestrained = {"dropout": 0.0, "weight_decay": 0.0, "early_stopping": False}

SECOND: dict[str, list[tuple[Any, Source]]] = {
    "undertrained": [
        (
            DropoutMLPClassifier(hidden_layer_sizes=(32, 32), max_epochs=1),
            labels(1100, 6, bowl, 0.2),
        ),
        (
            DropoutMLPRegressor(hidden_layer_sizes=(32,), learning_rate=2e-5, max_epochs=8),
            formula(1100, 3, cubic, 0.3),
        ),
        (scaled(MLPRegressor(hidden_layer_sizes=(24,), max_iter=10)), formula(400, 3, bowl, 0.2)),
        (ensemble.GradientBoostingClassifier(n_estimators=3), labels(500, 8, many, 0.2)),
        (
            ensemble.HistGradientBoostingRegressor(learning_rate=0.005, max_iter=20),
            friedman(600, 6, noise=0.5),
        ),
        (ensemble.AdaBoostClassifier(n_estimators=3), labels(600, 8, many, 0.1)),
    ],
    "underfit": [
        (linear_model.LogisticRegression(), circles(300, noise=0.12, factor=0.5)),
        (linear_model.ElasticNet(alpha=3), formula(300, 8, many, 0.4)),
        (polynomial(2), formula(150, 1, cubic, 0.3)),
        (PolynomialSelector(degrees=(1, 2)), formula(200, 2, cubic, 0.3)),
        (svm.SVR(gamma=1e-4), formula(300, 2, bowl, 0.2)),
        (svm.LinearSVC(), labels(400, 4, saddle, 0.2)),
        (ensemble.RandomForestRegressor(20, max_depth=1), formula(400, 4, steps, 0.3)),
        (
            MLPRegressor(hidden_layer_sizes=(16,), alpha=300, solver="lbfgs"),
            formula(200, 2, bowl, 0.2),
        ),
    ],
    "overfit": [
        (tree.DecisionTreeClassifier(), hypercube(500, 10, flip_y=0.25)),
        (tree.ExtraTreeRegressor(), formula(400, 3, steps, 1.5)),
        (neighbors.KNeighborsRegressor(1), formula(250, 1, cubic, 1)),
        (polynomial(4), formula(120, 4, saddle, 0.5)),
        (svm.SVR(C=1000, gamma=5), formula(150, 2, bowl, 1)),
        (linear_model.Ridge(1e-4), formula(90, 65, many, 1)),
        (
            ensemble.GradientBoostingRegressor(n_estimators=40, learning_rate=0.8, max_depth=6),
            formula(250, 4, line, 1.5),
        ),
        (
            DropoutMLPRegressor(hidden_layer_sizes=(64, 64), max_epochs=120, **unrestrained),
            formula(100, 12, line, 1.5),
        ),
    ],
    "good": [
        (linear_model.Ridge(), formula(600, 8, many, 0.7)),
        (linear_model.LogisticRegression(), blobs(600, centers=3, cluster_std=3)),
        (polynomial(3), formula(300, 1, cubic, 0.5)),
        (svm.SVC(), circles(500, noise=0.2, factor=0.4)),
        (ensemble.ExtraTreesClassifier(30), labels(600, 3, bowl, 0.1)),
        (tree.DecisionTreeRegressor(max_depth=3), formula(800, 4, steps, 0.7)),
        (DropoutMLPClassifier(hidden_layer_sizes=(32,)), labels(1100, 3, saddle, 0.5)),
    ],
    "no_signal": [
        (ensemble.RandomForestClassifier(15), labels(250, 8, nothing, 1)),
        (neighbors.KNeighborsRegressor(), formula(400, 3, nothing, 1)),
        (PolynomialSelector(), formula(150, 2, nothing, 1)),
        (ensemble.HistGradientBoostingRegressor(max_iter=20), formula(600, 6, nothing, 1)),
        (linear_model.LogisticRegression(), labels(800, 12, lambda x: nothing(x) - 1, 1)),
    ],
}
