"""Rows of text laid out for a terminal or a page. Users' text stays text in both."""

import html
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from fastcmb.columns.spelling import printable


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    visible = (c for c in text if not unicodedata.combining(c))
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in visible)


@dataclass(frozen=True)
class Grid:
    """A header and rows. The first ``left`` columns are aligned left and the others right."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    left: int = 1

    def text(self) -> str:
        """Lay the grid out in columns of fixed width; a very long cell overruns its column."""
        lines = [[printable(cell) for cell in row] for row in (self.header, *self.rows)]
        widths = [min(max(map(_width, column)), 60) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])

        def pad(j: int, cell: str) -> str:
            space = " " * (widths[j] - _width(cell))
            return cell + space if j < self.left else space + cell

        padded = ("  ".join(pad(*cell) for cell in enumerate(line)) for line in lines)
        return "\n".join(map(str.rstrip, padded))

    def html(self) -> str:
        """Write the grid as an HTML table."""

        def line(tag: str, cells: Sequence[str]) -> str:
            parts = []
            for j, cell in enumerate(map(printable, cells)):
                side = "left" if j < self.left else "right"
                parts.append(f'<{tag} style="text-align:{side}">{html.escape(cell)}</{tag}>')
            return f"<tr>{''.join(parts)}</tr>"

        body = "\n".join(line("td", row) for row in self.rows)
        head = line("th", self.header)
        return f"<table>\n<thead>{head}</thead>\n<tbody>\n{body}\n</tbody>\n</table>"
