"""Predictions, metrics, slices, importances, mistakes and the page that shows them."""

import base64
import pickle
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.datasets import load_digits, load_iris, make_multilabel_classification
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from benchmarks import error_views, planted_hard
from benchmarks.planted import line
from sklearn_deepeval import (
    DropoutMLPClassifier,
    DropoutMLPRegressor,
    TableEncoder,
    bias_variance,
    evaluate,
)

MODEL = make_pipeline(TableEncoder(), Ridge())


@pytest.fixture(scope="module")
def shop():
    """Noise is five times as large in Oslo, at high prices, and where the age is missing."""
    rng, n = np.random.default_rng(0), 4000
    price, age = rng.uniform(0, 100, n), np.where(rng.random(n) < 0.08, np.nan, rng.normal(size=n))
    town = rng.choice(["Oslo", "oslo ", "Rome", "Lima", "<b>"], n, p=[0.05, 0.05, 0.3, 0.3, 0.3])
    X = pd.DataFrame(
        {"price": [f"${x:.2f}" for x in price], "age": age, "town": town, "idle": rng.random(n)}
    )
    is_noisy = np.isin(town, ["Oslo", "oslo "]) | (price > 90) | np.isnan(age)
    return X.set_axis(np.arange(n)[::-1]), price / 10 + 2 * (town == "Rome") + rng.normal(
        size=n
    ) * (1 + 4 * is_noisy)


def headings(result):
    return re.findall("<h2>(.*?)</h2>", result.to_html())


def test_predictions_are_the_held_out_rows_by_position(classes):
    (X, codes), cv = classes, KFold(3)
    y = pd.Series(np.array(["cat", "dog"])[codes], index=np.arange(300) + 1000)
    table = evaluate(LogisticRegression(), X, y, cv=cv).predictions
    assert table.index.tolist() == list(range(300)) and table["y"].tolist() == y.tolist()
    assert (
        table["prediction"].tolist()
        == cross_val_predict(LogisticRegression(), X, y, cv=cv).tolist()
    )
    expected = cross_val_predict(LogisticRegression(), X, y, cv=cv, method="predict_proba")
    assert table[["probability_cat", "probability_dog"]].to_numpy() == pytest.approx(expected)


def test_a_rare_class_is_never_judged_by_accuracy_alone():
    X, y = planted_hard.rare(0.05, 8000, 3, line, 3)(0)
    result = evaluate(LogisticRegression(), X, y)
    table, is_yes = result.metrics, result.predictions["y"] == "yes"
    expected = metrics.average_precision_score(is_yes, result.predictions["probability_yes"])
    assert table["score"]["average_precision"] == pytest.approx(expected)
    assert table["dummy"]["average_precision"] == pytest.approx(is_yes.mean())
    assert table.filter(regex="low|high").notna().all(axis=None)
    assert "accuracy says little. By roc_auc, the model is clearly better" in " ".join(
        str(result).split()
    )
    assert (result.importances()["low"] > 0).all()
    assert result.importances("accuracy")["importance"].abs().max() < 0.003


def test_slices_name_the_planted_range_category_and_gap(shop):
    X, y = shop
    result = evaluate(MODEL, X, y, cv=2)
    table = result.slices().set_index("feature")
    assert (
        sorted(table.index) == ["age", "price", "town"] and table["error"].is_monotonic_decreasing
    )
    assert (table["slice"]["age"], table["slice"]["town"].lower()) == ("missing", "oslo")
    assert [float(x) for x in table["slice"]["price"].split(" to ")] == pytest.approx(
        [90, 100], abs=1
    )
    errors = np.square(result.predictions.eval("y - prediction"))[X["age"].isna().to_numpy()]
    assert table.loc["age", ["rows", "error"]].tolist() == pytest.approx(
        [len(errors), errors.mean() ** 0.5]
    )
    assert (table["elsewhere"] < table["low"]).all() and (table["error"] < table["high"]).all()


@pytest.mark.parametrize("kind", ["skewed errors", "flipped labels", "unequal groups", "a series"])
def test_errors_unrelated_to_x_seldom_give_a_slice(kind):
    rng = np.random.default_rng(0)
    assert sum(error_views.reports_a_slice(kind, False, rng) for _ in range(25)) <= 3


def test_importances_are_scikit_learns_for_the_users_own_columns(shop):
    X, y = shop
    result, before = evaluate(MODEL, X, y), X.copy()
    test, table = result.splits[0][1], result.importances()
    expected = permutation_importance(
        result.estimator, X.iloc[test], y[test], n_repeats=10, random_state=0
    )
    assert list(table.index[:2]) == ["price", "town"]
    assert table["importance"][X.columns].to_numpy() == pytest.approx(
        expected.importances_mean, abs=0.03
    )
    assert table["low"]["idle"] <= 0 <= table["high"]["idle"] < table["low"]["town"]
    assert X.equals(before)


@pytest.mark.parametrize("form", [pl.DataFrame, sparse.csr_matrix, np.ndarray.tolist])
def test_every_container_gives_the_views_of_an_array(classes, form):
    X, y = classes
    expected, found = (
        evaluate(LogisticRegression(tol=1e-9), x, y, scoring="f1", cv=2) for x in (X, form(X))
    )
    assert found.importances().to_numpy() == pytest.approx(expected.importances().to_numpy())
    assert found.slices()["rows"].tolist() == expected.slices()["rows"].tolist()


def test_views_fit_nothing_and_survive_pickling_and_later_changes_to_the_data(
    quantities, monkeypatch
):
    X, y = quantities
    result = evaluate(Ridge(), X, y, scoring=lambda model, X, y: model.score(X, y))
    expected, saved = result.importances(), pickle.dumps(result)
    X[:], y[:] = 0, 0
    monkeypatch.setattr(Ridge, "fit", lambda *_, **__: pytest.fail("Nothing may be fitted."))
    for one in result, pickle.loads(saved):
        assert one.importances().equals(expected)
        assert one.metrics["score"]["r2"] == pytest.approx(result.score)


@pytest.mark.parametrize("shape", [(64,), (8, 8), (1, 8, 8), (8, 8, 1)])
def test_the_surest_mistakes_on_images_are_drawn_as_pictures(shape):
    X, y = load_digits(return_X_y=True)
    model = make_pipeline(
        FunctionTransformer(lambda x: x.reshape(len(x), -1)), KNeighborsClassifier(99)
    )
    result = evaluate(model, X.reshape(-1, *shape), y)
    wrong = result.predictions.query("y != prediction").filter(like="probability").max(axis=1)
    ax = result.plot_mistakes(5)
    assert len(ax.images) == 5
    assert np.asarray(ax.images[0].get_array())[..., 0] == pytest.approx(
        X[wrong.idxmax()].reshape(8, 8) / 16
    )
    assert headings(result)[2:] == [
        "Confusion matrix",
        "Precision and recall",
        "Calibration",
        "The worst mistakes",
        "Errors",
    ]
    if len(shape) > 1:
        with pytest.raises(ValueError, match="need a table"):
            result.slices()


def test_the_largest_mistakes_on_a_table_are_named_by_row(quantities):
    result = evaluate(Ridge(), *quantities)
    worst = result.predictions.eval("abs(y - prediction)").nlargest(3).index
    ax = result.plot_mistakes(3)
    assert [text.get_text().partition(":")[0] for text in ax.texts] == [f"row {x}" for x in worst]
    X, y = load_iris(return_X_y=True)
    assert (
        "no mistake"
        in evaluate(LogisticRegression(), X, y == 0).plot_mistakes().texts[0].get_text()
    )


def test_a_page_shows_what_suits_the_task_and_labels_stay_text(shop):
    X, y = shop[0][:800], shop[1][:800]
    result = evaluate(MODEL, X, y)
    assert headings(result)[1:5] == [
        "Metrics",
        "Residuals",
        "Slices where the model does worse",
        "Importances",
    ]
    assert (
        "J is the error without any penalty" in result.to_html()
        and "will be too good" in result.to_html()
    )
    labels = np.where(y > 9, "$a_$<script>", "\\frac")
    page = evaluate(make_pipeline(TableEncoder(), LogisticRegression()), X, labels).to_html()
    pictures = [base64.b64decode(x) for x in re.findall('base64,([^"]*)', page)]
    assert len(pictures) == 5 and "<script" not in page and b"<script" not in b"".join(pictures)


@pytest.mark.parametrize("model", [DropoutMLPClassifier(max_epochs=3), RandomForestClassifier(5)])
@pytest.mark.parametrize("n_labels", [2, 4])
def test_multilabel_models_are_evaluated(model, n_labels):
    X, y = make_multilabel_classification(200, 6, n_classes=n_labels, random_state=0)
    result = evaluate(model, X, y)
    truth, said, sure = (
        result.predictions.filter(regex=f"^{x}_") for x in ("y", "prediction", "probability")
    )
    expected = (
        metrics.f1_score(truth, said, average="macro"),
        metrics.average_precision_score(truth, sure),
    )
    assert result.metrics["score"][["f1_macro", "average_precision"]].tolist() == pytest.approx(
        expected
    )
    assert result.metrics.notna().all(axis=None) and "Precision and recall" in headings(result)


@pytest.mark.parametrize(
    "model",
    [
        DropoutMLPRegressor(loss="quantile", quantile=[0.1, 0.9], max_epochs=3),
        HistGradientBoostingRegressor(loss="quantile", quantile=0.9, max_iter=9),
    ],
)
def test_quantile_models_are_judged_by_pinball_loss_and_coverage(model):
    X, y = planted_hard.skewed(600, 3, line)(0)
    result, levels = evaluate(model, X, y), np.ravel(model.quantile)
    (train, test), said = result.splits[0], result.predictions.filter(like="prediction").to_numpy()

    def loss(columns):
        return np.mean(
            [
                metrics.mean_pinball_loss(y[test], x + 0 * y[test], alpha=q)
                for x, q in zip(columns, levels, strict=True)
            ]
        )

    row = result.metrics.loc["neg_mean_pinball_loss"]
    assert [-row["score"], -row["dummy"]] == pytest.approx(
        [loss(said.T), loss(np.quantile(y[train], levels))]
    )
    is_covered = (y[test] <= said[:, -1]) & ((y[test] >= said[:, 0]) | (len(levels) == 1))
    assert result.metrics["score"]["coverage"] == pytest.approx(is_covered.mean())
    assert result.scoring != "r2" and "Importances" in headings(result)
    if len(levels) > 1:
        with pytest.raises(ValueError, match="Pass one quantile"):
            bias_variance(model, X, y)
