"""Later data is parsed with the schema that `fit` learned, or refused with the column's name."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline

from sklearn_deepeval import (
    DropoutMLPClassifier,
    DropoutMLPRegressor,
    PolynomialSelector,
    RNNRegressor,
    TableEncoder,
)

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def fit_column(cells, y, **params):
    return DropoutMLPRegressor((16,), **{"max_epochs": 2} | params).fit(create_frame(cells), y)


def create_frame(cells):
    return pd.DataFrame({"c": cells})


@pytest.mark.parametrize(
    ("template", "months"),
    [
        (
            "{day} de {month} de {year}",
            "enero febrero marzo abril mayo junio julio agosto "
            "septiembre octubre noviembre diciembre",
        ),
        ("{day} {month} {year} г.", "янв фев мар апр мая июн июл авг сен окт ноя дек"),
        ("{day}-{month}-{short}", "ene feb mar abr may jun jul ago sep oct nov dic"),
        ("{day} {month} 25{short}", "ม.ค. ก.พ. มี.ค. เม.ย. พ.ค. มิ.ย. ก.ค. ส.ค. ก.ย. ต.ค. พ.ย. ธ.ค."),
        ("{year}년 {month}월 {day}일", "1 2 3 4 5 6 7 8 9 10 11 12"),
    ],
)
def test_dates_in_other_languages_are_refused(template, months):
    cells = [
        template.format(
            day=date.day,
            month=months.split()[date.month - 1],
            year=date.year,
            short=date.year % 100,
        )
        for date in pd.date_range("2020-01-01", periods=700)
    ]
    with pytest.raises(ValueError, match=r"Column 'c' should hold times.*to_datetime"):
        fit_column(cells, np.arange(700))


def test_text_with_a_year_and_a_number_is_not_refused_as_dates():
    cells = [
        f"{2000 + i % 23} {['BMW', 'Mazda', 'Tesla Model'][i % 3]} {i % 7 + 1}" for i in range(300)
    ]
    assert fit_column(cells, np.arange(300)).columns_.loc["c", "read_as"] == "text"


@pytest.mark.parametrize("pattern", ["%Y-%m-%d %H.%M.%S", "%d.%m.%Y %H.%M", "%Y-%m-%d_%H-%M-%S"])
def test_timestamps_with_unusual_separators_are_refused(pattern):
    cells = pd.date_range("2021-01-01", periods=800, freq="h").strftime(pattern)
    with pytest.raises(ValueError, match="Column 'c' should hold times"):
        fit_column(cells, np.arange(800))


def test_two_digit_years_get_the_century_nearest_to_the_training_range():
    dates = pd.date_range("1970-01-01", "1999-12-31", freq="30D")
    model = fit_column(dates.strftime("%-m/%-d/%y"), dates.year)
    expected = model.predict(
        create_frame(pd.to_datetime(["1969-01-02", "1938-01-02", "2005-01-02"]))
    )
    assert_array_equal(model.predict(create_frame(["1/2/69", "1/2/38", "1/2/05"])), expected)


def test_a_format_2_model_keeps_its_fixed_century():
    dates = pd.date_range("1970-01-01", "1999-12-31", freq="30D")
    state = TableEncoder().fit(create_frame(dates.strftime("%m/%d/%y"))).__getstate__()
    (encoder := TableEncoder()).__setstate__(state | {"format": 2})
    texts = ["01/15/38", "12/31/68", "01/01/69"]
    expected = create_frame(pd.to_datetime(texts, format="%m/%d/%y"))
    assert_array_equal(encoder.transform(create_frame(texts)), encoder.transform(expected))


def test_floats_are_refused_where_points_marked_thousands():
    prices = [*range(100_000, 900_000, 2000), 1_200_000]
    model = fit_column([f"{x:,}".replace(",", ".") for x in prices], prices)
    with pytest.raises(ValueError, match=r"Column 'c'.*thousands=\"\.\""):
        model.predict(create_frame([340.0, 512.0]))
    assert model.predict(create_frame([340_000])) == model.predict(create_frame(["340.000"]))


@pytest.mark.parametrize(
    ("step", "fractions"),
    [(1, [0.87, 1.05]), (1, [1.0]), (1, ["0.87"]), (1, ["50%", "0.87"]), (0.03, [0.025])],
)
def test_fractions_are_refused_where_fit_had_percentages(step, fractions):
    values = step * np.arange(1, 101)
    model = fit_column([f"{x:.2f}%" for x in values], values)
    with pytest.raises(ValueError, match="Column 'c' held percentages"):
        model.predict(create_frame(fractions))


@pytest.mark.parametrize(("milli", "mega"), [("mW", "MW"), ("mPa", "MPa"), ("mHz", "MHz")])
def test_milli_and_mega_are_different_units(milli, mega):
    small, large = ([f"{x} {unit}" for x in range(1, 101)] for unit in (milli, mega))
    with pytest.raises(ValueError, match="Column 'c' mixes units"):
        TableEncoder().fit(create_frame(small + large))
    with pytest.raises(ValueError, match=f"Column 'c' should hold numbers.*{mega}'"):
        TableEncoder().fit(create_frame(small)).transform(create_frame(large))


@pytest.mark.parametrize(
    "values", [(0.3, 0.1 + 0.2), (1.0, np.cumsum([0.001] * 1000)[-1]), (1e9 / 3, 1e9 / 3 + 6e-8)]
)
def test_rounding_error_is_no_variation(values):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=100), "c": np.resize(values, 100)})
    y = 2 * X["x"] + rng.normal(0, 0.5, 100)
    for model in DropoutMLPRegressor(max_epochs=2), make_pipeline(TableEncoder(), Ridge()):
        assert_array_equal(model.fit(X, y).predict(X.assign(c=1.03 * values[0])), model.predict(X))


def test_reordered_default_labels_are_refused():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 3)))
    for model, method in (
        (DropoutMLPRegressor(max_epochs=1), "predict"),
        (TableEncoder(), "transform"),
    ):
        with pytest.raises(ValueError, match="must be in the same order"):
            getattr(model.fit(X, X[0]), method)(X[[2, 1, 0]])


def test_time_zones_are_read_alike_in_polars_and_pandas():
    local = pd.date_range("2021-01-01", periods=300, freq="h")
    frame, y = create_frame(local.tz_localize("Asia/Tokyo")), np.sin(2 * np.pi * local.hour / 24)
    for X in frame, pl.from_pandas(frame):
        model = DropoutMLPRegressor(max_epochs=2).fit(X, y)
        assert_array_equal(model.predict(pl.from_pandas(frame)), model.predict(frame))
        with pytest.raises(ValueError, match="had a time zone in fit"):
            model.predict(pl.from_pandas(create_frame(local)))


def test_polars_lazy_frames_are_refused_and_128_bit_integers_read():
    X, model = pl.DataFrame({"a": range(100)}), DropoutMLPRegressor(max_epochs=1)
    with pytest.raises(TypeError, match=r"collect\(\)"):
        model.fit(X.lazy(), np.arange(100))
    expected = model.fit(X, np.arange(100)).predict(X)
    assert_allclose(model.fit(X.cast(pl.Int128), np.arange(100)).predict(X), expected)


def test_polynomial_selector_refuses_masked_values():
    x = np.linspace(0, 10, 120)[:, None]
    masked = np.ma.array(x, mask=np.arange(120)[:, None] % 10 == 0)
    with pytest.raises(ValueError, match=r"NaN|missing"):
        PolynomialSelector().fit(masked, 1 + 2 * x[:, 0])
    with pytest.raises(ValueError, match=r"NaN|missing"):
        PolynomialSelector().fit(x, 1 + 2 * x[:, 0]).predict(masked)


@pytest.mark.parametrize("as_table", [np.asarray, pd.DataFrame])
def test_a_stream_adds_a_missing_indicator_at_the_first_missing_value(as_table):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2000, 3)), rng.integers(0, 2, 2000)
    X[:, 0] = np.where((y == 1) & (np.arange(2000) >= 200), np.nan, rng.poisson(0.2, 2000))
    model = DropoutMLPClassifier()
    for rows in 3 * np.split(np.arange(2000), 10):
        model.partial_fit(as_table(X[rows]), y[rows], classes=[0, 1])
    assert model.score(as_table(X[200:]), y[200:]) > 0.98


@pytest.mark.parametrize("outliers", [[-9999] * 5, [1e6]])
def test_sequence_channels_are_scaled_robustly(outliers):
    X = np.random.default_rng(0).normal(size=(500, 12, 2))
    y = X[:, -3:, 0].sum(axis=1)
    X[np.arange(len(outliers)) * 7, 2, 0] = outliers
    assert (
        r2_score(y[400:], RNNRegressor(hidden_size=16).fit(X[:400], y[:400]).predict(X[400:]))
        > 0.95
    )


def test_large_values_of_an_intermittent_sequence_are_learned():
    rng = np.random.default_rng(0)
    X = rng.exponential(10, (400, 6, 1)) * (rng.random((400, 6, 1)) < 0.1)
    y = X[:, -3:, 0].sum(axis=1)
    assert RNNRegressor(hidden_size=32).fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.95
