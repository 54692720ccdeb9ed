"""The picture of a fitted network's training."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ... import reporting
from ...polynomial import PolynomialSelector
from .._estimators import predictor

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_history(network: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Draw a fitted network's training and validation loss by epoch, and mark the best epoch.

    Parameters
    ----------
    network : one of our networks, or a pipeline or search that ends in one
    ax : matplotlib Axes, default=None

    Returns
    -------
    Axes

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn_deepeval import DropoutMLPClassifier
    >>> network = DropoutMLPClassifier(max_epochs=3).fit(*load_digits(return_X_y=True))
    >>> plot_history(network).get_xlabel()
    'epoch'
    """
    step = predictor(network)
    if isinstance(step, PolynomialSelector):
        step = predictor(getattr(step, "best_estimator_", step))
    if not (hasattr(step, "history_") and hasattr(step, "best_epoch_")):
        raise ValueError(
            f"This {type(step).__name__} has no history_. Pass one of this library's networks, "
            "after fitting it."
        )
    return reporting.draw_history(step.history_, np.atleast_1d(step.best_epoch_).tolist(), ax)
