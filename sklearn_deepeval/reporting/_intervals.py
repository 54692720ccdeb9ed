"""Named values drawn as intervals, one above another."""

from collections.abc import Collection, Hashable

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from ._page import CURVE_INCHES, interval_inches
from .style import CHOSEN, MUTED, axes, legend_above, literal

LABEL_LENGTH = 60
WORST_GAIN_SHOWN = -0.5


def draw_intervals(
    table: pd.DataFrame,
    value: str,
    *,
    label: str,
    chosen: Collection[Hashable],
    legend: tuple[str, str] | None = None,
    gains: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw each row's `value` between its `low` and `high`, under its name.

    The `chosen` rows stand out by colour and by a filled marker. With `gains`, values are shares
    either side of zero, and great losses run off the edge rather than squeeze the rest.
    """
    ax = axes(ax, height=interval_inches(len(table)))
    stands_out = np.array([name in chosen for name in table.index], dtype=bool)
    positions = np.arange(len(table))
    styles = (stands_out, CHOSEN, CHOSEN), (~stands_out, MUTED, "white")
    for (rows, colour, fill), name in zip(styles, legend or (None, None), strict=True):
        if rows.any():
            some = table[rows]
            ax.hlines(positions[rows], some["low"], some["high"], color=colour, linewidth=2)
            ax.plot(some[value], positions[rows], "o", color=colour, mfc=fill, label=name)
    # Names sit inside the axes, where a long one takes no width from the intervals.
    for position, text in enumerate(map(str, table.index)):
        shown = text if len(text) <= LABEL_LENGTH else text[:25] + "…" + text[26 - LABEL_LENGTH :]
        ax.text(
            0.01,
            position - 0.2,
            literal(shown),
            transform=ax.get_yaxis_transform(),
            fontsize=9,
            in_layout=False,
            bbox={"facecolor": "white", "edgecolor": "none", "pad": 0.5},
        )
    if gains:
        ax.axvline(0, color="black", linewidth=0.8, zorder=1)
        ax.xaxis.set_major_formatter(PercentFormatter(1))
        _crop_losses(ax, table[value].to_numpy(), table["high"].to_numpy())
    ax.set(xlabel=literal(label), yticks=[], ylim=(len(table) - 0.6, -0.75))
    ax.locator_params(axis="x", nbins=5)
    ax.spines["left"].set_visible(False)
    ax.grid(axis="x", color="#e6e6e6")
    ax.set_axisbelow(True)
    if legend and len(table):
        legend_above(ax)
    return ax


def _crop_losses(ax: Axes, gains: np.ndarray, highs: np.ndarray) -> None:
    if ax.get_xlim()[0] < WORST_GAIN_SHOWN:
        ax.set_xlim(WORST_GAIN_SHOWN, min(max(highs.max(), 0), 1) + 0.05)
        beyond = np.flatnonzero(gains < WORST_GAIN_SHOWN)
        ax.plot(np.full(len(beyond), WORST_GAIN_SHOWN), beyond, "<", color=MUTED, clip_on=False)


def stacked_axes(n_intervals: int) -> tuple[Axes, Axes]:
    """New axes for a curve, above axes for so many intervals."""
    heights = CURVE_INCHES, interval_inches(n_intervals)
    _, pair = plt.subplots(
        2, figsize=(6.4, sum(heights)), height_ratios=heights, layout="constrained"
    )
    for ax in pair:
        ax.spines[["top", "right"]].set_visible(False)
    return pair[0], pair[1]
