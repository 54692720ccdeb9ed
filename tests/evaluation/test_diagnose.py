import io
import sys
import time

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import ensemble, linear_model, neighbors, svm, tree
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_breast_cancer, make_classification, make_moons
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from sklearn_deepeval import PolynomialSelector
from sklearn_deepeval.evaluation import Knob, diagnose


def draw(signal, *, n_rows=300, n_features=3, noise=0.5, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features))
    return X, signal(X.T) + noise * rng.normal(size=n_rows)


def line(x):
    return x[0] - x[1]


@pytest.mark.parametrize(
    ("estimator", "data", "verdict", "remedy"),
    [
        (ensemble.GradientBoostingRegressor(n_estimators=2), draw(line), "undertrained", "longer"),
        (linear_model.Ridge(), draw(lambda x: x[0] * x[1]), "underfit", "added polynomial"),
        (linear_model.Lasso(5), draw(line), "underfit", "less regularisation"),
        (
            PolynomialSelector(degrees=[1]),
            draw(lambda x: x[0] ** 3),
            "underfit",
            "added polynomial",
        ),
        (neighbors.KNeighborsRegressor(1), draw(line, noise=1), "overfit", "less capacity"),
        (linear_model.LinearRegression(), draw(line, n_features=120), "overfit", "fewer features"),
        (linear_model.Ridge(), draw(line), "good", ""),
        (linear_model.LinearRegression(), draw(line, noise=0), "good", ""),
        (tree.DecisionTreeRegressor(), draw(lambda x: 0), "no_signal", ""),
    ],
)
def test_a_planted_fault_is_named_with_its_remedy(estimator, data, verdict, remedy):
    result = diagnose(estimator, *data, cv=5)
    assert result.verdict == verdict
    assert result.remedies["remedy"][0].startswith(remedy)
    assert np.isfinite(result.remedies[["gain", "low", "high"]]).all(axis=None)


def test_a_forest_without_training_error_that_nothing_improves_is_not_overfit():
    X, y = make_moons(300, noise=0.15, random_state=0)
    result = diagnose(ensemble.ExtraTreesClassifier(10), X, y, cv=3, target_score=0.999)
    assert result.errors["training"] == 0 < result.errors["validation"]
    assert result.verdict == "good"


def test_a_rare_class_that_is_never_predicted_can_still_have_signal():
    X, y = draw(line, n_rows=1500, noise=3)
    result = diagnose(
        linear_model.LogisticRegression(), X, y > 6, cv=3, remedies=None, scoring="accuracy"
    )
    assert result.errors["validation"] == pytest.approx(result.errors["dummy"], rel=0.05)
    assert result.verdict == "good"


@pytest.mark.parametrize(
    "scoring",
    ["neg_mean_squared_error", "neg_root_mean_squared_error", "neg_median_absolute_error"],
)
def test_each_gain_is_what_its_estimator_gains_on_the_same_folds(scoring):
    (X, y), model = draw(line), make_pipeline(StandardScaler(), linear_model.Ridge(500))
    remedies = diagnose(model, X, y, cv=KFold(5), scoring=scoring).remedies
    before = cross_val_score(model, X, y, scoring=scoring).mean()
    for row in remedies.itertuples():
        with pytest.raises(NotFittedError):
            check_is_fitted(row.estimator)
        after = cross_val_score(row.estimator, X, y, scoring=scoring).mean()
        assert row.low <= row.gain == pytest.approx(1 - after / before) and row.gain <= row.high
    assert remedies["gain"].is_monotonic_decreasing
    assert remedies["low"][0] > 0


def test_trying_more_remedies_widens_each_interval():
    model, data = linear_model.Ridge(100), draw(line)
    few, many = (
        diagnose(model, *data, cv=3, remedies=Knob("Ridge", "alpha", "other", values)).remedies
        for values in ([1], [1, *range(200, 210)])
    )
    assert many["gain"][0] == few["gain"][0]
    assert many["low"][0] < few["low"][0] < few["high"][0] < many["high"][0]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("estimator", "parameters"),
    [
        (svm.SVR(), ["C=", "gamma="]),
        (ensemble.RandomForestRegressor(2, max_depth=3), ["max_depth=", "min_samples_leaf="]),
        (ensemble.HistGradientBoostingRegressor(max_iter=2), ["max_iter=", "l2_regularization="]),
        (
            MLPRegressor(hidden_layer_sizes=8, max_iter=2),
            ["alpha=", "hidden_layer_sizes=", "max_iter="],
        ),
        (TransformedTargetRegressor(linear_model.SGDRegressor()), ["alpha="]),
        (GridSearchCV(svm.SVR(), {"C": [1, 2]}, cv=2), ["gamma="]),
    ],
)
def test_the_knobs_of_each_family_are_known_and_work(estimator, parameters):
    result = diagnose(estimator, *draw(line, n_rows=60), cv=2)
    tried = " ".join(result.remedies["remedy"])
    assert all(parameter in tried for parameter in parameters)
    assert ("C=" in tried) == ("C=" in parameters)  # A search would overrule its own parameter.
    assert result.skipped == {}


def test_users_add_knobs_and_whole_estimators(classes):
    own = [
        Knob(GaussianNB, "var_smoothing", "less smoothing", lambda now: now / 1e6),
        {"svm": svm.SVC()},
    ]
    result = diagnose(
        GaussianNB(priors=[0.6, 0.4], var_smoothing=1e3), *classes, cv=3, remedies=["auto", *own]
    )
    names = set(result.remedies["remedy"])
    assert {
        "less smoothing: var_smoothing=0.001",
        "svm",
        "fewer features: the strongest 50%",
    } < names
    assert result.verdict == "underfit"


def test_a_remedy_that_fails_is_named_and_ends_nothing():
    result = diagnose(neighbors.KNeighborsRegressor(10), *draw(line, n_rows=60), cv=2)
    assert "n_neighbors" in result.skipped["less capacity: n_neighbors=100"]
    assert "Left out: less capacity: n_neighbors=100" in str(result)
    assert "less capacity: n_neighbors=30" in set(result.remedies["remedy"])


def test_a_fitted_search_is_diagnosed_by_its_winner():
    data = draw(line)
    search = GridSearchCV(linear_model.Ridge(), {"alpha": [1e3, 1e4]}).fit(*data)
    assert diagnose(search, *data, cv=3).errors.equals(
        diagnose(linear_model.Ridge(1e3), *data, cv=3).errors
    )


def test_raw_frames_sparse_rows_and_texts_get_the_remedies_that_suit_them():
    X, y = draw(lambda x: x[0] * x[1])
    frame = (
        pd.DataFrame(X, columns=list("abc"))
        .mask(X > 2)
        .assign(town=pd.Categorical(list("xyz") * 100))
    )
    boosting = ensemble.HistGradientBoostingRegressor(max_iter=10, max_depth=1, learning_rate=0.5)
    assert diagnose(boosting, frame, y, cv=2).remedies["remedy"][0].startswith("added polynomial")
    result = diagnose(linear_model.Ridge(), sparse.csr_array(X), y, cv=2)
    assert list(result.skipped.values()) == ["X is sparse, and its products would not be."]
    texts = [f"{'good' if value > 0 else 'bad'} film" for value in y]
    model = make_pipeline(CountVectorizer(), linear_model.LogisticRegression())
    assert diagnose(model, texts, y > 0, cv=2).verdict == "good"


@pytest.mark.parametrize(("n_features", "verdict"), [(3, "does_not_help"), (100, "helps")])
def test_the_forecast_holds_the_known_gain_of_least_squares(n_features, verdict):
    n = 400
    data = draw(lambda x: 3 * line(x), n_rows=n, n_features=n_features, noise=1)
    more = diagnose(linear_model.Ridge(), *data, remedies=None).more_data
    error_at_n, error_at_2n = (1 + n_features / (rows - n_features - 1) for rows in (n, 2 * n))
    assert more.low < 1 - error_at_2n / error_at_n < more.high
    assert more.verdict == verdict


def test_the_rows_needed_for_a_target_are_estimated_or_said_to_be_out_of_sight():
    X, y = draw(lambda x: np.sin(2 * x[0]) * x[1], n_rows=20_000, noise=0.2)
    model = neighbors.KNeighborsRegressor()
    target = clone(model).fit(X[:2000], y[:2000]).score(X[10_000:], y[10_000:])
    result = diagnose(model, X[:600], y[:600], target_score=target, remedies=None)
    assert 1000 <= result.more_data.rows_needed <= 4000

    result = diagnose(linear_model.Ridge(), *draw(line, noise=2), target_score=0.9, cv=3)
    assert (result.verdict, result.more_data.rows_needed) == ("underfit", None)
    assert "no sign of reaching the target" in " ".join(result.evidence)
    assert "new features are what is left" in result.evidence[-1]


class Slow(linear_model.Ridge):
    """Each fit takes ten seconds of a made-up clock."""

    clock = 0.0

    def fit(self, X, y):
        Slow.clock += 10
        return super().fit(X, y)


@pytest.mark.parametrize(("budget", "n_remedies"), [(1, 0), (260, 1)])
def test_a_time_budget_returns_what_there_was_time_for(monkeypatch, budget, n_remedies):
    monkeypatch.setattr(Slow, "clock", 0.0)
    monkeypatch.setattr(time, "time", lambda: Slow.clock)
    result = diagnose(Slow(), *draw(line), cv=5, time_budget=budget)
    assert Slow.clock <= max(budget, 20)
    assert len(result.remedies) == n_remedies
    assert "time budget" in result.skipped["fewer features: the strongest 50%"]
    assert "time budget" in result.to_html()
    assert np.isnan(result.more_data.gain) == (n_remedies == 0)


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_in_a_terminal_and_not_in_a_log(monkeypatch, terminal):
    class Stream(io.StringIO):
        def isatty(self):
            return terminal

    monkeypatch.setattr("sklearn_deepeval.runtime._progress._DELAY", 0)
    monkeypatch.setattr(sys, "stderr", Stream())
    diagnose(linear_model.Ridge(), *draw(line, n_rows=40), cv=2, remedies=None)
    assert ("diagnose" in sys.stderr.getvalue()) == terminal


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target_score": 95}, "above 1, the best possible r2"),
        ({"target_score": 3, "scoring": "neg_mean_squared_error"}, "with its sign"),
        ({"time_budget": 0}, "time_budget"),
        ({"min_gain": 5}, "min_gain"),
        ({"remedies": "all"}, "remedies must be"),
        ({"remedies": Knob("Ridge", "alhpa", "other", 2)}, "spelling"),
        ({"scoring": lambda *_: 7.0}, "best possible value is unknown"),
        ({"cv": 0.2}, "One split"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises(ValueError, match=message):
        diagnose(linear_model.Ridge(), *draw(line), **options)


def test_gamma_is_turned_alike_on_sparse_and_dense_rows(classes):
    X, y = classes
    names = [
        {name for name in diagnose(svm.SVC(), form, y, cv=2).remedies["remedy"] if "gamma" in name}
        for form in (X, sparse.csr_matrix(X))
    ]
    assert names[0] == names[1] != set()


def test_a_penalty_for_each_target_is_left_alone_and_named(quantities):
    X, y = quantities
    result = diagnose(linear_model.Ridge(np.array([1.0, 2.0])), X, np.c_[y, -y], cv=2)
    assert "more regularisation: alpha" in result.skipped


def test_a_drift_in_time_does_not_flatter_r2():
    X = np.arange(600.0)[:, None]
    y = X[:, 0] + 17 * np.random.default_rng(0).normal(size=600)
    model, cv = linear_model.Ridge(), TimeSeriesSplit(5, test_size=60)
    result = diagnose(model, X, y, cv=cv, remedies=None, target_score=0.9)
    expected = 1 - cross_val_score(model, X, y, cv=cv).mean()
    assert result.errors["validation"] == pytest.approx(expected, rel=0.1)
    assert result.more_data.rows_needed is None


def test_the_wording_is_no_surer_than_the_evidence(monkeypatch):
    monkeypatch.setattr(Slow, "clock", 0.0)
    monkeypatch.setattr(time, "time", lambda: Slow.clock)
    hurried = str(diagnose(Slow(), *draw(line), cv=5, time_budget=260))
    assert hurried.startswith("No fault was found so far, but there was no time for")
    assert "good fit" not in str(diagnose(linear_model.Ridge(), *draw(line), remedies=None))
    for seed in range(10):
        X, y = draw(line, n_rows=40, n_features=12, seed=seed)
        more = diagnose(linear_model.LinearRegression(), X, y**3, cv=4, remedies=None).more_data
        assert more.verdict != "helps" or more.low > -0.05


@pytest.mark.filterwarnings("ignore:'C' was deprecated")
@pytest.mark.parametrize("is_scaled", [True, False])
def test_logistic_regression_has_the_same_diagnosis_by_alpha_and_by_c(is_scaled):
    if is_scaled:
        (X, y), scalers, alpha = load_breast_cancer(return_X_y=True), [StandardScaler()], 1e-4
    else:
        options = {"n_informative": 100, "n_redundant": 0, "n_clusters_per_class": 1}
        (X, y), scalers, alpha = make_classification(300, 100, **options, random_state=8), [], 1e-3
    gains = []
    for name, value in {"alpha": alpha, "C": 1 / alpha}.items():
        model = make_pipeline(*scalers, linear_model.LogisticRegression(**{name: value}))
        result = diagnose(model, X, y, cv=3)
        assert result.verdict == "overfit"
        assert not [remedy for remedy in result.skipped if "regularisation" in remedy]
        gains.append(result.remedies.set_index("remedy")["gain"].filter(like=f": {name}="))
    assert len(gains[0]) == 4
    assert gains[0].tolist() == pytest.approx(gains[1].tolist(), abs=0.02)


@pytest.mark.filterwarnings("ignore:'C' was deprecated")
@pytest.mark.parametrize("parameter", ["alpha", "C"])
def test_searched_logistic_regression_penalty_gets_no_remedy(classes, parameter):
    search = GridSearchCV(linear_model.LogisticRegression(), {parameter: [0.1, 10]}, cv=2)
    result = diagnose(search, *classes, cv=2)
    assert not [name for name in [*result.remedies["remedy"], *result.skipped] if "regular" in name]
