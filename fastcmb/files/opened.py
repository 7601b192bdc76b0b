"""What the reader of each format offers."""

import abc
from collections.abc import Iterator, Sequence

import pyarrow as pa


class OpenFile(abc.ABC):
    """A file whose columns are known.

    If it has no types, it has a ``separator``, which is blank for a sheet. Its cells are then
    text, and its batches hold every column, so that an empty row can be told from one with gaps.
    """

    names: list[str]
    schema: pa.Schema
    separator: str | None = None
    is_headless = False
    rows: int | None = None

    @abc.abstractmethod
    def batches(self, positions: Sequence[int]) -> Iterator[pa.RecordBatch]:
        """Read the columns at these positions."""

    def parts(self, positions: Sequence[int]) -> list[Iterator[pa.RecordBatch]]:
        """Split the reading into runs of batches that different threads can take."""
        return [self.batches(positions)]
