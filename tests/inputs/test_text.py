"""Free text in any script."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from sklearn_deepeval import DropoutMLPClassifier, DropoutMLPRegressor, TableEncoder

FILLERS = [f"w{i}" for i in range(50)]


@pytest.mark.parametrize(
    ("keywords", "fillers", "separator"),
    [
        (["पानी", "पीना"], FILLERS, " "),
        (["பால்", "புல்"], FILLERS, " "),
        (["ভালো", "খারাপ"], FILLERS, " "),
        (["كَتَبَ", "كُتُب"], FILLERS, " "),
        (["좋다", "나쁘다"], FILLERS, " "),
        (["ดี", "แย่"], ["วันนี้", "บ้าน", "อาหาร", "เวลา", "คน", "งาน"], ""),
        (["ល្អ", "អាក្រក់"], ["ផ្ទះ", "ម្ហូប", "ពេល", "មនុស្ស", "ការងារ", "ថ្ងៃ"], ""),
        (["よい", "わるい"], ["今日", "家", "ごはん", "時間", "ひと", "仕事"], ""),
    ],
)
def test_a_keyword_is_learned_in_any_script(keywords, fillers, separator):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 500)
    cells = [separator.join([keywords[label], *rng.choice(fillers, 6)]) for label in y]
    X = pd.DataFrame({"text": cells, "noise": rng.normal(size=500)})
    model = DropoutMLPClassifier(max_epochs=10).fit(X[:400], y[:400])
    assert model.columns_.loc["text", "read_as"] == "text"
    assert model.score(X[400:], y[400:]) > 0.97


@pytest.mark.parametrize("seed", range(4))
def test_unseen_tokens_give_predictions_near_the_range_of_the_targets(seed):
    """Each cell has the same number of frequent words, so the weights are nearly collinear."""
    rng = np.random.default_rng(seed)
    index = np.arange(700)
    cells = [f"item{i % 30} of group{i // 30 % 12} in batch{i // 360}" for i in index]
    y = 5 + index / 200 + rng.normal(0, 0.1, 700)
    model = DropoutMLPRegressor(random_state=seed).fit(pd.DataFrame({"text": cells}), y)
    assert model.columns_.loc["text", "read_as"] == "text"
    later = ["item3 of group4 in batch9", "item3 of new in batch9", "all new", "batch1", ""]
    predicted = model.predict(pd.DataFrame({"text": later}))
    assert (abs(predicted - y.mean()) < np.ptp(y)).all()


def test_sparse_output_takes_memory_in_proportion_to_the_tokens():
    tokens = np.random.default_rng(0).choice([f"w{i}" for i in range(2000)], (20_000, 10))
    X = pd.DataFrame({"text": [*map(" ".join, tokens)]})
    encoder = TableEncoder(sparse_output=True).fit(X)
    tracemalloc.start()
    encoded = encoder.transform(X)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sparse.issparse(encoded) and encoded.shape == (20_000, 2000)
    assert encoded.data.nbytes + encoded.indices.nbytes + encoded.indptr.nbytes < 2e6
    assert peak_bytes < 20e6  # A dense array takes 160 MB.
    assert_array_equal(
        encoded[:50].toarray(), encoder.set_params(sparse_output=False).transform(X[:50])
    )
