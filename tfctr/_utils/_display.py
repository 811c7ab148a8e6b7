"""Tables and plots, for a terminal and for a notebook. Whatever came from the data stays text."""

import abc
import html
from collections.abc import Sequence
from typing import Any, NamedTuple

from tfctr._utils import _optional


class Table(NamedTuple):
    """Rows of text under a header. `numeric` holds the positions of the right-aligned columns."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[int]
    notes: Sequence[str] = ()

    def text(self) -> str:
        rows = [[_printable(cell) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        formats = [f"{'>' if i in self.numeric else '<'}{width}" for i, width in enumerate(widths)]
        lines = ["  " + "  ".join(map(format, row, formats)).rstrip() for row in rows]
        return "\n".join([self.title, *lines, *self.notes])

    def html(self) -> str:
        def row(tag: str, cells: Sequence[str]) -> str:
            sides = ["right" if i in self.numeric else "left" for i in range(len(cells))]
            items = (
                f'<{tag} style="text-align: {side}">{_escaped(cell)}</{tag}>'
                for side, cell in zip(sides, cells, strict=True)
            )
            return f"<tr>{''.join(items)}</tr>"

        body = "".join(row("td", cells) for cells in self.rows)
        notes = "".join(f"<p>{_escaped(note)}</p>" for note in self.notes)
        # The classes keep a notebook from reading `$...$` as mathematics.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><b>{_escaped(self.title)}</b></p><table>"
            f"<thead>{row('th', self.header)}</thead><tbody>{body}</tbody></table>{notes}</div>"
        )


class PrintedAsTable(abc.ABC):
    """Prints as a table, and shows as one in a notebook."""

    @abc.abstractmethod
    def _table(self) -> Table: ...

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()


def subplots(columns: int, size: tuple[float, float]) -> tuple[Any, Any]:
    """A figure that a notebook shows once, when it is returned, and that opens no window."""
    pyplot = _optional.require("matplotlib.pyplot", "plots")
    figure, axes = pyplot.subplots(1, columns, figsize=size, layout="constrained")
    pyplot.close(figure)
    return figure, axes


def _escaped(text: str) -> str:
    return html.escape(_printable(text))


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)
