"""What a file cannot say about itself."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. Each is needed only where an error asks for it.

    Attributes
    ----------
    format : str, optional
        The ending that the file's name would have, such as ``"parquet"`` or ``"csv.gz"``.
    encoding : str, default="utf-8"
    separator : str, optional
    decimal : {".", ","}, optional
    date_format : str, optional
        ``"dmy"``, ``"mdy"``, or a ``strptime`` pattern.
    sheet : str, optional
    columns : list of str, optional
        The names of the columns, for a file without a header.
    footer : int, optional
        How many rows to skip at the end, not counting empty ones. By default, notes are found.
    """

    format: str | None = None
    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    sheet: str | None = None
    columns: Sequence[str] | None = None
    footer: int | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"the decimal mark must be '.' or ',', not {self.decimal!r}")
        if self.separator is not None and len(self.separator.encode()) != 1:
            raise ValueError(f"the separator must be one ASCII character, not {self.separator!r}")
