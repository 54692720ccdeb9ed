"""A page as HTML that needs no other file and runs no script."""

import base64
import io
import warnings
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from ._page import Page, Section
from .style import visible

PICTURE_INCHES = 4.8  # Narrow, so that its text can still be read when it fills a phone's width.
TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, ""),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)


def render(page: Page, *, standalone: bool) -> str:
    """A whole document, or a fragment for a notebook."""
    template = TEMPLATES.get_template("page.html")
    return visible(template.render(page=page, standalone=standalone, picture=_picture))


def _picture(section: Section) -> str:
    """A drawing as a data URL. Its figure is unknown to pyplot, so no window or output shows it."""
    assert section.draw is not None
    figure = Figure((PICTURE_INCHES, section.inches), layout="constrained")
    ax = figure.subplots()
    ax.spines[["top", "right"]].set_visible(False)
    section.draw(ax)
    svg = io.BytesIO()
    # The same result gives the same bytes. Text stays text, for the browser to find a font for it.
    settings: Any = {"svg.hashsalt": "", "svg.fonttype": "none"}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
