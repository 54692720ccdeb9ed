"""Tables as pandas delivers them: each gives the clean result, or an error with the remedy."""

import io
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.inspection import PartialDependenceDisplay, permutation_importance

from sklearn_deepeval import DropoutMLPClassifier, DropoutMLPRegressor

ROW_COUNT = 400
rng = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "size": rng.uniform(500, 3000, ROW_COUNT).round(2),
        "rooms": rng.integers(1, 6, ROW_COUNT),
        "garden": rng.choice(["Yes", "No"], ROW_COUNT),
        "town": rng.choice([f"town {i}" for i in range(40)], ROW_COUNT),
    }
)
INCOMPLETE = CLEAN.mask(rng.random(CLEAN.shape) < 0.1)
PRICE = CLEAN["size"] / 1000 + 2 * (CLEAN["garden"] == "Yes") + rng.normal(0, 0.1, ROW_COUNT)
DAYS = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 700, ROW_COUNT), "D"))


def fit_model(X, y=PRICE, **params):
    return DropoutMLPRegressor(**{"hidden_layer_sizes": (32,), "max_epochs": 2} | params).fit(X, y)


def compute_test_score(X, y):
    return fit_model(X[:300], y[:300], max_epochs=40).score(X[300:], y[300:])


FORMS = {
    "object with None": lambda f: f.astype(object).where(f.notna(), None),
    "object with NA": lambda f: f.astype(object).where(f.notna(), pd.NA),
    "nullable": lambda f: f.convert_dtypes(),
    "arrow": lambda f: f.convert_dtypes(dtype_backend="pyarrow"),
    "category": lambda f: f.astype({"garden": "category", "town": "category"}),
    "other codes": lambda f: f.astype({"garden": pd.CategoricalDtype(["Yes", "Maybe", "No"])}),
    "numbers as text": lambda f: f.assign(size=f["size"].map(" {}".format, na_action="ignore")),
    "stray spaces": lambda f: f.assign(garden=f["garden"] + " ", town=f["town"].fillna(" ")),
    "upper case": lambda f: f.assign(garden=f["garden"].str.upper()),
    "polars": pl.from_pandas,
    "polars categories": lambda f: pl.from_pandas(f).cast({"town": pl.Categorical}),
    "odd index": lambda f: f.set_index(np.zeros(ROW_COUNT)),
}


@pytest.mark.parametrize("form", FORMS)
def test_another_form_of_a_table_gives_the_same_predictions(form):
    model, other = fit_model(INCOMPLETE), FORMS[form](INCOMPLETE)
    assert_array_equal(model.predict(other), model.predict(INCOMPLETE))
    assert_array_equal(fit_model(other).predict(INCOMPLETE), model.predict(INCOMPLETE))


def test_rows_as_lists_or_an_object_array_are_read_like_the_frame():
    expected = fit_model(INCOMPLETE).predict(INCOMPLETE)
    for rows in INCOMPLETE.to_numpy(), INCOMPLETE.to_numpy().tolist():
        assert_array_equal(fit_model(rows).predict(rows), expected)


def test_values_missing_only_at_prediction_count_as_typical():
    model = fit_model(CLEAN, early_stopping=False)
    missing = CLEAN.assign(rooms=None)
    with pytest.warns(UserWarning, match="column 'rooms' are missing"):
        assert_array_equal(model.predict(missing), model.predict(CLEAN.assign(rooms=3)))


def test_missingness_itself_is_learned():
    assert (
        compute_test_score(INCOMPLETE[["rooms"]], INCOMPLETE["rooms"].isna().astype(float)) > 0.95
    )


@pytest.mark.parametrize("column", ["garden", "town"])
def test_an_unseen_category_is_treated_like_a_rare_one(column):
    frame = CLEAN.copy()
    frame.loc[0, column] = "rare"
    model = fit_model(frame, early_stopping=False)
    rare, unseen, known = (frame.assign(**{column: x}) for x in ("rare", "new", frame[column][1]))
    assert_array_equal(model.predict(unseen), model.predict(rare))
    assert not np.array_equal(model.predict(unseen), model.predict(known))


def test_many_categories_get_an_embedding_that_learns():
    effect = CLEAN["town"].str[5:].astype(int) % 2
    assert compute_test_score(CLEAN[["town"]], effect) > 0.8
    assert fit_model(CLEAN[["town"]]).encode(CLEAN[["town"]]).shape == (ROW_COUNT, 1)


@pytest.mark.parametrize("cell", ["1,5", "12 %", "about 900", "2100 - 2850"])
@pytest.mark.parametrize("when", ["fit", "predict"])
def test_a_number_column_turned_to_text_is_named_with_a_cell(cell, when):
    frame = CLEAN.astype({"size": str})
    frame.loc[17, "size"] = cell
    with pytest.raises(ValueError, match=r"Column 'size' .* row 17 has") as caught:
        fit_model(frame) if when == "fit" else fit_model(CLEAN).predict(frame)
    assert repr(cell) in str(caught.value)


def test_numbers_with_a_frequent_word_among_them_are_refused():
    with pytest.raises(ValueError, match=r"Column 'size'.*'<LOD'"):
        fit_model(CLEAN.assign(size=CLEAN["size"].astype(str).mask(CLEAN["size"] < 1500, "<LOD")))


def test_bands_and_signed_columns_are_not_taken_for_mistakes():
    frame = pd.DataFrame(rng.choice([-1, 1], (ROW_COUNT, 200))).add_prefix("x")
    model = fit_model(frame.assign(age=rng.choice(["<30", ">30"], ROW_COUNT)))
    assert model.columns_["read_as"].tolist() == ["number"] * 200 + ["category"]


def test_too_many_categories_are_refused():
    frame = pd.DataFrame({"user": np.arange(300_003) // 3})
    with pytest.raises(ValueError, match=r"100,001 recurring categories.*TargetEncoder"):
        fit_model(frame, frame["user"], categorical_features=["user"], early_stopping=False)


def test_a_few_counts_are_numbers_with_a_missing_mark_but_not_with_an_open_end():
    rooms = CLEAN["rooms"].astype(str)
    assert (
        fit_model(CLEAN.assign(rooms=rooms.replace("5", "?"))).columns_.loc["rooms", "read_as"]
        == "number"
    )
    model = fit_model(CLEAN.assign(rooms=rooms.replace("5", "5+")))
    assert model.columns_.loc["rooms"].tolist() == ["category", "categories: 5"]


@pytest.mark.parametrize(
    "form",
    [
        lambda days: days,
        lambda days: days.dt.tz_localize("Europe/Paris"),
        lambda days: days.dt.date,
        lambda days: days.dt.to_period("D"),
        lambda days: days.astype("timestamp[ms][pyarrow]"),
        lambda days: days.mask(days.index < 5),
    ],
    ids=["naive", "zone", "date", "period", "arrow", "missing"],
)
def test_dates_are_used_as_time(form):
    target = (DAYS - DAYS.min()).dt.days / 200 + 2 * (DAYS.dt.day_of_week >= 5)
    assert compute_test_score(pd.DataFrame({"day": form(DAYS)}), target) > 0.85


def test_mixed_spellings_are_as_accurate_as_clean_ones():
    spelled = [rng.choice([x, x.lower() + " ", x.upper()]) for x in CLEAN["garden"]]
    clean = CLEAN.drop(columns="town")
    assert (
        compute_test_score(clean.assign(garden=spelled), PRICE)
        > compute_test_score(clean, PRICE) - 0.01
    )


def test_case_that_carries_the_signal_is_learned():
    genes = pd.DataFrame({"gene": rng.choice(["AA", "Aa", "aa"], ROW_COUNT)})
    assert compute_test_score(genes, genes["gene"].str.count("A")) > 0.95


@pytest.mark.parametrize(
    "extra",
    [{"key": [f"row-{i}" for i in range(ROW_COUNT)]}, {"customer_id": range(ROW_COUNT)}],
    ids=list,
)
def test_an_identifier_is_ignored(extra):
    frame = CLEAN.assign(**extra)
    model = fit_model(frame)
    assert model.columns_["read_as"].tolist()[-2:] == ["category", "ignored"]
    assert_array_equal(model.predict(frame), fit_model(CLEAN).predict(CLEAN))


@pytest.mark.parametrize("choice", [["rooms"], [1], [False, True, False, False]])
def test_categorical_features_overrides_the_reading(choice):
    model = fit_model(CLEAN.assign(size=1.0), categorical_features=choice)
    assert model.columns_["read_as"].tolist() == ["ignored", "category", "category", "category"]
    as_floats = CLEAN.astype({"rooms": float})
    assert_array_equal(model.predict(as_floats), model.predict(CLEAN))
    with pytest.raises(ValueError, match=r"\['room'\], which X lacks"):
        fit_model(CLEAN, categorical_features=["room"])


SAVED = CLEAN.assign(price=PRICE)
TEXT = SAVED.to_csv(index=False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SAVED.to_csv(index=False, sep=";"), r"sep=';'"),
        (SAVED[["rooms", "price"]].to_csv(index=False, sep=";", decimal=","), r"sep=';'"),
        (TEXT + f"{SAVED['size'].sum()},{SAVED['rooms'].sum()},Total,,9", "Row 400 .* the total"),
        ("House prices,,,,\n" + TEXT, "skiprows"),
        ("House prices\n" + TEXT, "skiprows"),
        (TEXT + ",,,,\n,,,,\n", r"missing in 2 of the rows, at positions \[400, 401\]"),
        (TEXT + TEXT, "row 400 has 'price'"),
    ],
    ids=["semicolons", "with commas", "total", "title", "bare title", "blank", "header"],
)
def test_a_misread_file_is_refused_with_the_cure(text, message):
    frame = pd.read_csv(io.StringIO(text))
    X, y = (frame.iloc[:, :-1], frame.iloc[:, -1]) if frame.shape[1] > 1 else (frame, frame.index)
    with pytest.raises(ValueError, match=message):
        fit_model(X, y if frame.shape[1] > 1 else np.arange(len(y)))


def test_labels_that_differ_only_in_spelling_are_refused():
    labels = CLEAN["garden"].mask(CLEAN.index < 9, "yes ")
    with pytest.raises(ValueError, match=r"\['Yes', 'yes '\], which differ only"):
        DropoutMLPClassifier().fit(CLEAN, labels)


def test_inspection_tools_and_saving_work_on_the_raw_frame():
    frame = CLEAN.assign(day=DAYS)
    model = fit_model(frame, max_epochs=30)
    importances = permutation_importance(model, frame, PRICE, n_repeats=2, random_state=0)
    assert frame.columns[importances.importances_mean.argsort()[-2:]].tolist() == ["size", "garden"]
    display = PartialDependenceDisplay.from_estimator(
        model, frame, ["size", "garden"], categorical_features=["garden"], grid_resolution=3
    )
    assert np.diff(display.pd_results[1].average[0]) == pytest.approx(2, abs=0.3)
    saved = skops.io.dumps(model)
    safe = skops.io.loads(saved, trusted=skops.io.get_untrusted_types(data=saved))
    for loaded in safe, pickle.loads(pickle.dumps(model)):
        assert_array_equal(loaded.predict(frame), model.predict(frame))
        pd.testing.assert_frame_equal(loaded.columns_, model.columns_)


@pytest.mark.parametrize("density", [0.05, 0.5, 0.95])
def test_sparse_and_dense_numbers_are_scaled_as_documented(density):
    dense = rng.lognormal(size=(201, 6)) * (rng.random((201, 6)) < density)
    low, middle, high = np.quantile(dense, [0.25, 0.5, 0.75], axis=0)
    usual = [np.quantile(x[x > 0], 0.75, method="lower") for x in np.abs(dense - middle).T]
    z = (dense - middle) / np.where(high > low, high - low, np.divide(usual, 2))
    excess = np.maximum(np.abs(z) - 3, 0)
    expected = z.clip(-3, 3) + np.sign(z) * np.log1p(2 * excess) / 2
    for X in dense, sparse.csr_matrix(dense), sparse.coo_array(dense):
        model = fit_model(X, dense[:, 0], early_stopping=False)
        assert_allclose(model.encode(X), expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("kind", ["sparse", "memory map"])
def test_large_inputs_are_made_dense_a_batch_at_a_time(kind, tmp_path):
    shape = 20_000, 1000  # 80 MB in float32
    X = sparse.random_array(shape, density=0.002, format="csr", dtype=np.float32, random_state=0)
    if kind == "memory map":
        np.save(tmp_path / "X", X.toarray())
        X = np.load(tmp_path / "X.npy", mmap_mode="r")
    tracemalloc.start()
    fit_model(X, np.arange(shape[0]), hidden_layer_sizes=(4,), max_epochs=1).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6
