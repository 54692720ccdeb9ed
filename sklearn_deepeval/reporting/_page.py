"""What a result has to say, and the three ways of showing it: text, a notebook and a page."""

import textwrap
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from .. import reporting
from ._wording import number

TEXT_WIDTH = 100
CURVE_INCHES = 3.4


def interval_inches(n_rows: int) -> float:
    """The height of a picture of so many intervals."""
    return 0.9 + 0.42 * n_rows


class Section(NamedTuple):
    """Any of a table, a function that draws a picture on given axes, and words about them."""

    title: str
    table: pd.DataFrame = pd.DataFrame()
    draw: Callable[[Any], Any] | None = None
    printed_rows: int | None = None  # How many of its rows the short text shows.
    caption: str = ""
    inches: float = CURVE_INCHES  # the picture's height

    @property
    def is_shown(self) -> bool:
        return bool(self.caption) or not self.table.empty

    def cells(self) -> pd.DataFrame:
        """The table with every value as text."""
        return self.table.map(lambda cell: number(cell) if isinstance(cell, float) else str(cell))

    def text(self) -> str:
        """The title and the printed rows."""
        rows = self.cells()[: self.printed_rows].rename_axis(None).to_string()
        return "\n".join([f"{self.title}:", rows, *textwrap.wrap(self.caption, TEXT_WIDTH)])


class Page(NamedTuple):
    """A result in words and tables, most important first."""

    title: str
    answer: str
    evidence: Sequence[str]
    warnings: Sequence[str]
    sections: Sequence[Section]
    notes: Sequence[str]

    def text(self) -> str:
        """The page without its pictures."""

        def lines(sentences: Sequence[str]) -> str:
            return "\n".join(textwrap.fill(sentence, TEXT_WIDTH) for sentence in sentences)

        warnings = [f"Warning: {warning}" for warning in self.warnings]
        tables = [
            section.text()
            for section in self.sections
            if section.printed_rows != 0 and not section.table.empty
        ]
        blocks = [lines([self.answer, *warnings, *self.evidence]), *tables, lines(self.notes)]
        return "\n\n".join(filter(None, blocks))


class Report(ABC):
    """A result that prints as short text, shows itself in a notebook, and saves as a page."""

    @abstractmethod
    def _page(self, *, whole: bool) -> Page:
        """Unless it is to be `whole`, what the short text does not show may be left out."""

    def __repr__(self) -> str:
        return self._page(whole=False).text()

    def _repr_html_(self) -> str:
        return reporting.render(self._page(whole=True), standalone=False)

    def to_html(self, path: str | PathLike[str] | None = None) -> str:
        """One self-contained page with the answer at the top, also written to `path` if given."""
        html = reporting.render(self._page(whole=True), standalone=True)
        if path is not None:
            Path(path).write_text(html, encoding="utf-8")
        return html
