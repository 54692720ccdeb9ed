import pickle

import numpy as np
import pytest
from sklearn import model_selection as ms
from sklearn.datasets import make_moons
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, ExtraTreeRegressor

from sklearn_deepeval.evaluation import Folds, compare, one_standard_error

KERNELS = {
    "linear": {"kernel": "linear"},
    "quadratic": {"kernel": "poly", "degree": 2},
    "cubic": {"kernel": "poly", "degree": 3},
    "rbf": {"kernel": "rbf"},
}


@pytest.mark.parametrize("source", ["dict", "search", "search and data"])
def test_scikit_learns_published_comparison_matches_to_its_digits(source, monkeypatch):
    X, y = make_moons(n_samples=100, noise=0.352, random_state=1)
    options = {
        "cv": ms.RepeatedStratifiedKFold(n_splits=10, n_repeats=10, random_state=0),
        "scoring": "roc_auc",
    }
    if source == "dict":
        models = {name: SVC(random_state=0, **params) for name, params in KERNELS.items()}
        result = compare(models, X, y, rope=0.01, **options)
        assert (result.best, result.tied) == ("rbf", ["rbf", "linear", "cubic"])
        assert "rbf has the best roc_auc, 0.94, but its lead over linear" in str(result)
    else:
        grid = [{key: [value] for key, value in params.items()} for params in KERNELS.values()]
        search = ms.GridSearchCV(SVC(random_state=0), grid, **options).fit(X, y)
        monkeypatch.setattr(SVC, "fit", lambda *_: pytest.fail("Nothing may be fitted."))
        result = compare(search, *((X, y) if "data" in source else ()), rope=0.01)
        assert result.best == "kernel=rbf"

    assert result.summary()["mean"].round(4).tolist() == [0.94, 0.93, 0.9044, 0.6852]
    assert result.pairs["t"].round(3).tolist() == [0.750, 1.657, 4.565, 1.111, 4.276, 3.851]
    pair = result.pairs.iloc[0]
    assert np.round([pair.p / 2, pair.prob_better, pair.prob_equivalent], 3).tolist() == [
        0.227,
        0.773,
        0.432,
    ]
    assert np.round([pair.low, pair.high], 6).tolist() == [-0.016445, 0.036445]
    # By p-value the pairs rank 6, 4, 1, 5, 2, 3. Holm's last step is held up by the one before.
    p = result.pairs["p"].to_numpy()
    assert result.pairs["p_adjusted"].tolist() == pytest.approx(
        [2 * p[3], 3 * p[1], 6 * p[2], 2 * p[3], 5 * p[4], 4 * p[5]]
    )


def test_models_that_agree_but_for_rounding_tie(quantities):
    result = compare(
        {"a": LinearRegression(), "b": Ridge(0), "c": Ridge(1e4)}, *quantities, rope=1e-3
    )
    assert sorted(result.tied) == ["a", "b"]
    assert result.pairs.loc[0, ["t", "p", "prob_equivalent"]].tolist() == [0, 1, 1]
    assert not result.pairs.isna().any(axis=None)


def test_a_clear_winner_is_announced(quantities):
    result = compare({("a", 1): Ridge(), ("b", 2): Ridge(1e4)}, *quantities)
    assert result.tied == [("a", 1)]
    assert "clearly better than every other" in str(result)
    assert list(result.summary()) == ["mean", "low", "high", "fit_time"]


def test_seeds_are_told_apart_from_splits(quantities):
    X, y = quantities
    models = {"tree": ExtraTreeRegressor(random_state=0), "line": LinearRegression()}
    cv = ms.KFold(5)
    noise = compare(models, X, y, cv=cv, n_seeds=8).summary()
    by_seed = [
        ms.cross_val_score(ExtraTreeRegressor(random_state=s), X, y, cv=cv) for s in range(20)
    ]
    assert noise.loc["tree", "seed_std"] == pytest.approx(np.std(by_seed, axis=0).mean(), rel=0.3)
    assert noise.loc["line", "seed_std"] == 0
    assert noise.loc["line", "split_std"] == pytest.approx(
        ms.cross_val_score(models["line"], X, y, cv=cv).std(ddof=1)
    )


@pytest.mark.parametrize(
    "cv",
    [
        4,
        ms.ShuffleSplit(4, test_size=0.3),
        ms.TimeSeriesSplit(4),
        Folds(3, shuffle=False),
        list(ms.KFold(3).split(range(300))),
    ],
)
def test_fold_sizes_are_recovered_from_a_searchs_cv_alone(quantities, cv):
    search = ms.GridSearchCV(Ridge(), {"alpha": [1, 99]}, cv=cv).fit(*quantities)
    assert compare(search).pairs["t"][0] == pytest.approx(
        compare(search, *quantities).pairs["t"][0]
    )


@pytest.mark.filterwarnings("ignore")
def test_a_searchs_failed_candidates_are_named_and_never_ranked(classes):
    result = compare(ms.GridSearchCV(SVC(), {"C": [-1, 1, 1]}).fit(*classes))
    assert result.failed == ["C=-1"]
    assert result.tied == ["C=1 #1", "C=1 #2"]
    assert "C=-1" in str(result)


def test_only_the_last_round_of_successive_halving_is_compared(classes):
    grid = {"C": np.logspace(-3, 3, 9)}
    search = ms.HalvingGridSearchCV(SVC(), grid, min_resources=100, random_state=0).fit(*classes)
    summary = compare(search).summary()
    assert len(summary) == search.n_candidates_[-1] == 3
    assert summary["mean"].iloc[0] == pytest.approx(search.best_score_)


def test_one_of_a_searchs_several_metrics_can_be_named(classes):
    search = ms.GridSearchCV(SVC(), {"C": [1, 9]}, scoring=["f1", "recall"], refit=False).fit(
        *classes
    )
    best = compare(search, scoring="recall").summary()["mean"].iloc[0]
    assert best == pytest.approx(search.cv_results_["mean_test_recall"].max())
    with pytest.raises(ValueError, match="Name one"):
        compare(search)


def test_a_search_that_ignored_the_groups_is_refused(classes):
    search = ms.GridSearchCV(SVC(), {"C": [1, 9]}).fit(*classes)
    with pytest.raises(ValueError, match="group on both sides"):
        compare(search, *classes, groups=np.arange(300) % 30)


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        ({"good": SVC(), "bad": SVC(C=-1)}, {}, "Fitting 'bad'"),
        ({"only": SVC()}, {}, "two models or more"),
        ([SVC(), SVC()], {}, "dict of estimators"),
        (ms.GridSearchCV(SVC(), {"C": [1, 2]}), {}, "has been fitted"),
        ({"a": SVC(), "b": Ridge()}, {}, "one kind"),
        ({"a": SVC(), "b": SVC()}, {"cv": ms.ShuffleSplit(1)}, "One split"),
        ({"a": SVC(), "b": SVC()}, {"rope": -1}, "rope"),
        ({"a": SVC(), "b": SVC()}, {"n_seeds": 0}, "n_seeds"),
        (
            {"a": SVC(), "b": SVC()},
            {"scoring": lambda *_: np.nan},
            "of 'a' is undefined.*It is nan",
        ),
    ],
)
def test_bad_input_names_its_cause(classes, models, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        compare(models, *classes, **options)


def results(parameter, values, key="score"):
    """Means of 0.70, 0.89, 0.90, 0.88 and NaN; the best has a standard error of 0.04."""
    return {
        "params": [{parameter: value} for value in values],
        f"split0_test_{key}": [0.70, 0.88, 0.86, 0.87, np.nan],
        f"split1_test_{key}": [0.70, 0.90, 0.94, 0.89, 0.99],
    }


@pytest.mark.parametrize(
    ("parameter", "values", "options", "index"),
    [
        ("max_depth", [1, 2, 4, None, 0], {}, 1),
        ("max_depth", [1, 2, 4, None, 0], {"simpler": "higher"}, 3),
        ("ridge__alpha", [1, 2, 4, 8, 16], {}, 3),
        ("hidden_layer_sizes", [(1,), (8, 8), (64,), (9,), ()], {}, 3),
        ("degree", [1, 2, 3, 2, 1], {}, 1),
    ],
)
def test_the_simplest_candidate_within_one_standard_error_is_chosen(
    parameter, values, options, index
):
    assert one_standard_error(parameter, **options)(results(parameter, values)) == index


def test_a_search_with_the_rule_survives_pickling(classes):
    grid = {"max_depth": range(1, 9)}
    tree = DecisionTreeClassifier(random_state=0)
    search = ms.RandomizedSearchCV(tree, grid, n_iter=8, refit=one_standard_error("max_depth"))
    search = pickle.loads(pickle.dumps(search)).fit(*classes)
    scores = {
        depth: ms.cross_val_score(tree.set_params(max_depth=depth), *classes)
        for depth in range(1, 9)
    }
    best = max(scores.values(), key=np.mean)
    bar = best.mean() - best.std(ddof=1) / np.sqrt(5)
    assert search.best_params_["max_depth"] == min(d for d in scores if scores[d].mean() >= bar)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (one_standard_error("C"), "only \\['solver'\\]"),
        (one_standard_error("solver"), "not a number"),
        (one_standard_error("solver", metric="f1"), "Its metrics are \\['score'\\]"),
        (one_standard_error, "Call one_standard_error with"),
    ],
)
def test_a_rule_that_cannot_apply_says_why(classes, rule, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ms.GridSearchCV(LogisticRegression(), {"solver": ["lbfgs"]}, refit=rule).fit(*classes)
