"""What the reader of each format offers."""

import abc
from collections.abc import Iterator, Sequence

import pyarrow as pa


class OpenFile(abc.ABC):
    """A file whose columns are known.

    If it is ``untyped`` its cells are text, and its batches hold every column, so that an empty
    row can be told from one with gaps.
    """

    names: list[str]
    untyped = False
    separator: str | None = None
    rows: int | None = None

    @abc.abstractmethod
    def batches(self, positions: Sequence[int]) -> Iterator[pa.RecordBatch]:
        """Read the columns at these positions."""

    def parts(self, positions: Sequence[int]) -> list[Iterator[pa.RecordBatch]]:
        """Split the reading into runs of batches that different threads can take."""
        return [self.batches(positions)]

    def close(self) -> None:  # noqa: B027 - most readers do nothing ahead
        """Stop any reading ahead."""
