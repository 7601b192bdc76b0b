"""Match the columns that a job needs to a file's header."""

from collections.abc import Sequence

from fastcmb.columns.frames import locate


def _folded(name: str) -> str:
    return " ".join(name.split()).casefold()


def match(header: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """Find each wanted column: by its exact name, else ignoring spaces and letter case."""
    exact = set(header)
    taken = set(wanted)
    loose = {_folded(name): name for name in wanted if name not in exact}
    names = [name if name in taken else loose.get(_folded(name), name) for name in header]
    return locate(names, wanted)


def named_columns(row: Sequence[str], wanted: Sequence[str]) -> int:
    """Count the wanted columns that a row names."""
    return len(set(map(_folded, wanted)) & set(map(_folded, row)))
