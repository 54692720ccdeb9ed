"""Held-out predictions drawn against the truth, mostly by scikit-learn's displays."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import NDArray
from sklearn.calibration import CalibrationDisplay
from sklearn.metrics import ConfusionMatrixDisplay, PrecisionRecallDisplay, PredictionErrorDisplay

from ._intervals import draw_intervals
from ._wording import number
from .style import CHOSEN, MUTED, TRAINING, VALIDATION, axes, legend_above, literal

Array = NDArray[Any]
ROWS_A_BIN = 30
CAPTION_ROOM = 0.42  # under a picture, whose side is 1


def draw_confusion(
    true: Array, said: Array, weights: Array | None, labels: Sequence[Any], ax: Axes
) -> Axes:
    """`true` and `said` are places among the labels."""
    names = [literal(f"{label!s:.20}") for label in labels]
    ConfusionMatrixDisplay.from_predictions(
        true,
        said,
        labels=np.arange(len(labels)),
        sample_weight=weights,
        display_labels=names,
        xticks_rotation="vertical" if sum(map(len, names)) > 30 else "horizontal",
        values_format="d" if weights is None else ".3g",
        text_kw={"fontsize": min(10, 90 / len(labels))},
        cmap="Blues",
        colorbar=False,
        ax=ax,
    )
    ax.set(xlabel="predicted class", ylabel="true class")
    return ax


def draw_precision_recall(
    is_positive: Array, ranking: Array, weights: Array | None, label: Any, ax: Axes
) -> Axes:
    display = PrecisionRecallDisplay.from_predictions(
        is_positive, ranking, sample_weight=weights, plot_chance_level=True, ax=ax
    )
    display.line_.set(
        color=VALIDATION, label=f"model, average precision {display.average_precision:.2f}"
    )
    display.chance_level_.set(color=MUTED, label="chance")
    ax.set(
        xlabel=f"recall of {literal(label)}", ylabel=f"precision of {literal(label)}", aspect="auto"
    )
    legend_above(ax)
    return ax


def draw_calibration(happened: Array, probabilities: Array, what: str, ax: Axes) -> Axes:
    n_bins = int(np.clip(len(happened) // ROWS_A_BIN, 2, 10))
    display = CalibrationDisplay.from_predictions(
        happened,
        probabilities.clip(0, 1),
        n_bins=n_bins,
        strategy="quantile",
        name="model",
        curve_kwargs={"color": VALIDATION},
        ax=ax,
    )
    shown = np.r_[display.prob_true, display.prob_pred]
    limits = shown.min() - 0.03, shown.max() + 0.03  # A rare class uses only a corner.
    ax.set(
        xlim=limits,
        ylim=limits,
        xlabel=f"probability given to {literal(what)}",
        ylabel="share of rows where it is true",
    )
    legend_above(ax)
    return ax


def draw_residuals(y: Array, predicted: Array, ax: Axes) -> Axes:
    dots = {"color": VALIDATION, "alpha": 0.5, "s": 14, "linewidths": 0}
    PredictionErrorDisplay.from_predictions(
        y, predicted, subsample=None, scatter_kwargs=dots, ax=ax
    )
    ax.set(xlabel="prediction", ylabel="residual")
    ax.locator_params(axis="x", nbins=5)
    return ax


def draw_quantiles(y: Array, predicted: Array, levels: Sequence[float], ax: Axes) -> Axes:
    """The targets, and a band between the outer quantiles."""
    order = np.argsort(predicted.mean(axis=1))
    low, high = predicted[order].min(axis=1), predicted[order].max(axis=1)
    band = f"quantiles {min(levels):g} to {max(levels):g}"
    ax.fill_between(
        np.arange(len(y)), low, high, color=TRAINING, alpha=0.3, linewidth=0, label=band
    )
    ax.plot(y[order], ".", color=VALIDATION, markersize=3, label="target")
    ax.set(xlabel="held-out rows", ylabel="target")
    legend_above(ax)
    return ax


def draw_mistakes(table: pd.DataFrame, pictures: Array | None, ax: Axes | None = None) -> Axes:
    """`table` has each row's `y`, `prediction` and `size`. Its columns' axis names the size."""
    if table.empty:
        ax = axes(ax, height=1)
        ax.text(0.5, 0.5, "The model made no mistake on these rows.", ha="center", color=CHOSEN)
        ax.set_axis_off()
        return ax
    if pictures is None:
        names = [f"row {row}: {y}, predicted as {said}" for row, y, said, _ in table.itertuples()]
        bars = table.assign(low=0, high=table["size"]).set_axis(names)
        return draw_intervals(bars, "size", label=str(table.columns.name), chosen=names, ax=ax)
    n_across = math.ceil(math.sqrt(4 / 3 * len(table)))
    n_down, pitch = math.ceil(len(table) / n_across), 1 + CAPTION_ROOM
    ax = axes(ax, height=6.4 * n_down * pitch / (1.1 * n_across))
    for place, (picture, (row, y, said, size)) in enumerate(
        zip(pictures, table.itertuples(), strict=True)
    ):
        left, top = 1.1 * (place % n_across), pitch * (place // n_across)
        width, height = np.divide(picture.shape[1::-1], max(picture.shape[:2]))
        edges = left + (1 - width) / 2, left + (1 + width) / 2, top + 1, top + 1 - height
        ax.imshow(
            picture, extent=edges, interpolation="none" if len(picture) < 100 else "antialiased"
        )
        words = f"row {row}: {y:.16}\nsaid {said:.14} ({number(float(f'{size:.2g}'))})"
        ax.text(
            left + 0.5,
            top + 1.04,
            literal(words),
            ha="center",
            va="top",
            fontsize=28 / max(n_across, 3),
        )
    ax.set(xlim=(-0.05, 1.1 * n_across - 0.05), ylim=(n_down * pitch, 0))
    ax.set_axis_off()
    return ax
