"""The errors that a model was surest of."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...inputs import create_previews
from ...reporting import listed, number
from .._estimators import parts_with
from ..scoring import Predictions, losses
from ._table import target_names


def worst_mistakes(folds: Sequence[Predictions], n: int) -> pd.DataFrame:
    """Indexed by the data's rows, worst first: `y` and `prediction` as text, and a `size`.

    The name of the columns' axis says what the size is.
    """
    whole, data = Predictions.pooled(folds), folds[0].data
    is_wrong, (name, sizes) = np.ones(len(whole), dtype=bool), _sizes(whole)
    if data.classification:
        is_wrong = losses.hits(whole) == 0
    order = np.flatnonzero(is_wrong)[np.argsort(-sizes[is_wrong], kind="stable")]
    order = order[~pd.Index(whole.rows[order]).duplicated()][:n]

    def text(value: Any) -> str:
        if not data.classification:
            return " / ".join(number(x) for x in np.ravel(value).astype(float)[:3])
        if data.strata is not None:
            return str(value)
        return listed(
            [target_names(data.y)[k] for k in np.flatnonzero(value)] or ["no label"], limit=3
        )

    columns = {
        "y": [text(value) for value in whole.target[order]],
        "prediction": [text(value) for value in whole.response()[order]],
        "size": sizes[order],
    }
    return pd.DataFrame(columns, index=whole.rows[order]).rename_axis(columns=name)


def _sizes(whole: Predictions) -> tuple[str, Any]:
    if whole.data.quantiles:
        return "pinball loss", losses.pinball_losses(whole)
    if not whole.data.classification:
        return "absolute error", losses.absolute_errors(whole)
    if whole.classes is None:
        said = whole.response("predict_proba" if whole.has("predict_proba") else "predict")
        return "distance from the true labels", np.abs(said - whole.target.astype(float)).sum(
            axis=1
        )
    places = np.arange(len(whole)), whole.class_codes(whole.response())
    if whole.has("predict_proba"):
        return "probability of the wrong class", whole.response("predict_proba")[places]
    if whole.ranking_method:
        return "decision function of the wrong class", whole.ranking()[places]
    return "mistakes, as the model gives no confidence", np.ones(len(whole))


def pictures_of(fold: Predictions, rows: Any) -> Any:
    """Those rows as pictures, or None. An image network knows their layout."""
    data = fold.data
    layout: dict[str, Any] = {}
    for network in parts_with("input_shape", fold.model)[:1]:
        layout = {"is_known": True} | {
            x: getattr(network, x, None) for x in ("input_shape", "channels_last")
        }
    places = rows if data.rows_in_X is None else np.searchsorted(data.rows_in_X, rows)
    return None if data.pairwise else create_previews(data.X, places, **layout)
