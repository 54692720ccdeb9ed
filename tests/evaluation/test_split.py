import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from sklearn_deepeval.evaluation import train_val_test_split


@pytest.mark.parametrize(
    ("sizes", "counts"),
    [
        ((0.6, 0.2, 0.2), [600, 200, 200]),
        ((0.5, 0.25, 0.25), [500, 250, 250]),
        ((0.98, 0.01, 0.01), [980, 10, 10]),
        ((997, 2, 1), [997, 2, 1]),
    ],
)
def test_parts_have_the_sizes_asked_for_and_hold_each_row_once(sizes, counts):
    parts = train_val_test_split(np.arange(1000), sizes=sizes)
    assert [len(part) for part in parts] == counts
    assert sorted(np.concatenate(parts)) == list(range(1000))


def test_arrays_of_every_kind_stay_aligned_and_keep_their_type():
    rows = np.arange(1, 51)
    frame = pd.DataFrame({"a": rows}, index=rows[::-1])
    parts = train_val_test_split(
        rows, frame, pl.DataFrame({"a": rows}), sparse.coo_array(rows[:, None]), rows.tolist()
    )
    for part in range(3):
        array, pandas, polars, matrix, plain = parts[part::3]
        assert array.tolist() == pandas["a"].tolist() == polars["a"].to_list() == plain
        assert matrix.toarray().ravel().tolist() == plain


def test_sorted_rows_come_back_shuffled_and_a_seed_repeats_them():
    first, again, other = (
        train_val_test_split(np.arange(100), random_state=seed)[0] for seed in (0, 0, 1)
    )
    assert first.tolist() == again.tolist() != other.tolist()
    assert first.tolist() != sorted(first)


def test_classes_keep_their_shares():
    y = np.repeat(["rare", "common"], [10, 190])
    assert [(part == "rare").sum() for part in train_val_test_split(y, stratify=y)] == [6, 2, 2]


@pytest.mark.parametrize("seed", range(5))
def test_no_group_straddles_parts(seed):
    rng = np.random.default_rng(seed)
    groups, y = rng.integers(30, size=300), rng.integers(2, size=300)
    parts = train_val_test_split(groups, groups=groups, stratify=y, random_state=seed)
    assert sum(len(set(part)) for part in parts) == len(set(groups))


@pytest.mark.parametrize("groups", [None, np.arange(100) // 7])
def test_time_order_is_kept(groups):
    parts = train_val_test_split(np.arange(100), groups=groups, shuffle=False)
    assert np.concatenate(parts).tolist() == list(range(100))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sizes": (50, 25, 25)}, r"add up to the 30 rows.*\(0.5, 0.25, 0.25\)"),
        ({"sizes": (0.6, 0.3, 0.3)}, "add up to 1.2"),
        ({"sizes": (0.8, 0.2)}, "three positive"),
        ({"sizes": (1.0, 0.0, 0.0)}, "three positive"),
        ({"stratify": ["a"] * 28 + ["b"] * 2}, "Class 'b' has 2"),
        ({"stratify": [0, 1] * 15, "shuffle": False}, "time order"),
        ({"groups": [0, 1] * 15}, "2 groups"),
        ({"groups": np.arange(30) % 5, "shuffle": False}, "overlap in time"),
    ],
)
def test_an_impossible_split_names_its_cause(options, message):
    with pytest.raises(ValueError, match=message):
        train_val_test_split(np.arange(30), **options)
