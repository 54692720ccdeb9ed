"""Cells as free text: the TF-IDF weights of their tokens."""

import itertools
from typing import Any

import numpy as np
import regex
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from .._rows import Indices
from ._cells import MAX_FEW_VALUES, Cells, normalize_text

MAX_WORDS = 2000

# Letters of the scripts that Unicode says are written without spaces, such as Chinese and Thai.
_UNSPACED = r"[\w&&[\p{lb=Ideographic}\p{lb=CJ}\p{lb=Complex_Context}]]"
_TOKEN = regex.compile(rf"(?V1)({_UNSPACED}[{_UNSPACED}\p{{M}}]*)|([\w--{_UNSPACED}]{{2,}})")
_BREAK = regex.compile(rf"(?V1)\s+|{_UNSPACED}")
_SENTENCE_LENGTH = 8  # words


def tokenize_text(text: str) -> list[str]:
    """Return words with their combining marks; or, without spaces, graphemes and their pairs."""
    tokens = []
    for unspaced, word in _TOKEN.findall(normalize_text(text)):
        if word:
            tokens.append(word)
        else:
            graphemes = regex.findall(r"\X", unspaced)
            tokens += [*graphemes, *map("".join, itertools.pairwise(graphemes))]
    return tokens


def is_text(cells: Cells, rows: Indices, rare_share: float) -> bool:
    """Phrases that seldom recur are text, and so are many different sentences, even if they do."""
    indices = np.flatnonzero(cells.count_values(rows[:1000])[1:])
    if len(indices) <= MAX_FEW_VALUES:
        return False
    texts = (str(cells.values[index]).strip() for index in indices[:200])
    word_count = np.mean([1 + len(_BREAK.findall(text)) for text in texts])
    return bool(word_count >= (_SENTENCE_LENGTH if rare_share < 0.5 else 1.5))


def find_words(cells: Cells, rows: Indices, limit: int) -> dict[str, Any] | None:
    """Return the most frequent `words` and their `idf`, or None if no word tells rows apart."""
    model = _create_vectorizer(None, min_df=3, max_df=0.95, max_features=limit)
    try:
        model.fit(_convert_to_strings(cells)[cells.codes[rows]])
    except ValueError:
        return None
    words = model.get_feature_names_out().tolist()
    return {"words": words, "idf": model.idf_, "pattern": None, "note": f"words: {len(words)}"}


class WordWeights:
    """`pattern` is the regular expression of a saved model's tokens, or None."""

    def __init__(self, words: list[str], idf: Any, pattern: str | None) -> None:
        self._model = _create_vectorizer(pattern, vocabulary=words)
        self._model.idf_ = idf

    def encode(self, cells: Cells) -> sparse.csr_array:
        """Return an array of shape (rows, words)."""
        if cells.dtype.kind not in "OU" and cells.values:
            raise ValueError(f"held text in fit, and now has dtype {cells.dtype}. Pass its text.")
        return sparse.csr_array(self._model.transform(_convert_to_strings(cells)))[cells.codes]


def _create_vectorizer(pattern: str | None, **options: Any) -> TfidfVectorizer:
    options |= {"token_pattern": pattern} if pattern else {"analyzer": tokenize_text}
    return TfidfVectorizer(sublinear_tf=True, dtype=np.float32, **options)


def _convert_to_strings(cells: Cells) -> Any:
    """Return the distinct texts, and last an empty one for missing cells."""
    return np.array([*map(str, cells.values), ""], dtype=object)
