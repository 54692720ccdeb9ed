"""The dropout MLP, for tables."""

from collections.abc import Hashable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_regressor
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from ...inputs import Indices, TableEncoding, convert_to_table
from ...nn import ACTIVATIONS, MLP
from ...training import Job, State
from .._family import Blueprint, Description, Recipe
from .._holdout import HoldoutSplitter
from .._network import Network
from .._parameters import (
    AUTO,
    BOOLEAN,
    NONE,
    RATE,
    Rule,
    declared,
    instance,
    one_of,
    parameter,
    sequence,
    whole,
)
from .._tasks import NetworkClassifier, NetworkRegressor
from ._defaults import fit_table_layers, mlp_layout, mlp_recipe, stream_recipe
from ._widening import widened, with_full_gain

_OWN = "dropout", "tail_columns"  # in which the members of a stack may differ


@declared
class _DropoutMLP(Network):
    hidden_layer_sizes: Sequence[int] | int = parameter(
        default=(64, 64),
        rule=sequence(whole(1)) | whole(1),
        doc="The width of each hidden layer.",
        kw_only=False,
    )
    dropout: float | Sequence[float] = parameter(
        default=0.1,
        rule=RATE | sequence(RATE),
        doc="""The share of hidden outputs that each training step drops: one rate, or one for each
        hidden layer. Nothing is dropped at prediction.""",
    )
    activation: str = parameter(
        default="relu", rule=one_of(*ACTIVATIONS), doc="The activation of the hidden layers."
    )
    batch_norm: bool | str = parameter(
        default=False,
        rule=BOOLEAN | one_of("input"),
        doc="""True normalises each hidden layer before its activation. "input" normalises the
        input of every layer instead.""",
    )
    numeric_embedding: str | None = parameter(
        default="auto",
        rule=AUTO | NONE,
        doc="""With "auto", the network spreads each numeric column over ramps
        between its quantiles, and learns a scale for each column. None is the textbook MLP.""",
    )
    linear_start: bool | str = parameter(
        default="auto",
        rule=BOOLEAN | AUTO,
        doc="""Whether the network corrects a linear model that is fitted first. "auto" does, unless
        `numeric_embedding` is None and the textbook MLP needs no help: no column has a long tail,
        and there are 20 rows or more for each input.""",
    )
    n_networks: int = parameter(
        default=1,
        rule=Rule("an int from 1 to 1,000", lambda n: whole(1).allows(n) and n <= 1000),
        doc="""How many networks to train together and average. Each validates on another part of
        the rows. With several, `history_` has a `network` column and `best_epoch_` is an array.""",
    )
    categorical_features: Any = parameter(
        default="from_dtype",
        rule=one_of("from_dtype")
        | sequence(instance(str | Integral | np.bool_, "names, positions or booleans"))
        | NONE,
        doc="""Columns to read as categories, whatever they hold. "from_dtype" takes those with a
        categorical dtype. Other columns of words are categories too. `columns_` shows the
        reading.""",
    )

    _architecture = MLP
    _averages_weights = _rehearses = True
    _not_in_preparation = frozenset(
        {"hidden_layer_sizes", "dropout", "activation", "batch_norm", "skorch_callbacks"}
        | {*Recipe._fields, "optimizer", "optimizer_params", "precision", "verbose"}
    )

    @property
    def columns_(self) -> pd.DataFrame:
        """How each column was read (number, category, time, text or ignored), and why."""
        check_is_fitted(self)
        return self._fitted.description.encoder.describe()

    def _read(self, X: Any, encoder: Any) -> Any:
        return convert_to_table(X)

    def _fit_encoder(self, X: Any, rows: Indices) -> TableEncoding:
        return TableEncoding.fit(X, rows, self.categorical_features)

    def _layout(self, encoder: TableEncoding, n_outputs: int, n_rows: int, seed: int) -> Blueprint:
        choices = bool(self.numeric_embedding), self.linear_start
        return mlp_layout(encoder, n_outputs, n_rows, *choices)

    def _layers(self) -> Blueprint:
        sizes = np.atleast_1d(self.hidden_layer_sizes).tolist()
        if np.ndim(self.dropout) == 1 and np.size(self.dropout) != len(sizes):
            raise ValueError(
                f"dropout={self.dropout!r} does not match hidden_layer_sizes={tuple(sizes)}. Pass "
                "one rate, or one for each hidden layer."
            )
        if not sizes and np.any(self.dropout) and self.dropout != _DropoutMLP.dropout:
            raise ValueError(
                f"dropout={self.dropout} acts on hidden layers, so with hidden_layer_sizes=() it "
                "would do nothing. Pass a hidden layer, or dropout=0."
            )
        return {
            "hidden_layer_sizes": sizes,
            "dropout": np.full(len(sizes), self.dropout, dtype=float).tolist(),
            "activation": self.activation,
            "batch_norm": self.batch_norm if self.batch_norm == "input" else bool(self.batch_norm),
        }

    def _start(self, job: Job, description: Description, splitter: HoldoutSplitter) -> None:
        fit_table_layers(job, description.encoder, splitter)

    def _splits_to_start(self, blueprint: Blueprint) -> bool:
        return blueprint["linear_path"]

    def _resized(self, encoder: TableEncoding) -> Blueprint:
        return {"n_inputs": encoder.width}

    def _carried_over(
        self, module: nn.Module, state: State, old: Blueprint, new: Blueprint
    ) -> tuple[dict[str, Tensor], State]:
        weights = with_full_gain(module)
        if n_new := new["n_inputs"] - old["n_inputs"]:
            return widened(module, weights, state, old, n_new)
        return weights, state

    def _recipe(self, description: Description, n_rows: int) -> Recipe:
        return mlp_recipe(description.blueprint, description.encoder, n_rows, self.learning_rate)

    def _stream_recipe(self, recipe: Recipe, unexplained: float | None) -> Recipe:
        return stream_recipe(recipe, unexplained)

    def _get_min_holdout_rows(self, X: Any) -> int:
        # With no more rows than columns, each row that a linear fit loses costs it much accuracy.
        return max(100, X.shape[1] + 1) if is_regressor(self) else 100

    def _auto_fraction(self, n_rows: int) -> float:
        return min(0.2, max(0.1, 1000 / n_rows))

    def _stack_key(self, blueprint: Blueprint) -> Hashable:
        key = {name: value for name, value in blueprint.items() if name not in _OWN}
        if not blueprint["embedded_sizes"] and blueprint["batch_norm"] != "input":
            # The first layer is then padded to the widest, so folds of about one width stack.
            n_ramps = key.pop("n_ramps") * len(key.pop("ramped_columns"))
            key["n_inputs"] = bool(n_ramps), (key["n_inputs"] + n_ramps).bit_length()
        elif blueprint["column_scale"] and blueprint["batch_norm"] != "input":
            key["embedded_sizes"] = len(key["embedded_sizes"])  # The tables are padded.
        return repr(key)

    def _n_networks(self) -> int:
        return self.n_networks

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


@declared
class DropoutMLPClassifier(_DropoutMLP, NetworkClassifier):
    """A multi-layer perceptron with dropout, for classes.

    X is an array, a sparse matrix or a raw DataFrame, with text, categories, dates and missing
    values. Scaling and encoding are learned in `fit`, from the training rows.

    {parameters}

    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn_deepeval import DropoutMLPClassifier
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = DropoutMLPClassifier(dropout=0.2).fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.9
    True
    """


@declared
class DropoutMLPRegressor(_DropoutMLP, NetworkRegressor):
    """A multi-layer perceptron with dropout, for one or several numeric targets.

    X is an array, a sparse matrix or a raw DataFrame, with text, categories, dates and missing
    values. Scaling and encoding, of y too, are learned in `fit`, from the training rows.

    {parameters}

    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from sklearn_deepeval import DropoutMLPRegressor
    >>> X, y = make_friedman1(1000, random_state=0)
    >>> DropoutMLPRegressor().fit(X[:800], y[:800]).score(X[800:], y[800:]) > 0.9
    True
    """
