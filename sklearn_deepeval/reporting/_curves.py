"""Errors drawn against epochs, rows and searched parameters."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from .style import CHOSEN, LINES, MUTED, TRAINING, VALIDATION, axes, legend_above, literal

WIDE_RANGE = 30  # Positive values that span more than this factor get a log scale.


def draw_history(history: pd.DataFrame, kept_epochs: Sequence[int], ax: Axes | None = None) -> Axes:
    """Draw `train_loss` and any `valid_loss` by `epoch`, for each `network` if several.

    The lowest validation loss marks the best epoch, and the kept one is marked if it is another.
    """
    ax = axes(ax)
    runs = [run for _, run in history.groupby("network")] if "network" in history else [history]
    for index, (run, kept) in enumerate(zip(runs, kept_epochs, strict=True)):
        hidden = "_" if index else ""  # Keeps all but the first network out of the legend.
        ax.plot(run["epoch"], run["train_loss"], "--", color=TRAINING, label=hidden + "training")
        watched = "valid_loss" if "valid_loss" in run else "train_loss"
        if watched == "valid_loss":
            ax.plot(run["epoch"], run[watched], color=VALIDATION, label=hidden + "validation")
        lowest = kept
        if watched == "valid_loss" and run[watched].notna().any():
            lowest = run["epoch"][run[watched].idxmin()]
        marks = {"kept": (kept, CHOSEN)}
        if watched == "valid_loss":
            marks = (
                {"best": (kept, CHOSEN)}
                if kept == lowest
                else marks | {"best": (lowest, VALIDATION)}
            )
        for word, (epoch, color) in marks.items():
            name = f"{word} epochs" if runs[1:] else f"{word} epoch: {epoch}"
            point = run[run["epoch"] == epoch]
            ax.plot(point["epoch"], point[watched], "o", color=color, label=hidden + name, zorder=3)
    if _spans_widely(history.filter(like="_loss").to_numpy()):
        ax.set_yscale("log")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="epoch", ylabel="loss")
    ax.legend(frameon=False)
    return ax


def draw_learning_curve(
    curve: pd.DataFrame,
    forecast: pd.DataFrame | None,
    *,
    label: str,
    target: float | None,
    ax: Axes | None = None,
) -> Axes:
    """Draw `training` and `validation` error, and a forecast `error` with its band, by rows."""
    ax = axes(ax)
    ax.plot(curve["training"], "s--", color=TRAINING, markersize=4, label="training")
    ax.plot(curve["validation"], "o-", color=VALIDATION, label="validation")
    ticks = list(curve.index)
    if forecast is not None:
        band: dict[str, Any] = {"color": VALIDATION, "alpha": 0.2, "linewidth": 0}
        ax.fill_between(forecast.index, forecast["low"], forecast["high"], **band)
        ax.plot(forecast["error"], ":", color=VALIDATION, label="forecast, with 90% band")
        ticks.append(forecast.index[-1])
    if target is not None:
        ax.axhline(target, color=CHOSEN, linestyle="-.", label="target")
    ax.set(xscale="log", xlabel="training rows", ylabel=literal(label))
    ax.set_xticks(ticks, [f"{rows:,.0f}" for rows in ticks])
    ax.xaxis.set_minor_locator(NullLocator())
    _keep_readable(ax, curve["validation"].to_numpy())
    legend_above(ax)
    return ax


def draw_search(table: pd.DataFrame, *, parameter: str, label: str, ax: Axes | None = None) -> Axes:
    """Draw each candidate's `error`, from `low` to `high`, against its parameter's `value`.

    `tied` and `chosen` mark candidates; those with one `line` are joined, where they are `leading`.
    There may be a `training` error too.
    """
    ax = axes(ax)
    if pd.api.types.is_numeric_dtype(table["value"]):
        table = table.assign(x=table["value"]).sort_values("x")
        if _spans_widely(table["x"].to_numpy()):
            ax.set_xscale("log")
    else:
        positions, names = pd.factorize(table["value"])
        table = table.assign(x=positions).sort_values("x")
        slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if sum(map(len, names)) > 50 else {}
        ax.set_xticks(range(len(names)), [literal(f"{name:.40}") for name in names], **slant)

    lines = table[table["leading"]].groupby("line", sort=False)
    for colour, (name, line) in zip(LINES, lines, strict=False):
        if "training" in table:
            ax.plot(
                "x",
                "training",
                "s--",
                data=line,
                color=colour if name else TRAINING,
                markersize=4,
                label="training" if colour == LINES[0] else "_",
                alpha=0.5 if name else 1,
            )
        ax.plot("x", "error", data=line, color=colour, label=literal(name or "validation"))
        ax.vlines("x", "low", "high", data=line, color=colour, alpha=0.4, label="_")
    marks: list[tuple[pd.Series, str, dict[str, Any]]] = [
        (~table["tied"], "worse", {"color": MUTED, "mfc": "white"}),
        (table["tied"], "best, or tied with it", {"color": CHOSEN}),
        (table["chosen"], "chosen", {"color": "black", "mfc": "none", "markersize": 13}),
    ]
    for rows, name, style in marks:
        if rows.any():
            ax.plot("x", "error", "o", data=table[rows], label=name, **style)
    ax.set(xlabel=literal(parameter), ylabel=literal(label))
    _keep_readable(ax, table["error"].to_numpy())
    legend_above(ax, columns=2 if table["line"].any() else 3)
    return ax


def _keep_readable(ax: Axes, errors: np.ndarray) -> None:
    """One huge error would flatten the rest, so the scale is then logarithmic above the least."""
    if _spans_widely(errors):
        ax.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(errors.min())), linscale=0.5)
        ax.set_ylim(0, 2 * errors.max())


def _spans_widely(values: np.ndarray) -> bool:
    return bool(np.nanmin(values) > 0 and np.nanmax(values) > WIDE_RANGE * np.nanmin(values))
