"""CSV, TSV and their relatives."""

from collections.abc import Iterator

from foldwise.tables.grid import MAX_HEADER_ROW
from foldwise.tables.sheet import Sheet, split

__all__ = ["MAX_HEADER_ROW", "SEPARATORS", "read_delimited"]

SEPARATORS = ",\t;|"
SAMPLE_BYTES = 1 << 16


def read_delimited(source: str, data: bytes) -> Iterator[Sheet]:
    """Split the text at each separator that it may use, the commonest first."""
    counts = {mark: data.count(mark.encode(), 0, SAMPLE_BYTES) for mark in SEPARATORS}
    separators = sorted(filter(counts.get, counts), key=lambda mark: -counts[mark])
    # Spaces also occur in titles and names, so they separate only where nothing else can.
    for separator in separators or " ":
        yield split(source, data, separator)
