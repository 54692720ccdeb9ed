"""PolynomialSelector against GridSearchCV over a pipeline: python -m benchmarks.polynomial."""

import argparse
import tracemalloc
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from sklearn_deepeval import PolynomialSelector

from .timing import race


class Case(NamedTuple):
    rows: int
    features: int
    cv: int | str
    alphas: tuple[float, ...] | None = None


CASES = [
    Case(392, 1, 10),
    Case(392, 1, "loo"),
    Case(100_000, 1, 10),
    Case(20_000, 3, 5),
    Case(5000, 2, 5, tuple(np.logspace(-4, 3, 10))),
]


def noisy_cubic(rows: int, features: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    z = rng.normal(size=(rows, features))
    return 100 + 30 * z, z[:, 0] ** 3 - z.prod(axis=1) + rng.normal(size=rows)


def grid_search(case: Case) -> GridSearchCV:
    steps = [StandardScaler(), PolynomialFeatures(include_bias=False)]
    grid = {"polynomialfeatures__degree": range(1, 11)}
    if case.alphas is None:
        steps += [LinearRegression()]
    else:
        steps += [Ridge()]
        grid["ridge__alpha"] = case.alphas
    cv = LeaveOneOut() if case.cv == "loo" else KFold(case.cv, shuffle=True, random_state=0)
    return GridSearchCV(make_pipeline(*steps), grid, cv=cv, scoring="neg_mean_squared_error")


def time_case(case: Case, repeats: int) -> str:
    X, y = noisy_cubic(case.rows, case.features)
    ours, peer = PolynomialSelector(cv=case.cv, alphas=case.alphas), grid_search(case)
    ours.fit(X, y)
    seconds = race(
        {"ours": lambda: ours.fit(X, y), "peer": lambda: peer.fit(X, y)},
        repeats=repeats,
        warm_up=False,
    )
    splits = "leave-one-out" if case.cv == "loo" else f"{case.cv} folds"
    penalties = "" if case.alphas is None else f", {len(case.alphas)} penalties"
    return (
        f"| {case.rows:,} × {case.features}, {splits}{penalties} | {seconds['peer']:.2f} s "
        f"| {1000 * seconds['ours']:.1f} ms | {seconds['peer'] / seconds['ours']:,.0f}× |"
    )


def peak_memory(rows: int) -> str:
    X, y = noisy_cubic(rows, 1)
    tracemalloc.start()
    job = {"ours": lambda: PolynomialSelector().fit(X, y).predict(X)}
    seconds = race(job, repeats=1, warm_up=False)["ours"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{rows:,} × 1, fit and predict: {seconds:.1f} s, {peak / 1e6:.0f} MB beyond the input"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    print("| data | GridSearchCV | PolynomialSelector | speed-up |")
    print("| --- | --- | --- | --- |")
    for case in CASES:
        print(time_case(case, repeats), flush=True)
    print("\n" + peak_memory(10_000_000))
