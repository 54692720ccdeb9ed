import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

from sklearn_deepeval import PolynomialSelector


def test_the_picture_holds_both_errors_the_choice_and_the_curve(cubic):
    X = pd.DataFrame({r"$\bad$": cubic[0][:, 0]})
    selector = PolynomialSelector().fit(X, cubic[1])
    figure = selector.plot(X, cubic[1]).figure
    figure.draw_without_rendering()  # Would fail if the name were read as mathematics.

    (training, validation, *_, choice), (curve,) = (ax.lines for ax in figure.axes)
    assert_allclose(training.get_ydata(), selector.summary()["J_train"])
    assert_allclose(validation.get_ydata(), selector.summary()["J_cv"])
    assert choice.get_xdata()[0] == selector.best_degree_
    grid = pd.DataFrame(curve.get_xdata(), columns=X.columns)
    assert_allclose(curve.get_ydata(), selector.predict(grid))


def test_several_features_draw_the_chosen_penalty_and_mark_untried_degrees(rng):
    X = rng.normal(size=(60, 3))
    selector = PolynomialSelector(alphas=[0.1, 10], max_terms=20).fit(X, X[:, 0] + X[:, 1] ** 2)
    _, ax = plt.subplots()
    assert selector.plot(ax=ax) is ax
    lines = {line.get_label(): line for line in ax.lines}
    assert "chosen: degree 2, α = 0.1" in lines
    assert list(lines["not fitted"].get_xdata()) == list(range(4, 11))


def test_wild_degrees_are_marked_off_the_scale(cubic):
    x, y = cubic
    x[0] = 9
    selector = PolynomialSelector().fit(x, y)
    ax = selector.plot()
    (marks,) = (line for line in ax.lines if line.get_label() == "off the scale")
    assert 10 in marks.get_xdata()
    assert -selector.best_score_ / 2 < ax.get_ylim()[1] < -10 * selector.best_score_


def test_a_classifier_draws_each_class_probability(cubic):
    x, y = cubic[0], np.where(cubic[1] > 0, "up", "down")
    selector = PolynomialSelector(LogisticRegression(), degrees=[1, 3], cv=0.3).fit(x, y)
    panel = selector.plot(x, y).figure.axes[1]
    assert [text.get_text() for text in panel.get_legend().get_texts()] == ["down", "up"]
    assert_allclose(sum(line.get_ydata() for line in panel.lines), 1)


def test_the_penalties_of_one_degree_are_drawn_against_their_size():
    X = np.linspace(0, 1, 40)[:, None]
    selector = PolynomialSelector(degrees=[10], alphas=[10, 0, 0.1]).fit(X, np.sin(9 * X[:, 0]))
    lines = {line.get_label(): line.get_xydata() for line in selector.plot().lines}
    expected = selector.summary().sort_values("alpha")[["alpha", "J_cv"]]
    assert np.array_equal(lines["validation"], expected)
