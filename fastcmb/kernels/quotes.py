"""Follow the quotes of CSV text, to find where its rows end and which quote was left open."""

import numpy as np

from fastcmb.kernels.jit import inline, inner, kernel

_QUOTE, _LF, _CR, _SPACE = b'"\n\r '


@inline
def _is_break(byte: int) -> bool:
    return (byte == _LF) | (byte == _CR)


@inner
def _is_stray(text: np.ndarray, start: int, closed: int, separator: int, width: int) -> bool:
    """Judge a quoted cell of several lines, given where its row starts and where it closes."""
    while closed < len(text) and text[closed] == _SPACE:
        closed += 1
    if closed < len(text) and not _is_break(text[closed]) and text[closed] != separator:
        return True
    rows = separators = 0
    for at in range(start, len(text) + 1):
        if at == len(text) or _is_break(text[at]):
            if separators != width - 1 and not _is_break(text[at - 1]):
                return False
            rows += separators > 0
            separators = 0
            if at >= closed:
                break
        else:
            separators += text[at] == separator
    return rows >= (2 if width > 3 else 3)  # in a narrow file, an address might do that


@kernel
def follow_quotes(text: np.ndarray, limit: int, separator: int, width: int) -> tuple[int, int, int]:
    """Return where the last row to end by ``limit`` does, a stray quote, and one still open there.

    Those two are -1 if there is none. A quote is stray if its cell runs on to another line, and
    either closes in the middle of a cell or spans lines that are each a row of ``width`` cells.
    """
    end = at = 0
    while at < limit:
        byte = text[at]
        at += 1
        if _is_break(byte):
            end = at
        elif byte == _QUOTE and (at - 1 == end or text[at - 2] == separator):
            opened = at - 1
            has_break = False
            while True:
                if at >= limit:
                    return end, -1, opened
                byte = text[at]
                at += 1
                if byte == _QUOTE:
                    if at == len(text) or text[at] != _QUOTE:
                        break
                    at += 1
                has_break |= _is_break(byte)
            if has_break and _is_stray(text, end, at, separator, width):
                return end, opened, -1
    return end, -1, -1
