"""Training and validation error by a polynomial's degree, and the chosen curve."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .style import CHOSEN, MUTED, TRAINING, VALIDATION, axes, literal

MOST_POINTS = 5000


def plot_degrees(
    table: pd.DataFrame,
    measure: str,
    *,
    curve: pd.DataFrame | None = None,
    points: pd.DataFrame | None = None,
    ax: Axes | Sequence[Axes] | None = None,
) -> Axes:
    """Draw the errors and, beside them, a curve if there is one and room for it.

    `table` has a row for each degree, or for each penalty of one degree, with `degree`, `J_train`,
    `J_cv`, `J_cv_se`, `chosen` and perhaps `alpha`.
    `curve` and `points` are indexed by the feature, and have a column for each output.
    """
    if ax is None and curve is not None:
        _, panels = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
        for panel in panels:
            panel.spines[["top", "right"]].set_visible(False)
    else:
        panels = [axes(ax)] if ax is None or isinstance(ax, Axes) else ax
    _draw_errors(panels[0], table, measure)
    if curve is not None and len(panels) > 1:
        _draw_curve(panels[1], curve, points)
    return panels[0]


def _draw_errors(ax: Axes, table: pd.DataFrame, measure: str) -> None:
    by_penalty = table["degree"].duplicated().any()
    table = table.sort_values(column := "alpha" if by_penalty else "degree")
    x, error, spread = table[column], table["J_cv"], table["J_cv_se"]
    if by_penalty:  # Zero has no logarithm, so the scale is linear below the least other penalty.
        scale: Any = (
            {"value": "log"} if x.min() > 0 else {"value": "symlog", "linthresh": x[x > 0].min()}
        )
        ax.set_xscale(**scale)
    else:
        ax.xaxis.set_major_locator(MaxNLocator(nbins=12, integer=True, min_n_ticks=1))
    chosen = table[table["chosen"]].iloc[0]
    ax.plot(x, table["J_train"], "o-", color=TRAINING, label="training")
    ax.plot(x, error, "o-", color=VALIDATION, label="validation")
    if spread.notna().any():
        low, high = (error - spread).clip(lower=0), error + spread
        ax.fill_between(
            x, low, high, color=VALIDATION, alpha=0.15, lw=0, label="± 1 standard error"
        )

    # One wild degree would flatten the rest, so the scale stops a little above those that matter.
    ceiling = 2 * max(table["J_train"].max(), chosen["J_cv"])
    lowest = min(table["J_train"].min(), error.min())
    if 0 < 50 * lowest < ceiling:
        ax.set(yscale="log", ylim=(lowest / 2, ceiling))
    elif error.max() > ceiling > 0:
        ax.set_ylim(lowest - (ceiling - lowest) / 10, ceiling)
    _mark(ax, x[error > ax.get_ylim()[1]], 0.98, "^", VALIDATION, "off the scale")
    _mark(ax, x[error.isna()], 0.03, "x", MUTED, "not fitted")

    penalty = f", α = {chosen['alpha']:.3g}" if "alpha" in table else ""
    label = f"chosen: degree {chosen['degree']}{penalty}"
    ax.axvline(chosen[column], color=CHOSEN, linestyle="--", label=label)
    name = "penalty alpha" if by_penalty else "degree"
    ax.set(xlabel=name, ylabel=f"J, {measure}", title=f"Error by {name}")
    ax.legend(edgecolor="none", framealpha=0.9)


def _mark(ax: Axes, degrees: pd.Series, height: float, marker: str, color: str, label: str) -> None:
    """Mark degrees whose error cannot be drawn, at a share of the axes' height."""
    if len(degrees):
        edge = ax.get_xaxis_transform()
        ax.plot(degrees, [height] * len(degrees), marker, color=color, transform=edge, label=label)


def _draw_curve(ax: Axes, curve: pd.DataFrame, points: pd.DataFrame | None) -> None:
    several = curve.shape[1] > 1
    lines = ax.plot(curve.index, curve.to_numpy(), color=None if several else CHOSEN, linewidth=2)
    if points is not None:
        shown = points.iloc[:: -(-len(points) // MOST_POINTS)]
        size = 40 if len(shown) < 100 else 10
        for line, values in zip(lines, shown.to_numpy().T, strict=True):
            color = line.get_color() if several else MUTED
            ax.scatter(shown.index, values, s=size, color=color, alpha=0.35, linewidths=0)
    if several:
        ax.legend(lines, [literal(name) for name in curve.columns], frameon=False)
    ax.set(
        xlabel=literal(curve.index.name), ylabel=literal(curve.columns.name), title="Chosen model"
    )
