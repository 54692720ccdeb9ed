"""Diagnose n rows of a real table, then really train on 2n, and really apply the top remedy.

    python -m benchmarks.backtest [--tuning] [--networks] [--seed 0]

The truth is the error on up to 15,000 rows that neither the diagnosis nor any fit has seen.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy.optimize import nnls
from sklearn.base import BaseEstimator, clone, is_classifier

from benchmarks.large_tables import REPORTING, TUNING, load, models
from sklearn_deepeval import DropoutMLPClassifier, DropoutMLPRegressor, diagnose

SIZES = (400, 1000, 3000)
NETWORK_SIZES = (1200,)
REMEDIES_AT = 1000  # Remedies take most of the time, so they are tried at one size.
UNTOUCHED_ROWS = 15_000
WORTH_HAVING = 0.05


def power_law_gain(curve: pd.DataFrame, n_rows: int) -> float:
    """The peer: least squares of a + b·n^-c through the same validation curve."""
    sizes, errors = curve.index.to_numpy() / n_rows, curve["validation"].to_numpy()
    fits = [
        (*nnls(np.column_stack([np.ones(len(sizes)), sizes**-c]), errors), c)
        for c in np.linspace(0.05, 2, 40)
    ]
    (a, b), _, c = min(fits, key=lambda found: found[1])
    return 1 - (a + b * 2**-c) / (a + b)


def case(
    model: BaseEstimator, X: np.ndarray, y: np.ndarray, n_rows: int, remedies: str | None
) -> dict:
    """One backtest on shuffled rows."""
    X_new, y_new = X[2 * n_rows :][:UNTOUCHED_ROWS], y[2 * n_rows :][:UNTOUCHED_ROWS]

    def error(estimator: BaseEstimator, rows: int) -> float:
        predicted = clone(estimator).fit(X[:rows], y[:rows]).predict(X_new)
        return np.mean(predicted != y_new if is_classifier(model) else (predicted - y_new) ** 2)

    scoring = "accuracy" if is_classifier(model) else "r2"
    result = diagnose(model, X[:n_rows], y[:n_rows], scoring=scoring, remedies=remedies)
    before = error(model, n_rows)
    row = vars(result.more_data) | {
        "truth": 1 - error(model, 2 * n_rows) / before,
        "power_law": power_law_gain(result.curve, n_rows),
    }
    if remedies and result.remedies["low"][0] > 0:
        row["remedy_gain"] = 1 - error(result.remedies["estimator"][0], n_rows) / before
    return row


def summary(cases: pd.DataFrame) -> pd.Series:
    helps, said = cases["truth"] > WORTH_HAVING, cases["verdict"] != "unclear"
    shares = {
        "mean error, points": (cases["gain"] - cases["truth"]).abs(),
        "power law's": (cases["power_law"] - cases["truth"]).abs(),
        "interval holds, %": cases["truth"].between(cases["low"], cases["high"]),
        "verdict said, %": said,
        "and right, %": ((cases["verdict"] == "helps") == helps)[said],
        "power law right, %": (cases["power_law"] > WORTH_HAVING) == helps,
    }
    return pd.Series({"cases": len(cases)} | {name: 100 * x.mean() for name, x in shares.items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the tables that were tuned on")
    parser.add_argument("--networks", action="store_true", help="forecast for our default MLP")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    rng, rows = np.random.default_rng(options.seed), []
    for table in TUNING if options.tuning else REPORTING:
        X, y = load(table)
        network = DropoutMLPClassifier() if table.classes else DropoutMLPRegressor()
        families = {"our MLP": network} if options.networks else models(table.classes)
        for name, model in families.items():
            for n_rows in NETWORK_SIZES if options.networks else SIZES:
                order = rng.permutation(len(y))
                rows.append(
                    {"model": name, "table": table.name}
                    | case(
                        model, X[order], y[order], n_rows, "auto" if n_rows == REMEDIES_AT else None
                    )
                )
    cases = pd.DataFrame(rows)
    parts = dict(list(cases.groupby("model"))) | {"all": cases}
    print(
        pd.DataFrame({name: summary(part) for name, part in parts.items()}).T.round(1).to_markdown()
    )
    misses = (100 * (cases["gain"] - cases["truth"]).abs()).groupby(cases["table"]).mean()
    print("Mean error by table:", misses.sort_values().round(1).to_dict())
    gains = cases.get("remedy_gain", pd.Series()).dropna()
    print(f"Of {len(gains)} clear top remedies, {(gains > 0).sum()} gain on untouched rows.")


if __name__ == "__main__":
    main()
