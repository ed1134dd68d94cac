"""A file's cells before any row is known to be the header."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldwise.tables.cells import CELL_BYTES, EMPTY, Cells
from foldwise.tables.room import require_room
from foldwise.tables.spelling import tidy

RECENT_WORDS = 1021  # Enough for the levels of text columns, which are then decoded once.


@dataclass(frozen=True)
class Sheet:
    """Rows padded to one width. The arrays have an entry for each."""

    source: str
    cells: Cells
    row_numbers: NDArray[np.int64]  # As an editor or a spreadsheet shows them.
    widths: NDArray[np.int64]  # Before padding.
    is_broken: NDArray[np.bool_]  # By a stray quotation mark.
    declared: Mapping[str, list[str]] = field(default_factory=dict)  # Levels, by column name.
    notes: Sequence[str] = ()
    is_upright: bool = False  # Known to have a row for each sample.


def split(source: str, data: bytes, separator: str) -> Sheet:
    """Split UTF-8 text, with the quoting rules of CSV."""
    from foldwise.tables.scanner import count_ends, scan

    text = np.frombuffer(data, np.uint8)
    n = count_ends(text, ord(separator))
    require_room(source, len(data) + n * CELL_BYTES)
    # Sized for the worst case: pages that are never written cost nothing.
    numbers, codes = np.empty(n), np.empty(n, np.int32)
    spelled, recent = np.zeros(len(data) + 3, np.uint8), np.zeros((RECENT_WORDS, 2), np.int64)
    widths, is_broken = np.zeros(n + 1, np.int64), np.zeros(n + 1, np.bool_)
    n_rows, n_bytes = scan(text, ord(separator), numbers, codes, spelled, recent, widths, is_broken)

    joined = tidy(str(spelled[: n_bytes - 1].data, "utf-8"))
    words = np.array(joined.replace(" \0", "\0").replace("\0 ", "\0").split("\0"), dtype=object)
    widths, is_broken = widths[:n_rows].copy(), is_broken[:n_rows].copy()
    numbers, codes = numbers[: widths.sum()], codes[: widths.sum()]
    if (blank := np.flatnonzero(words == "")).size > 1:
        codes[np.isin(codes, blank)] = EMPTY
    shape = n_rows, int(widths.max(initial=1))
    require_room(source, shape[0] * shape[1] * CELL_BYTES)
    cells = Cells(_pad(numbers, widths, shape, np.nan), _pad(codes, widths, shape, EMPTY), words)
    return Sheet(source, cells, np.arange(1, n_rows + 1), widths, is_broken)


def sheet_of_rows(source: str, rows: Iterable[Iterable[Any]]) -> Sheet:
    """Take rows of Python values. They pass through CSV, so that one reader decides on numbers."""
    text = io.StringIO()
    csv.writer(text).writerows(map(_written, row) for row in rows)
    return split(source, text.getvalue().replace("\0", "").encode(errors="replace"), ",")


def sheet_of_arrays(source: str, names: Sequence[str], arrays: Sequence[NDArray]) -> Sheet:
    """Put arrays of shape (n_rows, any) side by side, under a header that is row 0."""
    body = Cells.beside([_as_cells(source, array) for array in arrays])
    cells = Cells.beside([Cells.of_words([tidy(name) for name in names]), body.turned()]).turned()
    n = len(cells)
    return Sheet(source, cells, np.arange(n), np.full(n, len(names)), np.zeros(n, np.bool_))


def _as_cells(source: str, array: NDArray) -> Cells:
    is_exact = array.dtype.kind in "iu" and np.abs(array).max(initial=0) < 2**53
    if is_exact or array.dtype.kind == "f":
        return Cells.of_numbers(array)
    return sheet_of_rows(source, array.tolist()).cells


def _written(value: Any) -> Any:
    # With an exponent, 1.234 cannot be taken for a thousand beside a typed '0,5'.
    return f"{value:.16e}" if isinstance(value, float) else value


def _pad(flat: NDArray, widths: NDArray[np.int64], shape: tuple[int, int], fill: float) -> NDArray:
    if flat.size == shape[0] * shape[1]:
        return flat.reshape(shape)
    padded = np.full(shape, fill, flat.dtype)
    padded[np.arange(shape[1]) < widths[:, None]] = flat
    return padded
