"""The MLP's reading of a table, as a transformer for any estimator."""

import dataclasses
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted

from ..runtime import check_format
from ._drift import report_drift
from ._format_2 import upgrade_encoder_fields
from ._rows import split_into_chunks
from .tabular._encoding import TableEncoding
from .tabular._frames import convert_to_table, validate_columns
from .tabular._schema import report_identifier_leakage
from .tabular._text import MAX_WORDS

FORMAT = 3


class TableEncoder(TransformerMixin, OneToOneFeatureMixin, BaseEstimator):
    """Turns a raw table into numbers, reading each column as the MLP does.

    Numbers become their distance from the median, in interquartile ranges, and unlike the MLP's
    inputs they keep their tails. A missing one is 0, with a flag if training had any. Times give a
    trend and phases, categories are one-hot, and free text gives the TF-IDF weights of its words.
    Identifiers and constant columns are left out. The output is float32, and sparse if X is.

    Parameters
    ----------
    categorical_features : "from_dtype", None, or list of names, positions or booleans
        Columns to read as categories, whatever they hold. The default takes those with a
        categorical dtype. Other columns of words are categories too.
    max_categories : int, default=100
        The most frequent categories of a column that get an output each. The rest are all zeros.
    max_words : int, default=2000
        The most frequent words of a column of text that get an output each. With 0, no column is
        read as text.
    sparse_output : bool, default=False
        Whether to return a CSR array for any X. That saves memory with text or many categories.

    Attributes
    ----------
    columns_ : DataFrame
        How each column was read, with a note on why.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_deepeval import TableEncoder
    >>> X = pd.DataFrame({"rent": ["$900", "$1,100", "?", "$1,000"], "pets": ["no", "yes"] * 2})
    >>> TableEncoder().set_output(transform="pandas").fit_transform(X)
       rent  rent_missing  pets_no  pets_yes
    0  -0.5           0.0      1.0       0.0
    1   0.5           0.0      0.0       1.0
    2   0.0           1.0      1.0       0.0
    3   0.0           0.0      0.0       1.0
    """

    def __init__(
        self,
        categorical_features: Any = "from_dtype",
        *,
        max_categories: int = 100,
        max_words: int = MAX_WORDS,
        sparse_output: bool = False,
    ) -> None:
        self.categorical_features = categorical_features
        self.max_categories = max_categories
        self.max_words = max_words
        self.sparse_output = sparse_output

    def fit(self, X: Any, y: ArrayLike | None = None) -> Self:
        """Learn the reading and the scales. y only shows whether an identifier predicts it."""
        check_scalar(self.max_categories, "max_categories", Integral, min_val=1)
        check_scalar(self.max_words, "max_words", Integral, min_val=0)
        if isinstance(self.categorical_features, str) and self.categorical_features != "from_dtype":
            raise ValueError(
                f"categorical_features={self.categorical_features!r} is not a list. Pass "
                f"[{self.categorical_features!r}]."
            )
        table = convert_to_table(X)
        rows = np.arange(table.shape[0])
        options = self.categorical_features, self.max_categories, self.max_words
        encoding = TableEncoding.fit(table, rows, *options)
        if encoding.columns and y is not None and np.shape(y)[:1] == rows.shape:
            targets = np.asarray(y)
            classes = targets.dtype.kind not in "iuf"
            report_identifier_leakage(encoding.columns, table, rows, targets, classes=classes)
        validate_columns(self, table, reset=True)
        self._encoding = dataclasses.replace(encoding, clip=np.inf, max_one_hot=2**62)
        return self

    def transform(self, X: Any) -> Any:
        """The encoded rows, with the columns that `get_feature_names_out` names."""
        check_is_fitted(self)
        table = convert_to_table(X)
        validate_columns(self, table, reset=False)
        data = self._encoding.encode(table)
        rows, used = np.arange(len(data)), self._get_used_indices()
        report_drift(data)
        if sparse.issparse(table) or self.sparse_output:
            encoded = sparse.csr_array(data.fetch(data.source, rows, True))[:, used]  # type: ignore[call-arg]
            return sparse.csr_matrix(encoded) if sparse.isspmatrix(X) else encoded
        encoded = np.empty((len(rows), len(used)), dtype=np.float32)
        for some in split_into_chunks(rows, data.shape[1] // 16):
            encoded[some] = data[some][:, used]
        return encoded

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[Any]:
        """The names of the output's columns, each of which starts with that of its source."""
        given = [str(name) for name in super().get_feature_names_out(input_features)]
        names = pd.Series(self._encoding.get_input_names(given), dtype=object).iloc[
            self._get_used_indices()
        ]
        repeats = names.groupby(names).cumcount()
        return names.where(repeats == 0, names + "_" + (repeats + 1).astype(str)).to_numpy(object)

    @property
    def columns_(self) -> pd.DataFrame:
        check_is_fitted(self)
        return self._encoding.describe()

    def _get_used_indices(self) -> NDArray[np.intp]:
        """All encoded columns but the constant ones, unless that leaves none."""
        every = np.arange(self._encoding.width)
        used = np.delete(every, np.flatnonzero(self._encoding.factor == 0))
        return used if len(used) else every

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = dict(super().__getstate__(), format=FORMAT)
        if encoding := state.get("_encoding"):
            state["_encoding"] = {
                x.name: getattr(encoding, x.name) for x in dataclasses.fields(encoding)
            }
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        check_format(self, saved_format := state.pop("format"), FORMAT)
        state.setdefault("sparse_output", False)
        if "_encoding" in state:
            if saved_format == 2:
                state["_encoding"] = upgrade_encoder_fields(state["_encoding"])
            state["_encoding"] = TableEncoding(**state["_encoding"])
        super().__setstate__(state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
