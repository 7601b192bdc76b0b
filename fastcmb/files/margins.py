"""Find a table's header, and tell its rows from titles, descriptions and footers.

Cells are compared by their shape alone, so nothing here knows what a number or a date is.
"""

import re
from collections.abc import Sequence

from fastcmb.columns.frames import locate
from fastcmb.columns.shapes import shape_of
from fastcmb.columns.spec import GAPS
from fastcmb.columns.spelling import key_of, quote
from fastcmb.files.options import ReadOptions

Row = Sequence[str]

#: The rows at the top of a file that are looked at.
HEAD_ROWS = 130
_FEWEST_ROWS = 10  # to know what a column's cells are like
_COMPARED_COLUMNS = 200
_RULE = re.compile(r"[-=_*+|: ]*[-=_*]{2}[-=_*+|: ]*")


def _filled(row: Row) -> list[str]:
    return [cell.strip() for cell in row if cell.strip()]


def _n_filled(row: Row) -> int:
    return len(row) - row.count("")


def _is_empty(row: Row) -> bool:
    """Say whether a row is blank, or a rule drawn with dashes."""
    if row and any(map(str.isalnum, row[0] + row[-1])):
        return False
    cells = _filled(row)
    is_rule = len(cells) in (1, len(row)) and any(map(_RULE.fullmatch, cells))
    return not cells or (is_rule and not "".join(cells).strip("-=_*+|: "))


def _shape(cell: str) -> bytes:
    return re.sub(rb"9+", b"9", shape_of(cell.strip().lstrip("+-").lower()))


def _folded(name: str) -> str:
    return " ".join(name.split()).casefold()


def match_header(header: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """Find each wanted column: by its exact name, else ignoring spaces and letter case."""
    exact = set(header)
    taken = set(wanted)
    loose = {_folded(name): name for name in wanted if name not in exact}
    names = [name if name in taken else loose.get(_folded(name), name) for name in header]
    return locate(names, wanted)


def named_columns(row: Sequence[str], wanted: Sequence[str]) -> int:
    """Count the wanted columns that a row names."""
    return len(set(map(_folded, wanted)) & set(map(_folded, row)))


def find_header(rows: Sequence[Row], wanted: Sequence[str]) -> int:
    """Return the first row that names the most wanted columns; a mostly empty one is a title."""
    filled = list(map(_n_filled, rows))
    merits = []
    for row, count in zip(rows, filled, strict=True):
        merits.append((named_columns(row, wanted), 2 * count > max(filled)))
        if merits[-1] == (len(set(wanted)), True):
            break
    return merits.index(max(merits))


def _likeness(row: Row, below: Sequence[Row]) -> tuple[int, int, bool]:
    """Count a row's cells that are like those below and the words that are not.

    Also says whether one of those words stands over digits. Free text is neither.
    """
    like = unlike = 0
    is_over_digits = False
    for j, cell in enumerate(row[:_COMPARED_COLUMNS]):
        cells = [other[j] for other in below if len(other) > j and key_of(other[j]) not in GAPS]
        shapes = set(map(_shape, cells))
        if key_of(cell) in GAPS or not cells:
            continue
        if _shape(cell) in shapes:
            like += 1
        elif 2 * len(shapes) <= len(cells) and any(map(str.isalpha, cell)):
            unlike += 1
            is_over_digits |= all(b"9" in shape for shape in shapes)
    return like, unlike, is_over_digits


class Margins:
    """A table's header, and where its rows start and end, found from the first rows of its file.

    Attributes
    ----------
    names : list of str
    start : int
        The rows before the first of the table's own.
    is_headless : bool
        Whether the row taken for the header looks like those below it.
    """

    def __init__(
        self, rows: Sequence[Row], wanted: Sequence[str], options: ReadOptions, notes: list[str]
    ) -> None:
        self._footer = options.footer
        self._notes = notes
        at = -1 if options.columns else find_header(rows, wanted)
        self.names = [name.strip() for name in options.columns or rows[at]]
        if titles := sum(bool(_filled(row)) for row in rows[: max(at, 0)]):
            notes.append(f"skipped {titles} title rows above the header on row {at + 1}")
        self.start = at + 1
        own = [i for i in range(self.start, len(rows)) if not _is_empty(rows[i])]
        self.sample = [rows[i] for i in own]
        like, unlike, _ = _likeness(self.names, self.sample)
        self.is_headless = like > unlike
        if len(own) > _FEWEST_ROWS:
            if options.columns and named_columns(self.sample[0], self.names) > 1:
                raise ValueError("it has a header of its own, so its columns need no names")
            like, unlike, is_over_digits = _likeness(self.sample[0], self.sample[1:])
            if is_over_digits and unlike > 1 and not like:
                cells = quote(_filled(self.sample.pop(0)), 3)
                notes.append(f"skipped row {own.pop(0) + 1}, which describes the columns: {cells}")
        first = own[0] if own else len(rows)
        if any(_filled(row) and _is_empty(row) for row in rows[self.start : first]):
            notes.append("skipped a row of dashes under the header")
        self.start = first

    def _is_note(self, row: Row, shapes: set[bytes]) -> bool:
        """Say whether a row is words unlike the first column's, and at most one cell more."""
        may_have_two = len(row) != len(self.names) or row[0].strip().endswith(":")
        is_short = len(_filled(row)) <= 1 + may_have_two
        return is_short and any(map(str.isalpha, row[0])) and _shape(row[0]) not in shapes

    def footer_length(self, tail: Sequence[Row]) -> int:
        """Count the rows at the end that are not the table's.

        They are a cell or two of words unlike the first column's. They follow an empty row, or
        are phrases where that column has none, or that column has just a few patterns of digits.
        """
        fewest = min(len(self.names), 3)
        firsts = [row[0].strip() for row in self.sample if _n_filled(row) >= max(fewest, 2)]
        shapes = set(map(_shape, firsts))
        has_phrases = any(" " in cell for cell in firsts)
        is_regular = 4 * len(shapes) <= len(firsts) and all(b"9" in shape for shape in shapes)
        length = notes = 0
        for n, row in enumerate(reversed(tail), 1):
            cells = _filled(row)
            if _is_empty(row):
                length = n
            elif self._footer is not None:
                if (notes := notes + 1) > self._footer:
                    break
                length = n
            elif not firsts or not self._is_note(row, shapes):
                break
            elif length == n - 1:
                is_phrase = " " in cells[0] and not has_phrases
                length += is_phrase or (is_regular and len(cells) == 1)
        if lines := [" ".join(_filled(row)) for row in tail[len(tail) - length :] if _filled(row)]:
            self._notes.append(f"skipped a footer of {len(lines)} rows: {quote(lines, 3)}")
        return length
