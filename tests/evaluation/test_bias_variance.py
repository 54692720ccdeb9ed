import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeRegressor

from sklearn_deepeval.evaluation import bias_variance


def test_least_squares_has_its_textbook_variance_and_the_noise_as_bias():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 20))
    result = bias_variance(
        LinearRegression(), X, X[:, 0] + 2 * rng.normal(size=4000), test_size=0.5
    )
    assert result.variance == pytest.approx(4 * 21 / 2000, rel=0.2)
    assert result.bias == pytest.approx(4, rel=0.1)
    assert "Bias includes the noise" in str(result)


def test_a_guess_that_leans_one_way_has_the_known_zero_one_parts():
    y = np.where(np.arange(2000) % 5 == 0, "rare", "common")
    result = bias_variance(DummyClassifier(strategy="stratified"), np.zeros((2000, 1)), y)
    expected = {"error": 2 * 0.2 * 0.8, "bias": 0.2, "variance": 0.12, "spread": 0.2}
    assert {name: getattr(result, name) for name in expected} == pytest.approx(expected, abs=0.03)


def test_a_deep_tree_trades_bias_for_variance(quantities):
    stump, deep = (
        bias_variance(DecisionTreeRegressor(max_depth=depth), *quantities, n_rounds=20)
        for depth in (1, None)
    )
    assert deep.bias < stump.bias
    assert deep.variance > stump.variance


@pytest.mark.parametrize("options", [{"loss": "hinge"}, {"loss": "zero_one"}, {"n_rounds": 1}])
def test_bad_input_names_its_parameter(quantities, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        bias_variance(LinearRegression(), *quantities, **options)
