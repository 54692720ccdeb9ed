"""How often the 95% intervals hold the truth, which is known from a huge fresh sample.

    python -m benchmarks.intervals [usual] [hard] [--trials 400] [--seed 1]

It calls the functions by which `evaluate` splits and scores, without the baselines and leak checks.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.metrics import make_scorer, mean_pinball_loss

from benchmarks.worlds import Discriminant, LeastSquares, World
from sklearn_deepeval.evaluation._fitting import run_trial
from sklearn_deepeval.evaluation.dataset import Dataset
from sklearn_deepeval.evaluation.scoring import Estimate, metric_for
from sklearn_deepeval.evaluation.splits import hold_out, make_splits, overlap
from sklearn_deepeval.splitting import Layout

FRESH_ROWS = 100_000
WORLDS = {
    "balanced classes": World(0.5),
    "5% class": World(0.05),
    "grouped classes": World(0.5, grouped=True),
    "30 features, classes": World(0.5, n_features=30),
    "normal errors": World(),
    "exponential errors": World(noise="exponential"),
    "lognormal errors": World(noise="lognormal"),
    "grouped errors": World(grouped=True),
    "30 features, errors": World(n_features=30),
}
HARD_WORLDS = {
    "2% class": World(0.02),
    "5% class": World(0.05),
    "10% class in 40 unequal groups": World(0.1, grouped=True, n_groups=40),
    "30% class, autocorrelation 0.9": World(0.3, autocorrelation=0.9),
    "lognormal errors": World(noise="lognormal"),
    "10 unequal groups": World(grouped=True, n_groups=10),
    "40 unequal groups": World(grouped=True, n_groups=40),
    "200 unequal groups": World(grouped=True, n_groups=200),
    **{f"autocorrelation {rho}": World(autocorrelation=rho) for rho in (0.5, 0.9, 0.98)},
}
DESIGNS = [(100, None), (300, None), (1000, None), (5000, None), (100, 5), (1000, 5)]  # Rows, cv.
HARD_DESIGNS = [(200, None), (1000, None), (5000, None), (200, 5), (1000, 5)]
USUAL = ["accuracy", "roc_auc"], ["neg_mean_squared_error", "r2"]
HARD = (
    ["accuracy", "roc_auc", "matthews_corrcoef", "f1", "precision", "average_precision"],
    ["r2", "neg_mean_squared_error", "neg_median_absolute_error", "pinball"],
)
SCORERS = {"pinball": make_scorer(mean_pinball_loss, alpha=0.9, greater_is_better=False)}


class Truth:
    """The scores of linear models on a huge fresh sample of independent rows."""

    def __init__(self, world: World, rng: np.random.Generator) -> None:
        world = replace(world, grouped=False, autocorrelation=0)
        X, self.y, _ = world.draw(FRESH_ROWS, rng)
        self.X = np.asfortranarray(X, np.float32)
        if world.positive_share is None:  # Squared error needs only the second moments.
            draws = (world.draw(FRESH_ROWS, rng) for _ in range(20))
            tables = (np.column_stack([X, np.ones(len(y)), y]) for X, y, _ in draws)
            self.moments = np.mean([table.T @ table for table in tables], axis=0) / FRESH_ROWS

    def of(self, model: Discriminant | LeastSquares) -> dict[str, float]:
        line = model if isinstance(model, LeastSquares) else model.line_
        outputs = self.X @ line.coef_.astype(np.float32) + np.float32(line.intercept_)
        if isinstance(model, LeastSquares):
            weights, errors = np.r_[model.coef_, model.intercept_, -1], self.y - outputs
            error = weights @ self.moments @ weights
            return {
                "neg_mean_squared_error": -error,
                "r2": 1 - error / (self.moments[-1, -1] - self.moments[-1, -2] ** 2),
                "neg_median_absolute_error": -np.median(np.abs(errors)),
                "pinball": -np.maximum(0.9 * errors, -0.1 * errors).mean(),
            }
        low, high = (np.sort(outputs[self.y == label]) for label in (0, 1))
        tn, fn = (float(np.searchsorted(side, np.float32(model.cut))) for side in (low, high))
        fp, tp = len(low) - tn, len(high) - fn
        below, above = np.searchsorted(low, high), np.arange(len(high), 0, -1)
        spread = (tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)
        return {
            "accuracy": (tp + tn) / FRESH_ROWS,
            "roc_auc": below.mean() / len(low),
            "matthews_corrcoef": (tp * tn - fp * fn) / np.sqrt(spread or 1),
            "f1": 2 * tp / (2 * tp + fp + fn),
            "precision": tp / (tp + fp or 1),
            "average_precision": np.mean(above / (above + len(low) - below)),
        }


def trial(
    world: World, truth: Truth, design: tuple, scorings: tuple, seed: list[int]
) -> list[dict]:
    (n_rows, cv), is_regression = design, world.positive_share is None
    # At a cut of one half, a rare class is hardly ever predicted, and its scores are all zero.
    cut = 0.5 if is_regression or scorings == USUAL else min(0.5, 0.07 + 2.5 * world.positive_share)
    estimator = LeastSquares() if is_regression else Discriminant(cut=cut)
    X, y, groups = world.draw(n_rows, np.random.default_rng(seed))
    data = Dataset.read(estimator, X, y, groups=groups, shuffle=not world.autocorrelation)
    try:
        splits = make_splits(cv, data, 0, default=Layout()) if cv else [hold_out(data, 0.2, 0)]
    except ValueError:  # A class too rare to split is refused, and gives no interval to judge.
        return []
    folds = [run_trial(estimator, data, x, [], keep_model=True).on(data).tested for x in splits]
    truths, rows = [truth.of(fold.model) for fold in folds], []
    for name in scorings[is_regression]:
        metric = metric_for(SCORERS.get(name, name), estimator, data)
        try:
            low, high = (
                Estimate.of(metric, folds, overlap(splits) * bool(cv)).summary(0.95).interval
            )
        except ValueError:  # So is an AUC on test rows of one class.
            continue
        true = np.mean([found[name] for found in truths])
        held = np.nan if np.isnan(low) else float(low <= true <= high)
        rows.append({"scoring": name, "held": held, "given": not np.isnan(low)})
    return rows


def coverage(
    name: str, world: World, designs: list, scorings: tuple, seed: list[int], n_trials: int
) -> list[dict]:
    truth, rows = Truth(world, np.random.default_rng(seed)), []
    for n_rows, cv in designs:
        design = {"world": name, "design": f"{n_rows:,}" + (f", cv={cv}" if cv else "")}
        for number in range(n_trials):
            rows += [
                design | x
                for x in trial(world, truth, (n_rows, cv), scorings, [*seed, n_rows, number])
            ]
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["usual", "hard"])
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    parts = {"usual": (WORLDS, DESIGNS, USUAL), "hard": (HARD_WORLDS, HARD_DESIGNS, HARD)}
    for worlds, designs, scorings in map(parts.get, options.parts):
        found = Parallel(-1)(
            delayed(coverage)(*item, designs, scorings, [options.seed, index], options.trials)
            for index, item in enumerate(worlds.items())
        )
        rows = pd.DataFrame([row for own in found for row in own])
        settings = (
            100 * rows.groupby(["world", "scoring", "design"], sort=False)[["held", "given"]].mean()
        )
        given = settings["given"].map(" ({:.0f}%)".format).where(settings["given"] < 99.5, "")
        cells = (settings["held"].map("{:.1f}".format) + given).where(settings["given"] > 0, "none")
        print(cells.unstack(sort=False).to_markdown(disable_numparse=True))
        print("In brackets: the share of trials that were given an interval, unless all were.")
        judged = settings["held"][settings["given"] >= 10]
        print(f"Of {len(judged)} settings with intervals in a tenth of their trials,", end=" ")
        print(f"{(judged < 92).sum()} are under 92%. The median is {judged.median():.1f}%.")


if __name__ == "__main__":
    main()
