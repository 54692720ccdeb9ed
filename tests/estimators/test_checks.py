"""scikit-learn's own checks, and the documentation of each estimator."""

import doctest
import inspect
import re

import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.estimators.families import FAMILIES, network

ESTIMATORS = [
    network(family, task, max_epochs=8, learning_rate=0.02)
    for family in FAMILIES
    for task in ("Classifier", "Regressor")
]
EXEMPT = dict.fromkeys(
    [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")],
    "A repeated row falls in several minibatches, and a weighted row in one.",
)


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=lambda estimator: EXEMPT)
def test_scikit_learn_check(estimator, check):
    if type(estimator).__name__ == "RNNRegressor" and "check_regressors_train" in repr(check):
        # Its target is one step in the middle of ten, and learning to count takes longer.
        estimator = clone(estimator).set_params(max_epochs=50, learning_rate=0.03)
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
def test_docstring_lists_the_signature_and_every_fitted_attribute(estimator):
    cls = type(estimator)
    parameters, attributes = cls.__doc__.split("\nAttributes\n")
    signature = inspect.signature(cls).parameters.values()
    documented = re.findall(r"^(\w+) : .*, default=(.*)$", parameters, re.MULTILINE)
    assert documented == [(p.name, repr(p.default)) for p in signature]
    model = cls(**estimator.get_params(deep=False)).fit([[0, 1], [1, 0]] * 4, [0, 1] * 4)
    public = {name for name in vars(model) if name.endswith("_") and name[0] != "_"}
    assert public <= set(re.findall(r"^(\w+) : ", attributes, re.MULTILINE))


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
def test_docstring_example_runs(estimator):
    cls = type(estimator)
    example = doctest.DocTestParser().get_doctest(cls.__doc__, {}, cls.__name__, None, None)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed
