import numpy as np
import pytest

from sklearn_deepeval.polynomial import choose


def test_the_best_rule_takes_the_highest_mean():
    assert choose([[1, 1], [0, 5], [2, 2]], rule="best") == 1


@pytest.mark.parametrize(("simple", "expected"), [(2.01, 0), (1.99, 1)])
def test_one_standard_error_is_that_of_the_best_candidate(simple, expected):
    # The best has mean 3, s = √2 and s/√K = 1.
    assert choose([[simple, simple], [2, 4]], rule="one_standard_error") == expected


def test_ties_within_rounding_go_to_the_simplest():
    assert choose([[0.3], [0.1 + 0.2]], rule="best") == 0


def test_small_scores_do_not_tie_merely_for_being_small():
    assert choose([[-2e-30], [-1e-30]], rule="best") == 1


@pytest.mark.parametrize("rule", ["best", "one_standard_error"])
@pytest.mark.parametrize("undefined", [np.nan, np.inf, -np.inf])
def test_an_undefined_score_never_wins(rule, undefined):
    assert choose([[9, undefined], [1, 1]], rule=rule) == 1


def test_one_fold_has_no_standard_error():
    assert choose([[1.0], [1.1]], rule="one_standard_error") == 1


def test_nothing_to_choose_from_is_an_error():
    with pytest.raises(ValueError, match="No candidate has a finite score"):
        choose([[np.nan, 1.0]], rule="best")


def test_an_unknown_rule_is_named():
    with pytest.raises(ValueError, match="'1se'"):
        choose([[1.0]], rule="1se")
