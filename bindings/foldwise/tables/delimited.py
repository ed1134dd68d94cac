"""CSV, TSV and their relatives.

The csv module splits the cells. pandas pays for every column, which dominates on wide
tables, and pads a cut-off row with missing values without saying so.
"""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from foldwise.errors import InputError
from foldwise.tables.grid import Grid, Row, build_grid, find_header, n_filled, unknown_column
from foldwise.tables.text import read_text

SEPARATORS = ",\t;|"
MAX_HEADER_ROW = 100


def read_delimited(path: Path, outcome: str) -> Grid:
    """Split a text file with the separator that sets the outcome's name apart."""
    data = read_text(path).encode()  # StringIO would take four bytes a character.
    if not data or data.isspace():
        raise InputError(f"{path} is empty. It needs a header and a row for each sample.")
    # Spaces also occur in titles and names, so they separate only where nothing else can.
    separators = [mark for mark in SEPARATORS if mark.encode() in data] or [" "]
    for separator in separators:
        if header := find_header(_top_rows(data, separator), outcome):
            return build_grid(str(path), header, _rows_below(path, data, separator, header))
    raise _no_header(path, data, separators, outcome)


def _no_header(path: Path, data: bytes, separators: list[str], outcome: str) -> InputError:
    if re.search(f'(?i)[\r\n]"?{re.escape(outcome)}"?[{SEPARATORS}]'.encode(), data):
        return InputError(
            f"{path} has '{outcome}' at the start of a row, not in the header. If samples run "
            "across the columns, transpose the table so that each has a row."
        )
    rows = (row.cells for mark in separators for row in _top_rows(data, mark))
    names = max(rows, key=n_filled, default=[])
    if n_filled(names) < 2:
        return InputError(
            f"{path} has no header with two or more columns. It needs the outcome and at least "
            "one feature, separated by commas, tabs, semicolons or bars."
        )
    return unknown_column(str(path), names, outcome)


def _rows(data: bytes, separator: str, *, strict: bool, skip: int = 0) -> Iterator[Row]:
    lines = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")
    for _ in islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), skip):
        pass
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    for number, cells in enumerate(reader, start=skip + 1):
        yield Row(number, cells)


def _top_rows(data: bytes, separator: str) -> Iterator[Row]:
    with suppress(csv.Error):  # Under the wrong separator, a wide row is one oversized cell.
        yield from islice(_rows(data, separator, strict=False), MAX_HEADER_ROW)


def _rows_below(path: Path, data: bytes, separator: str, header: Row) -> Iterator[Row]:
    row = header
    try:
        # Strictly, or a stray quotation mark would swallow the rows after it.
        for row in _rows(data, separator, strict=True, skip=header.number):
            yield row
    except csv.Error as error:
        raise InputError(
            f"{path}, row {row.number + 1}: a quotation mark does not close at the end of its "
            "cell. Remove it or, if the file was cut off, copy the file again."
        ) from error
