"""What `evaluate` and `compare` add to the time of their fits, and how long `diagnose` takes.

python -m benchmarks.evaluation_speed [--part overhead|diagnose]
"""

import argparse
import time
from functools import partial

import pandas as pd
from sklearn.base import clone
from sklearn.datasets import make_classification, make_regression
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import (
    GridSearchCV,
    RepeatedStratifiedKFold,
    cross_val_score,
    cross_validate,
)
from sklearn.tree import DecisionTreeClassifier

from benchmarks.timing import race
from sklearn_deepeval import DropoutMLPClassifier, compare, diagnose, evaluate


def classes(n_rows: int, n_features: int) -> tuple:
    return make_classification(n_rows, n_features, n_informative=10, flip_y=0.05, random_state=0)


def fits_of_evaluate(estimator, X, y) -> None:
    """The fits of the user's estimator that `evaluate` makes, by hand, with their scores."""
    train, validation = len(y) * 4 // 5, len(y) * 3 // 5
    model = clone(estimator).fit(X[:train], y[:train])
    model.score(X[train:], y[train:])
    if isinstance(model, GridSearchCV):
        cross_val_score(model.best_estimator_, X[:train], y[:train])
    else:
        clone(model).fit(X[:validation], y[:validation]).score(
            X[validation:train], y[validation:train]
        )


def fits_of_compare(models: dict, X, y) -> None:
    for model in models.values():
        cross_validate(model, X, y, cv=RepeatedStratifiedKFold(n_splits=4, n_repeats=3))


def overhead() -> pd.DataFrame:
    forest, search = (
        RandomForestClassifier(random_state=0),
        GridSearchCV(DecisionTreeClassifier(), {"max_depth": [4, 8, None]}),
    )
    models = {"linear": LogisticRegression(), "tree": DecisionTreeClassifier()}
    evaluations = {
        "logistic regression, 200 × 20": (LogisticRegression(), *classes(200, 20)),
        "tree search, 5,000 × 20": (search, *classes(5000, 20)),
        "forest, 5,000 × 20": (forest, *classes(5000, 20)),
        "boosting, 200,000 × 50": (HistGradientBoostingClassifier(), *classes(200_000, 50)),
        "ridge, 1,000,000 × 50": (
            Ridge(),
            *make_regression(1_000_000, 50, noise=50, random_state=0),
        ),
    }
    jobs = {
        f"evaluate: {name}": (evaluate, fits_of_evaluate, job) for name, job in evaluations.items()
    }
    for n_rows in 200, 5000:
        job = models, *classes(n_rows, 20)
        jobs[f"compare: two models, {n_rows:,} × 20"] = compare, fits_of_compare, job
    seconds = pd.DataFrame(
        [
            race(
                {"ours, s": partial(ours, *job), "the fits, s": partial(fits, *job)}, warm_up=False
            )
            for ours, fits, job in jobs.values()
        ],
        index=list(jobs),
    )
    added = seconds["ours, s"] - seconds["the fits, s"]
    return seconds.assign(**{"added, s": added, "added, %": 100 * added / seconds["the fits, s"]})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=["overhead", "diagnose"])
    part = parser.parse_args().part
    if part != "diagnose":
        print(overhead().to_markdown(floatfmt=("", ".3f", ".3f", ".3f", ".0f")))
    if part != "overhead":
        start = time.perf_counter()
        result = diagnose(DropoutMLPClassifier(), *classes(5000, 20))
        seconds = time.perf_counter() - start
        print(
            f"diagnose, default MLP, 5,000 × 20, {len(result.remedies)} remedies: {seconds:.1f} s"
        )


if __name__ == "__main__":
    main()
