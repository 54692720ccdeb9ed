"""What every picture shares: colours, axes and the handling of users' text."""

import re

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
TRAINING = "#0072B2"
VALIDATION = "#D55E00"
CHOSEN = "#009E73"
MUTED = "#767676"
LINES = VALIDATION, TRAINING, "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999933", MUTED
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def visible(text: str) -> str:
    """With control characters spelled out, since SVG and HTML cannot hold them."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def literal(text: object) -> str:
    """A user's label as matplotlib must get it to show it unchanged, rather than as mathematics."""
    return visible(str(text)).replace("$", r"\$")


def axes(ax: Axes | None, *, height: float = 4.0) -> Axes:
    """The caller's axes, or new ones."""
    if ax is None:
        _, ax = plt.subplots(figsize=(6.4, height), layout="constrained")
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def legend_above(ax: Axes, *, columns: int = 2) -> None:
    """A legend that cannot hide the data, or be taken for it."""
    ax.legend(
        loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, frameon=False, borderaxespad=0
    )
