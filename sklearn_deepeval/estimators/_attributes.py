"""A fitted estimator's attributes, from what a fit or a saved file gives."""

from typing import Any

import numpy as np
import pandas as pd
from torch import nn

from ..nn import Average
from ..training.objectives import Classification, Multilabel
from ._family import Family, Fitted
from ._history import history_attributes


def fitted_attributes(
    network: Family,
    fitted: Fitted,
    modules: list[nn.Module],
    history: pd.DataFrame,
    best_epochs: list[int],
) -> dict[str, Any]:
    description, recipe = fitted.description, fitted.recipe
    objective = description.objective
    module = modules[0] if len(modules) == 1 else Average(modules, objective.average).eval()
    return {
        "_fitted": fitted,
        "module_": module,
        "n_parameters_": sum(x.numel() for x in module.parameters() if x.requires_grad),
        "max_epochs_": recipe.max_epochs,
        "batch_size_": recipe.batch_size,
        "learning_rate_": recipe.learning_rate,
        "weight_decay_": recipe.weight_decay,
        **({"classes_": _get_classes(objective)} if isinstance(objective, Classification) else {}),
        **description.features,
        **history_attributes(history, best_epochs),
        **network._family_attributes(description),
    }


def _get_classes(objective: Classification) -> Any:
    """Two labels get a row each: scikit-learn's scorers take [0, 1] for one binary target."""
    is_pair = isinstance(objective, Multilabel) and objective.n_outputs == 2
    return np.array([[0, 1], [0, 1]]) if is_pair else objective.classes


def members(network: Any) -> list[nn.Module]:
    """The modules of a fitted estimator's networks."""
    return list(network.module_) if len(network._fitted.states) > 1 else [network.module_]
