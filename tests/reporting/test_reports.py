import base64
import html
import re

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeRegressor

from sklearn_deepeval import compare, diagnose, evaluate, plot_search
from sklearn_deepeval.reporting import draw_learning_curve, listed, number, percent

X, y = load_diabetes(return_X_y=True, as_frame=True)
AWKWARD = ["<script>alert(1)</script>", "$5_$10"]


@pytest.fixture(scope="module", params=["evaluate", "compare", "diagnose"])
def result(request):
    models = dict(zip(AWKWARD, [Ridge(0.1), Ridge(9)], strict=True))
    if request.param == "evaluate":
        return evaluate(Ridge(), X.assign(**dict.fromkeys(AWKWARD, y)), y)
    if request.param == "compare":
        return compare(models, X, y)
    return diagnose(Ridge(), X, y, cv=3, remedies=models, target_score=0.6)


def test_a_page_is_one_file_with_the_answer_first_and_labels_as_text(result, tmp_path):
    result.to_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert all(html.escape(label) in page for label in AWKWARD)
    links = re.findall(r'(?:src|href)="([^"]*)', page)
    assert links and all(link.startswith("data:image/svg+xml;base64,") for link in links)
    assert b"<script" not in base64.b64decode(links[0].partition(",")[2])
    answer = html.unescape(re.search(r"<p[^>]*>(.*?)</p>", page)[1])
    assert " ".join(str(result).split()).startswith(answer)
    assert plt.get_fignums() == []


def test_a_result_prints_briefly_and_shows_itself_in_a_notebook(result):
    assert len(repr(result).splitlines()) < 25
    fragment = result._repr_html_()
    assert "<table>" in fragment and "<html" not in fragment


def test_plots_draw_labels_as_they_were_typed(result):
    for ax in np.atleast_1d(result.plot()):
        ax.figure.canvas.draw()  # Raises if "$5_$10" is read as mathematics.
    names = {text.get_text().replace("\\$", "$") for text in ax.texts}
    assert names in ({*AWKWARD}, {"model", "dummy", "linear"})


def test_an_interval_plot_shows_the_summarys_numbers():
    comparison = compare({"a": Ridge(0.1), "b": Ridge(9)}, X, y)
    ax = comparison.plot()
    ends = [segment[:, 0] for lines in ax.collections for segment in lines.get_segments()]
    assert ends == pytest.approx(comparison.summary()[["low", "high"]].to_numpy())


def test_the_forecast_band_ends_at_twice_the_rows_with_the_forecast_gain():
    result = diagnose(DecisionTreeRegressor(max_depth=3), X, y, cv=3, remedies=None)
    (ax,) = result.plot()
    rows, errors = ax.lines[2].get_data()
    assert rows[-1] == pytest.approx(2 * len(y))
    at_n = np.interp(np.log(len(y)), np.log(rows), errors)
    assert 1 - errors[-1] / at_n == pytest.approx(result.more_data.gain, rel=0.05)


def test_a_search_plot_shows_errors_and_marks_the_tied_candidates():
    alphas = [0.001, 0.01, 0.1, 10, 100]
    search = GridSearchCV(Ridge(), {"alpha": alphas}, return_train_score=True).fit(X, y)
    ax = plot_search(search)
    lines = {line.get_label(): line.get_xydata() for line in ax.lines}
    assert lines["validation"][:, 1] == pytest.approx(1 - search.cv_results_["mean_test_score"])
    assert lines["training"][:, 1] == pytest.approx(1 - search.cv_results_["mean_train_score"])
    assert lines["best, or tied with it"][:, 0].tolist() == alphas[:3]
    assert lines["chosen"][0, 0] == search.best_params_["alpha"]
    assert ax.get_xscale() == "log"


def test_a_search_over_two_parameters_is_drawn_against_the_one_named():
    grid = {"max_depth": [2, 4, None], "min_samples_leaf": [1, 20]}
    search = GridSearchCV(DecisionTreeRegressor(random_state=0), grid).fit(X, y)
    ax = plot_search(search, "max_depth")
    assert [label.get_text() for label in ax.get_xticklabels()] == ["2", "4", "None"]
    errors = 1 - search.cv_results_["mean_test_score"].reshape(3, 2)
    lines = {line.get_label(): line.get_ydata() for line in ax.lines}
    assert lines["min_samples_leaf=1"] == pytest.approx(errors[:, 0])
    assert lines["min_samples_leaf=20"] == pytest.approx(errors[:, 1])
    with pytest.raises(ValueError, match="one of \\['max_depth', 'min_samples_leaf'\\]"):
        plot_search(search)


def test_one_huge_error_leaves_a_learning_curve_readable():
    errors = {"training": [0, 0.2, 0.3, 0.3], "validation": [5e4, 0.9, 0.6, 0.5]}
    ax = draw_learning_curve(pd.DataFrame(errors, [10, 20, 40, 80]), None, label="e", target=None)
    heights = (ax.transData + ax.transAxes.inverted()).transform([(40, 0.9), (80, 0.5)])[:, 1]
    assert heights[0] - heights[1] > 0.03


def test_numbers_and_lists_read_as_in_a_sentence():
    assert [number(x) for x in (0.123456, -0.0, 24810.4)] == ["0.1235", "0", "24,810"]
    assert [percent(x) for x in (0.0512, -0.0001, 0.256, -1e4)] == [
        "5.1%",
        "0%",
        "26%",
        "-1,000,000%",
    ]
    assert [listed("abcdef"[:n]) for n in (1, 3, 6)] == ["a", "a, b and c", "a, b, c, d and 2 more"]
