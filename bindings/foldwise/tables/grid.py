"""A table's cells under their header."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldwise.errors import InputError
from foldwise.tables.cells import Cells, Index
from foldwise.tables.names import fold_all
from foldwise.tables.sheet import Sheet, sheet_of_rows
from foldwise.tables.wording import count

MAX_HEADER_ROW = 100


class Row(NamedTuple):
    number: int  # As an editor or a spreadsheet shows it.
    cells: list[str]


@dataclass(frozen=True)
class Grid:
    """Cells, with the names and row numbers that say where each one is in its file."""

    source: str
    names: list[str]
    cells: Cells
    row_numbers: NDArray[np.int64]
    ids: NDArray[np.object_] | None = None  # They locate the rows of a turned or joined table.
    declared: Mapping[str, list[str]] = field(default_factory=dict)
    notes: Sequence[str] = ()
    n_unmatched: int = 0  # Samples that a join left out.

    def take(self, rows: Index = slice(None), columns: NDArray[np.intp] | None = None) -> "Grid":
        names = self.names if columns is None else np.array(self.names, object)[columns].tolist()
        return replace(
            self,
            names=names,
            cells=self.cells.take(rows, slice(None) if columns is None else columns),
            row_numbers=self.row_numbers[rows],
            ids=None if self.ids is None else self.ids[rows],
        )

    def noting(self, *notes: str) -> "Grid":
        return replace(self, notes=[*self.notes, *notes])

    def place(self, row: int | np.integer) -> str:
        return f"row {self.row_numbers[row]}" if self.ids is None else f"sample '{self.ids[row]}'"

    def refuse(self, row: int | np.integer, column: int | np.integer, why: str) -> InputError:
        """Word an error about one cell."""
        return InputError(
            f"{self.source}, column '{self.names[column]}', {self.place(row)}: "
            f"'{self.cells[row, column]}' {why}"
        )


def n_filled(cells: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def fullest_rows(sheet: Sheet) -> Iterator[int]:
    """Yield the top rows that could be a header."""
    most = n_data_rows = 0
    for row, codes in enumerate(sheet.cells.codes[:MAX_HEADER_ROW]):
        filled = int(np.count_nonzero(codes))
        # A row no fuller than one above is data, where a label may match a name, if it holds
        # numbers or follows rows that do.
        has_numbers = codes.min() < 0
        is_heading = filled > most or not (has_numbers or n_data_rows > 1)
        if is_heading and filled > min(1, codes.size - 1):
            yield row
        n_data_rows = 0 if filled > most else n_data_rows + (has_numbers and filled == most > 1)
        most = max(most, filled)


def holds(cells: Sequence[str], wanted: Sequence[str]) -> bool:
    """Whether any wanted name is there, in any case."""
    return not set(fold_all(wanted).split("\0")[1:-1]).isdisjoint(fold_all(cells).split("\0"))


def find_header(sheet: Sheet, wanted: Sequence[str]) -> int | None:
    """Return the first row that holds a wanted name, preferring its exact spelling."""
    header, exact = None, set(wanted)
    for row in fullest_rows(sheet):
        cells = sheet.cells[row].tolist()
        if not exact.isdisjoint(cells):
            return row
        if header is None and holds(cells, wanted):
            header = row
    return header


def first_full_row(sheet: Sheet) -> int:
    """Return the header where no name identifies it: the first row that is no mere title."""
    filled = np.count_nonzero(sheet.cells.codes[:MAX_HEADER_ROW], axis=1)
    return int(np.argmax(filled > filled.max() / 2))


def under_header(sheet: Sheet, header: int) -> Grid:
    """Collect the rows under a header, passing over empty rows and repeats of the header."""
    cells, width = sheet.cells, sheet.widths[header]
    if (broken := np.flatnonzero(sheet.is_broken[header + 1 :])).size:
        raise InputError(
            f"{sheet.source}, row {sheet.row_numbers[header + 1 + broken[0]]}: a quotation mark "
            "does not close at the end of its cell. Remove it or, if the file was cut off, copy "
            "the file again."
        )
    is_data = np.asarray(cells.codes.any(axis=1))
    is_data[: header + 1] = False
    named = np.flatnonzero(cells.codes[header])
    is_data[_repeats(cells, header, np.flatnonzero(is_data))] = False
    is_ragged = (sheet.widths <= named[-1]) | cells.codes[:, width:].any(axis=1)
    if (is_ragged := is_ragged & is_data).any():
        raise _ragged(sheet, int(is_ragged.argmax()), header)
    if not (rows := np.flatnonzero(is_data)).size:
        raise InputError(
            f"{sheet.source} has no rows under its header, row {sheet.row_numbers[header]}."
        )
    names, body = cells[header, :width].tolist(), cells.take(rows, slice(width))
    return Grid(
        sheet.source, names, body, sheet.row_numbers[rows], None, sheet.declared, sheet.notes
    )


def build_grid(source: str, header: Row, rows: Iterable[Row]) -> Grid:
    """Do the same for rows that are already split."""
    numbers, cells = zip(header, *rows, strict=True)
    return under_header(replace(sheet_of_rows(source, cells), row_numbers=np.array(numbers)), 0)


def _repeats(cells: Cells, header: int, rows: NDArray[np.intp]) -> list[int]:
    # One column rules out nearly every row, without spelling its numbers.
    last = np.flatnonzero(cells.codes[header])[-1]
    is_alike = cells.words[cells.codes[rows, last].clip(0)] == cells[header, last]
    is_alike |= cells.numbers[rows, last] == cells.numbers[header, last]
    return [row for row in rows[is_alike].tolist() if (cells[row] == cells[header]).all()]


def _ragged(sheet: Sheet, row: int, header: int) -> InputError:
    way_out = (
        "If the file was cut off, copy it again; otherwise complete or remove the row."
        if sheet.widths[row] < sheet.widths[header]
        else "Name every column, row names too, and quote cells that hold the separator."
    )
    return InputError(
        f"{sheet.source}, row {sheet.row_numbers[row]} (starting '{sheet.cells[row, 0][:40]}') has "
        f"{count(sheet.widths[row], 'cell')}, but the header, row {sheet.row_numbers[header]}, has "
        f"{sheet.widths[header]}. {way_out}"
    )
