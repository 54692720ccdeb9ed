import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score, make_scorer, roc_auc_score

from benchmarks.intervals import HARD, HARD_WORLDS, USUAL, WORLDS, Truth, trial
from sklearn_deepeval.evaluation import SealedTestSet


def test_accuracy_has_the_exact_binomial_interval(classes):
    X, y = classes
    model = LogisticRegression().fit(X[:200], y[:200])
    exact = stats.binomtest(np.sum(model.predict(X[200:]) == y[200:]), 100).proportion_ci(0.9)
    score = SealedTestSet(X[200:], y[200:], confidence=0.9).score(model)
    assert score.interval == pytest.approx(tuple(exact))


def test_a_perfect_score_still_has_an_interval():
    X, y = np.array([[-1.0], [1.0]] * 15), np.arange(30) % 2
    model = LogisticRegression().fit(X, y)
    for scoring in "accuracy", "roc_auc", "f1":
        low, high = SealedTestSet(X, y, scoring=scoring).score(model).interval
        assert 0.7 < low < 0.95 < high == pytest.approx(1)


def test_on_many_rows_the_auc_interval_is_the_bootstraps(classes):
    X, y = classes
    model = LogisticRegression().fit(X, y)
    rows = np.random.default_rng(0).integers(300, size=(300, 300))
    margins = model.decision_function(X)
    spread = np.std([roc_auc_score(y[some], margins[some]) for some in rows])
    low, high = SealedTestSet(X, y, scoring="roc_auc").score(model).interval
    assert high - low == pytest.approx(2 * 1.96 * spread, rel=0.15)


def test_an_unknown_scorer_gets_about_the_interval_of_its_known_twin(classes):
    model = LogisticRegression().fit(*classes)
    known, unknown = (
        np.ptp(SealedTestSet(*classes, scoring=scoring).score(model).interval)
        for scoring in ("accuracy", make_scorer(accuracy_score))
    )
    assert unknown == pytest.approx(known, rel=0.3)


@pytest.mark.parametrize("scoring", ["r2", "neg_mean_squared_error", "explained_variance"])
def test_copies_within_a_group_add_no_certainty(quantities, scoring):
    X, y = quantities
    model, source = Ridge().fit(X, y), np.repeat(np.arange(300), 4)
    plain = SealedTestSet(X, y, scoring=scoring).score(model)
    copied = SealedTestSet(X[source], y[source], scoring=scoring, groups=source).score(model)
    assert np.ptp(copied.interval) == pytest.approx(np.ptp(plain.interval), rel=0.2)


def test_errors_that_come_in_runs_widen_the_interval_of_rows_in_time_order():
    X = np.array([[-1.0], [1.0]] * 2000)
    model = LogisticRegression().fit(X, X[:, 0] > 0)
    y = (X[:, 0] > 0) ^ (np.random.default_rng(0).random(100).repeat(40) < 0.2)
    shuffled, ordered = (
        np.ptp(SealedTestSet(X, y, shuffle=shuffle).score(model).interval)
        for shuffle in (True, False)
    )
    assert ordered > 3 * shuffled


@pytest.mark.parametrize("name", ["5% class", "grouped classes", "exponential errors"])
def test_intervals_hold_the_truth_about_as_often_as_they_claim(name):
    truth = Truth(WORLDS[name], np.random.default_rng(0))
    held = [
        row["held"]
        for seed in range(150)
        for row in trial(WORLDS[name], truth, (2000, None), USUAL, [seed])
    ]
    assert 0.92 <= np.mean(held) <= 0.99


@pytest.mark.parametrize(
    ("name", "design", "least_given"),
    [
        ("5% class", (200, None), 0.95),
        ("40 unequal groups", (200, None), 0.6),
        ("10 unequal groups", (200, None), 0),
        ("autocorrelation 0.5", (1000, None), 0.9),
        ("autocorrelation 0.9", (200, None), 0),
        ("autocorrelation 0.98", (200, 5), 0),
    ],
)
def test_on_hard_rows_an_interval_holds_the_truth_or_is_not_given(name, design, least_given):
    world, scorings = HARD_WORLDS[name], ([x for x in HARD[0] if x != "average_precision"], ["r2"])
    truth = Truth(world, np.random.default_rng(0))
    rows = pd.DataFrame(
        [x for seed in range(150) for x in trial(world, truth, design, scorings, [seed])]
    )
    assert (rows["held"] == 0).groupby(rows["scoring"]).mean().max() <= 0.08
    assert rows["given"].mean() >= least_given


@pytest.mark.parametrize(("n_found", "n_positive"), [(0, 4), (5, 14), (9, 9), (40, 100)])
def test_recall_gets_about_the_exact_interval_of_its_positives(n_found, n_positive):
    y = np.arange(400) < n_positive
    X = np.where((np.arange(400) < n_found) | (np.arange(400) > 395), 1.0, -1)[:, None]
    model = LogisticRegression().fit([[-1], [1]], [False, True])
    exact = stats.binomtest(n_found, n_positive).proportion_ci()
    for scoring in "recall", lambda model, X, y: model.predict(X)[y].mean():
        assert SealedTestSet(X, y, scoring=scoring).score(model).interval == pytest.approx(
            tuple(exact), abs=0.09
        )


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"groups": np.arange(300) // 100}, "only 3 held-out groups"),
        ({"groups": np.arange(300).clip(max=20)}, "21 held-out groups, which count as 1.1"),
        ({"shuffle": False}, "neighbouring times go together"),
        ({"scoring": "neg_max_error"}, "does not bound"),
    ],
)
def test_rows_that_cannot_support_an_interval_get_the_reason(quantities, options, reason):
    X, y = quantities
    score = SealedTestSet(X, y + np.arange(300), **options).score(Ridge().fit(X, y))
    assert np.isfinite(score.score) and np.isnan(score.interval).all()
    assert reason in str(score)
