"""A table's cells as text, under the header that holds the outcome's name."""

import difflib
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldwise.errors import InputError
from foldwise.tables.spelling import fold, number, tidy
from foldwise.tables.wording import count, listing


class Row(NamedTuple):
    number: int  # As an editor or a spreadsheet shows it.
    cells: list[str]


@dataclass(frozen=True)
class Grid:
    """Text cells, with the names and row numbers that say where each one is in its file."""

    source: str
    names: list[str]
    cells: NDArray  # (n_rows, n_columns) of StringDType, a quarter the size of Python strings.
    row_numbers: NDArray[np.int64]

    def take(self, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> "Grid":
        return replace(
            self,
            names=[self.names[column] for column in columns.tolist()],
            cells=self.cells[np.ix_(rows, columns)],
            row_numbers=self.row_numbers[rows],
        )

    def refuse(self, row: int | np.integer, column: int | np.integer, why: str) -> InputError:
        """Word an error about one cell."""
        return InputError(
            f"{self.source}, column '{self.names[column]}', row {self.row_numbers[row]}: "
            f"'{tidy(self.cells[row, column])}' {why}"
        )


def find_columns(names: Sequence[str], wanted: str) -> list[int]:
    """Return the columns with this name, or else those that differ only in case and padding."""
    if wanted in names:
        return [column for column, name in enumerate(names) if name == wanted]
    folded = fold(wanted)
    return [column for column, name in enumerate(names) if fold(name) == folded]


def unknown_column(source: str, names: Sequence[str], wanted: str) -> InputError:
    """Word the error for a column that is not there, with the names that come closest."""
    spellings = {fold(name): tidy(name) for name in names if name.strip()}
    folded = fold(wanted)
    near = difflib.get_close_matches(folded, spellings) + [s for s in spellings if folded in s]
    hint = (
        f"Did you mean {listing([spellings[name] for name in dict.fromkeys(near)])}?"
        if near
        else f"Its columns are {listing(list(spellings.values()))}."
    )
    return InputError(f"{source} has no column '{wanted}'. {hint}")


def n_filled(cells: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def find_header(rows: Iterable[Row], outcome: str) -> Row | None:
    """Return the first row that holds the outcome's name, preferring its exact spelling."""
    header, most_filled = None, 0
    for row in rows:
        filled = n_filled(row.cells)
        # Numbers in a row no fuller than one above are data, where a label may match the name.
        if filled > 1 and (filled > most_filled or not _has_numbers(row)):
            if outcome in row.cells:
                return row
            if header is None and find_columns(row.cells, outcome):
                header = row
        most_filled = max(most_filled, filled)
    return header


def _has_numbers(row: Row) -> bool:
    return any(math.isfinite(number(cell)) for cell in row.cells)


def build_grid(source: str, header: Row, rows: Iterable[Row]) -> Grid:
    """Collect the rows under a header, passing over empty rows and repeats of the header."""
    names = [tidy(cell) for cell in header.cells]
    n_named = max(column for column, name in enumerate(names) if name) + 1
    row_numbers = []

    def fitted() -> Iterator[list[str]]:
        for row in rows:
            cells = row.cells
            if not any(map(str.strip, cells)) or cells == header.cells:
                continue
            if len(cells) != len(names):
                if len(cells) < n_named or n_filled(cells[len(names) :]):
                    raise _ragged(source, row, header)
                cells = (cells + [""] * len(names))[: len(names)]
            row_numbers.append(row.number)
            yield cells

    cells = np.fromiter(chain.from_iterable(fitted()), dtype=np.dtypes.StringDType())
    if not row_numbers:
        raise InputError(f"{source} has no rows under its header, row {header.number}.")
    return Grid(source, names, cells.reshape(-1, len(names)), np.array(row_numbers))


def number_repeats(names: Sequence[str]) -> tuple[list[str], list[str]]:
    """Tell equal names apart as 'dose', 'dose (2)'; also return the names that were repeated."""
    taken = set(names)
    if len(taken) == len(names):
        return list(names), []
    copies: Counter[str] = Counter()
    distinct = []
    for name in names:
        copies[name] += 1
        while copies[name] > 1 and f"{name} ({copies[name]})" in taken:
            copies[name] += 1
        distinct.append(name if copies[name] == 1 else f"{name} ({copies[name]})")
    return distinct, [name for name, n in copies.items() if n > 1]


def _ragged(source: str, row: Row, header: Row) -> InputError:
    way_out = (
        "If the file was cut off, copy it again; otherwise complete or remove the row."
        if len(row.cells) < len(header.cells)
        else "Name every column, row names too, and quote cells that hold the separator."
    )
    return InputError(
        f"{source}, row {row.number} (starting '{tidy(row.cells[0])[:40]}') has "
        f"{count(len(row.cells), 'cell')}, but the header, row {header.number}, has "
        f"{len(header.cells)}. {way_out}"
    )
