"""Weights, the positive class, time, lists of metrics, and estimators of other makes."""

import threading
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context, metrics
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.ensemble import AdaBoostClassifier, StackingRegressor
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder

from sklearn_deepeval import SealedTestSet, TableEncoder, bias_variance, compare, diagnose, evaluate

WEIGHTS = np.random.default_rng(0).integers(0, 4, 300)
OF_CLASSES = [
    "accuracy",
    "balanced_accuracy",
    "matthews_corrcoef",
    "precision",
    "recall",
    "f1",
    "f1_macro",
    "precision_macro",
    "recall_macro",
    "roc_auc",
    "average_precision",
    "neg_log_loss",
    "neg_brier_score",
]
OF_THREE = [
    x for x in OF_CLASSES if x not in ("precision", "recall", "f1", "roc_auc", "average_precision")
]
OF_VALUES = [
    "r2",
    "neg_mean_squared_error",
    "neg_root_mean_squared_error",
    "neg_mean_absolute_error",
    "neg_mean_poisson_deviance",
    "neg_mean_gamma_deviance",
    "explained_variance",
]


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    "scorings", [OF_CLASSES, OF_THREE, OF_VALUES], ids=["two", "three", "values"]
)
def test_each_listed_metric_is_scikit_learns_for_a_model_fitted_with_the_weights(
    classes, scorings, weights
):
    X, y = classes
    model, y = LogisticRegression(), y + (X[:, 0] > 1.5) * (scorings is OF_THREE)
    if scorings is OF_VALUES:
        model, y = Ridge(), 10 + X[:, 0] + y
    result = evaluate(model, X, y, scoring=scorings, sample_weight=weights)
    (train, test), weights = result.splits[0], np.ones(300) if weights is None else weights
    model.fit(X[train], y[train], sample_weight=weights[train])
    expected = {
        x: metrics.get_scorer(x)(model, X[test], y[test], sample_weight=weights[test])
        for x in scorings
    }
    assert result.metrics["score"].to_dict() == pytest.approx(expected)
    assert list(result.metrics.index) == scorings
    assert (result.scoring, result.score) == (scorings[0], pytest.approx(expected[scorings[0]]))
    assert (result.metrics["low"] < result.metrics["score"]).all()


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(StandardScaler(), AdaBoostClassifier(n_estimators=3)),
        ms.GridSearchCV(
            make_pipeline(StandardScaler(), LogisticRegression()),
            {"logisticregression__alpha": [1e4, 1]},
            scoring="f1",
            cv=ms.KFold(3),
        ),
        ms.GridSearchCV(
            make_pipeline(LogisticRegression()),
            {"logisticregression": [LogisticRegression(alpha=1e4), LogisticRegression()]},
        ),
    ],
)
@pytest.mark.filterwarnings("error::UserWarning")
def test_rows_of_weight_zero_may_have_any_label(classes, estimator, routing):
    X, y = classes
    with config_context(enable_metadata_routing=routing):
        clean, spoiled = (
            evaluate(estimator, X, labels, sample_weight=WEIGHTS, cv=ms.KFold(2))
            for labels in (y, np.where(WEIGHTS, y, 1 - y))
        )
    assert (spoiled.score, *spoiled.interval) == pytest.approx((clean.score, *clean.interval))


def test_compare_and_diagnose_weigh_their_fits_and_scores(quantities):
    (X, y), cv = quantities, ms.KFold(3)
    expected = [
        metrics.mean_absolute_error(
            y[b], Ridge().fit(X[a], y[a], WEIGHTS[a]).predict(X[b]), sample_weight=WEIGHTS[b]
        )
        for a, b in cv.split(X)
    ]
    options = {"cv": cv, "scoring": "neg_mean_absolute_error", "sample_weight": WEIGHTS}
    assert (
        -compare({1: Ridge(), 2: Ridge(9)}, X, y, **options).scores.loc[1]
    ).tolist() == pytest.approx(expected)
    result = diagnose(Ridge(), X, y, **options)
    assert (result.errors["validation"], result.skipped) == (pytest.approx(np.mean(expected)), {})


def test_uneven_weights_widen_an_interval_and_their_unit_does_not(classes):
    model = KNeighborsClassifier().fit(*classes)
    plain, doubled, uneven = (
        np.ptp(SealedTestSet(*classes, sample_weight=w).score(model).interval)
        for w in (None, np.full(300, 2), WEIGHTS**3)
    )
    assert plain == pytest.approx(doubled) and uneven > 1.3 * plain
    assert "takes no sample_weight" in evaluate(model, *classes, sample_weight=WEIGHTS).notes[0]


@pytest.mark.parametrize("scoring", ["f1", "average_precision", "jaccard", "neg_brier_score"])
@pytest.mark.parametrize(("pos_label", "meant"), [(None, "Buy"), ("Pass", "Pass")])
def test_the_positive_class_is_by_default_the_rarer(classes, scoring, pos_label, meant):
    X, y = classes[0], np.where(classes[1] * (classes[0][:, 0] > 0), "Buy", "Pass")
    search, cv = (
        ms.GridSearchCV(LogisticRegression(), {"alpha": [1]}, scoring=scoring, cv=2),
        ms.KFold(2),
    )
    expected = pytest.approx(
        ms.cross_val_score(LogisticRegression(), X, y == meant, cv=cv, scoring=scoring).mean(),
        abs=1e-4,
    )
    options = {"cv": cv, "scoring": scoring, "pos_label": pos_label}
    assert evaluate(search, X, y, **options).score == expected
    assert compare({1: search, 2: search}, X, y, **options).summary()["mean"][1] == expected
    error = diagnose(search.estimator, X, y, remedies=None, **options).errors["validation"]
    assert (scoring != "neg_brier_score") - error == expected


def test_a_class_of_three_rows_gets_a_score_or_a_clear_refusal(classes):
    X, y = classes[0], np.r_[2, 2, 2, classes[1][3:]]
    result = evaluate(LogisticRegression(), X, y, scoring="roc_auc_ovr", cv=5)
    table = result.predictions
    assert result.score == pytest.approx(
        metrics.roc_auc_score(table["y"], table.filter(like="probability"), multi_class="ovr")
    )
    with pytest.raises(ValueError, match=r"lack the class '2'.*pass cv"):
        evaluate(LogisticRegression(), X, y, scoring="roc_auc_ovr", test_size=0.05)


@pytest.fixture
def panel():
    """Five cities on the same 60 days, sorted by city. The days are text, day first."""
    rng, days = np.random.default_rng(0), np.tile(np.arange(60), 5)
    dates = (pd.Timestamp("2020") + pd.to_timedelta(days, "D")).strftime("%d/%m/%Y")
    X = pd.DataFrame(
        {"city": np.repeat(list("abcde"), 60), "day": dates, "x": rng.normal(size=300)}
    )
    return make_pipeline(TableEncoder(), Ridge()), X, X["x"] + rng.normal(size=300), days


@pytest.mark.parametrize("cv", [None, 3, ms.TimeSeriesSplit(3, test_size=72)])
@pytest.mark.parametrize("by", ["name", "array", "index"])
def test_time_orders_the_rows_and_keeps_each_day_on_one_side(panel, cv, by):
    model, X, y, days = panel
    X = X.set_index("day") if by == "index" else X
    result = evaluate(model, X, y, time=days if by == "array" else "day", cv=cv)
    assert all(days[train].max() < days[test].min() for train, test in result.splits)
    assert result.predictions["y"].tolist() == y[result.predictions.index].tolist()
    train, test = result.splits[-1]
    expected = clone(model).fit(X.iloc[train], y[train]).predict(X.iloc[test])
    assert result.predictions["prediction"][test].to_numpy() == pytest.approx(expected)


def test_time_gives_what_sorting_by_hand_gives(quantities):
    (X, y), order = quantities, np.random.default_rng(0).permutation(300)
    timed, by_hand = (
        {"X": X[order], "y": y[order], "time": order},
        {"X": X, "y": y, "shuffle": False},
    )
    models = {1: Ridge(), 2: Ridge(99)}
    assert compare(models, **timed).scores.equals(compare(models, **by_hand).scores)
    assert diagnose(Ridge(), **timed).errors.equals(diagnose(Ridge(), **by_hand).errors)
    listed = [(np.flatnonzero(order < 200), np.flatnonzero(order >= 200))]
    assert (
        evaluate(Ridge(), **timed, cv=listed).score
        == evaluate(Ridge(), **by_hand, test_size=100).score
    )


@pytest.mark.filterwarnings("ignore:Nearly all")
def test_times_out_of_order_get_a_message(panel):
    model, X, y, days = panel
    with pytest.warns(UserWarning, match="pass time='day'"):
        assert "out of order" in evaluate(model, X, y, shuffle=False).leaks[0]
    order = np.argsort(days)
    assert evaluate(model, X.iloc[order], y[order], shuffle=False).leaks == []


class ByParity:
    """A user's splitter, which reads X and the groups and knows nothing of routing."""

    def get_n_splits(self, X=None, y=None, groups=None):
        return 2

    def split(self, X, y=None, groups=None):
        is_even = (X[:, 0] > 0 if groups is None else groups) % 2 == 0
        return [(np.flatnonzero(side), np.flatnonzero(~side)) for side in (is_even, ~is_even)]


@pytest.mark.parametrize("groups", [None, np.arange(300) // 5])
def test_a_users_own_splitter_works_outside_and_inside(quantities, groups):
    search = ms.GridSearchCV(Ridge(), {"alpha": [1, 99]}, cv=ByParity())
    expected = ms.cross_val_score(Ridge(), *quantities, cv=ByParity(), groups=groups).mean()
    assert evaluate(Ridge(), *quantities, cv=ByParity(), groups=groups).score == pytest.approx(
        expected
    )
    assert evaluate(search, *quantities, groups=groups).estimator.best_params_ == {"alpha": 1}
    assert (
        compare(search.fit(*quantities, groups=groups), *quantities, groups=groups).best
        == "alpha=1"
    )


class WithDegrees(Ridge):
    def __init__(self, degrees=(1, 2)):
        super().__init__()
        self.degrees = degrees


def test_a_parameter_called_degrees_does_not_make_a_selector(quantities):
    assert evaluate(WithDegrees(), *quantities).score == evaluate(Ridge(), *quantities).score


def test_a_tuned_threshold_is_judged_by_the_metric_that_it_was_tuned_for(classes):
    model = ms.TunedThresholdClassifierCV(LogisticRegression(), scoring="f1", thresholds=9)
    assert evaluate(model, classes[0], np.array(["No", "Yes"])[classes[1]]).scoring == "f1"


@pytest.mark.filterwarnings("ignore")
def test_optunas_search_is_read_as_any_other(classes):
    search = pytest.importorskip("optuna_integration").OptunaSearchCV(
        LogisticRegression(),
        {"alpha": pytest.importorskip("optuna").distributions.FloatDistribution(1e-3, 9)},
        n_trials=3,
        scoring="roc_auc",
    )
    result = evaluate(search, *classes, groups=np.arange(300) // 5)
    assert (result.scoring, result.search_score) == ("roc_auc", result.estimator.best_score_)
    assert result.estimator.cv.grouped and "misclassified" in result.errors.index
    assert compare(result.estimator).best == f"alpha={result.estimator.best_params_['alpha']:.6g}"
    assert diagnose(result.estimator, *classes, cv=2).error_name == "1 - roc_auc"


def test_a_target_encoder_gives_one_score(quantities):
    X, model = quantities[0].round(1), make_pipeline(TargetEncoder(), Ridge())
    assert len({evaluate(model, X, quantities[1]).score for _ in range(3)}) == 1


def test_a_stack_of_models_has_about_the_variance_of_its_one_member(quantities):
    stacked, alone = (
        bias_variance(x, *quantities, n_rounds=20)
        for x in (StackingRegressor([("a", Ridge())], cv=2), Ridge())
    )
    assert stacked.variance == pytest.approx(alone.variance, rel=0.4)


class Meeting(Ridge):
    """Makes three evaluations overlap."""

    barrier = threading.Barrier(3)

    def predict(self, X):
        with warnings.catch_warnings(action="ignore"):
            self.barrier.wait(20)
            return super().predict(X)


def test_evaluations_in_threads_leave_the_warning_filters_alone(quantities):
    before, scores = list(warnings.filters), []
    threads = [
        threading.Thread(target=lambda: scores.append(evaluate(Meeting(), *quantities).score))
        for _ in range(3)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(scores) == 3 and warnings.filters == before


@pytest.mark.parametrize("dtype", ["boolean", "category", "Int64", object])
def test_labels_of_any_dtype_give_the_metrics_of_plain_ones(classes, dtype):
    X, y = classes
    labels = (
        pd.Series(y > 0).astype(dtype)
        if dtype is not object
        else pd.Series(y.astype(str), dtype=object)
    )
    result = evaluate(LogisticRegression(), X, labels, pos_label=labels[y.argmax()])
    assert result.metrics.to_numpy() == pytest.approx(
        evaluate(LogisticRegression(), X, y).metrics.to_numpy()
    )
    assert "Calibration" in result.to_html()


def test_test_rows_that_lack_a_class_are_scored_with_the_models_classes(classes):
    X, y = classes
    model, ones = LogisticRegression().fit(X, y), y == 1
    score = SealedTestSet(X[ones], y[ones], scoring="recall").score(model)
    assert score.score == pytest.approx(model.predict(X[ones]).mean())
    with pytest.raises(ValueError, match="roc_auc_ovr"):
        SealedTestSet(X, y, scoring="roc_auc").score(model.fit(X, np.where(X[:, 0] > 1, -1, y)))


def test_two_scorers_of_one_name_keep_their_own_scores(classes):
    (X, y), (inner, outer) = (
        classes,
        (metrics.make_scorer(metrics.fbeta_score, beta=b) for b in (5, 0.1)),
    )
    result = evaluate(
        ms.GridSearchCV(LogisticRegression(), {"alpha": [1]}, scoring=inner), X, y, scoring=outer
    )
    test = result.splits[0][1]
    assert result.optimism == pytest.approx(
        result.search_score - inner(result.estimator, X[test], y[test])
    )
    with pytest.warns(UserWarning, match="make it with pos_label=0"):
        evaluate(LogisticRegression(), X, y, scoring=outer, pos_label=0)


@pytest.mark.parametrize("cv", [None, 5, 15])
def test_a_total_is_the_mean_times_the_rows(classes, cv):
    count = metrics.make_scorer(lambda y, said: float((y == said).sum()))
    total, mean = (
        evaluate(LogisticRegression(), *classes, scoring=x, cv=cv) for x in (count, "accuracy")
    )
    n_rows = len(mean.splits[0][1])
    assert np.divide([total.score, *total.interval], n_rows) == pytest.approx(
        [mean.score, *mean.interval], abs=0.07
    )
    assert total.baselines["verdict"]["dummy"] == "better"
    assert (total.importances()["importance"] / n_rows).tolist() == pytest.approx(
        mean.importances()["importance"].tolist()
    )


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegressionCV(Cs=2),
        ms.GridSearchCV(AdaBoostClassifier(n_estimators=2, random_state=0), {"learning_rate": [1]}),
    ],
)
def test_weights_reach_estimators_that_tune_themselves(classes, estimator):
    (X, y), result = classes, evaluate(estimator, *classes, sample_weight=WEIGHTS)
    train = result.splits[0][0]
    expected = clone(estimator).fit(X[train], y[train], sample_weight=WEIGHTS[train])
    assert result.estimator.predict_proba(X) == pytest.approx(expected.predict_proba(X))
