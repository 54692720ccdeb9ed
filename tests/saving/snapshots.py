"""The documented state of a saved object, as built-in types and NumPy arrays.

`generate_fixtures.py` records a snapshot with the release that saves the object. The tests compute
it again from the loaded object.
"""

from collections.abc import Mapping
from contextlib import suppress
from numbers import Number

import numpy as np
import pandas as pd

METHODS_WITH_INPUT = ["predict", "predict_proba", "transform", "encode"]
METHODS_WITHOUT_INPUT = ["summary", "slices", "importances", "get_feature_names_out"]
ATTRIBUTES = [
    *("classes_", "n_features_in_", "feature_names_in_", "input_shape_", "columns_", "network_"),
    *("history_", "loss_curve_", "n_iter_", "best_epoch_", "n_parameters_", "width_"),
    *("max_epochs_", "batch_size_", "learning_rate_", "weight_decay_", "growth_rate_"),
    *("best_degree_", "best_params_", "best_index_", "best_score_", "dropout", "random_state"),
    *("score", "interval", "scoring", "confidence", "errors", "baselines", "search_score"),
    *("optimism", "leaks", "notes", "splits", "predictions", "metrics"),
    *("best", "tied", "pairs", "scores", "failed", "rope"),
    *("verdict", "evidence", "more_data", "remedies", "error_name", "curve", "skipped"),
    *("gain", "low", "high", "rows_needed", "loss", "error", "bias", "variance", "spread"),
    *("parameter", "remedy", "change"),
]


def take_snapshot(saved, X=None):
    """Return each attribute and method result that `saved` has, keyed by name."""
    values = {name: getattr(saved, name) for name in ATTRIBUTES if hasattr(saved, name)}
    if X is not None:
        methods = [name for name in METHODS_WITH_INPUT if hasattr(saved, name)]
        values |= {name: getattr(saved, name)(X) for name in methods}
    for name in METHODS_WITHOUT_INPUT:
        with suppress(AttributeError, ValueError):  # For example, images have no `slices`.
            values[name] = getattr(saved, name)()
    return convert_to_plain(values)


def convert_to_plain(value):
    """Return `value` without library types. An estimator or a callable becomes None."""
    if isinstance(value, pd.DataFrame):
        return convert_to_plain({"index": list(value.index), **value.to_dict("list")})
    if isinstance(value, Mapping | pd.Series):
        return {str(key): convert_to_plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return value
    if isinstance(value, list | tuple | np.ndarray):
        return [convert_to_plain(item) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, str | Number):
        return value
    return take_snapshot(value) if hasattr(value, "rows_needed") else None


def restore_input(stored):
    """Return a fixture's X. A DataFrame is stored as a dict of columns, independent of pandas."""
    return pd.DataFrame(stored) if isinstance(stored, dict) else stored
