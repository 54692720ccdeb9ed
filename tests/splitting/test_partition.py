import numpy as np
import pytest

from sklearn_deepeval.splitting import partition


@pytest.mark.parametrize("seed", range(20))
def test_parts_cover_every_row_once_and_keep_groups_whole(seed):
    rng = np.random.default_rng(seed)
    n_rows = rng.integers(30, 300)
    groups, strata = rng.integers(0, 12, n_rows), rng.integers(0, 3, n_rows)
    sizes = rng.random(rng.integers(2, 6)) ** 4
    parts = partition(n_rows, sizes, strata=strata, groups=groups, shuffle=seed % 2 == 0)
    assert sorted(np.concatenate(parts)) == list(range(n_rows))
    assert all(len(part) for part in parts)
    assert sum(len(set(groups[part])) for part in parts) == len(set(groups))


def test_counts_are_met_exactly_and_classes_keep_their_shares():
    y = np.repeat(["a", "b", "c"], [900, 90, 10])
    parts = partition(1000, [600, 200, 200], strata=y)
    counts = [np.unique(y[part], return_counts=True)[1].tolist() for part in parts]
    assert counts == [[540, 54, 6], [180, 18, 2], [180, 18, 2]]


def test_unshuffled_parts_follow_one_another():
    assert [part.tolist() for part in partition(5, [3, 2], shuffle=False)] == [[0, 1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("groups", "message"),
    [([1, 1, 1], "1 groups"), ([1, None, 2], r"missing in rows \[1\]"), ([1], "one label a row")],
)
def test_unusable_groups_are_named(groups, message):
    with pytest.raises(ValueError, match=message):
        partition(3, [1, 1], groups=groups)
