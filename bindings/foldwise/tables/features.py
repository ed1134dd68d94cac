"""Feature columns as one matrix: numbers as they are, text as indicators."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foldwise.errors import InputError
from foldwise.tables.grid import Grid, number_repeats
from foldwise.tables.identifiers import find_identifiers
from foldwise.tables.levels import Levels, read_levels
from foldwise.tables.numeric import Numbers, read_numbers
from foldwise.tables.spelling import RELATION, tidy
from foldwise.tables.wording import listing

MAX_MIXED_LEVELS = 20
MAX_LEVELS = 50  # Bounds the memory that one column's indicators can take.
EMPTY = "no values"
BOUND = re.compile(RELATION)
READINGS = {  # A cell belongs to the first whose characters it holds.
    "<>≤≥": "Bounds are read as numbers",
    "%": "Percent signs are ignored",
    ",.": "Numbers have a regional format",
}


@dataclass(frozen=True)
class Features:
    values: NDArray[np.float64]
    names: list[str]
    n_columns: int  # Before text became indicators.
    notes: list[str]


def read_features(grid: Grid) -> Features:
    """Encode every column that can describe a row, and say what became of the others."""
    numbers = read_numbers(grid)
    is_missing = np.isnan(numbers.values) & ~numbers.is_word
    left_out = dict.fromkeys(np.flatnonzero(is_missing.all(axis=0)).tolist(), EMPTY)
    with np.errstate(invalid="ignore"):  # Infinities are refused below, if their column stays.
        for column, reason in find_identifiers(grid, numbers):
            left_out.setdefault(column, reason)

    notes: list[str] = []
    categories: dict[int, Levels] = {}
    for column in _text_columns(grid, numbers):
        if column not in left_out:
            levels = read_levels(grid.cells[:, column], grid.names[column])
            mixing = _check_mixing(grid, numbers, column, levels)
            if len(levels.names) > MAX_LEVELS:
                left_out[column] = f"text with more than {MAX_LEVELS} levels"
            else:
                categories[column] = levels
                notes += mixing + levels.notes

    is_kept = np.ones(len(grid.names), dtype=bool)
    is_kept[list(left_out)] = False
    is_numeric = is_kept.copy()
    is_numeric[list(categories)] = False
    _require_readable(grid, numbers, is_numeric)
    notes = [*_left_out_notes(grid, left_out), *notes]
    if not is_kept.any():
        raise InputError(" ".join([f"{grid.source} has no feature columns left.", *notes]))
    notes += _reading_notes(grid, numbers, is_numeric)

    values, names = _encode(grid, numbers.values, is_kept, categories)
    names, repeated = number_repeats(names)
    if repeated:
        notes.append(f"Columns that share a name are numbered from (2): {listing(repeated)}.")
    return Features(values, names, int(is_kept.sum()), notes)


def _text_columns(grid: Grid, numbers: Numbers) -> Iterator[int]:
    """Yield columns with words, or with nothing but bounds: '<50' and '>=50' are two levels."""
    for column in np.flatnonzero(numbers.is_word.any(axis=0) | ~numbers.is_plain.any(axis=0)):
        if numbers.is_word[:, column].any() or _first_exact(grid, numbers, column) is None:
            yield int(column)


def _first_exact(grid: Grid, numbers: Numbers, column: int | np.integer) -> int | None:
    """Return the first row whose cell is a finite number and not a bound."""
    rows = np.flatnonzero(np.isfinite(numbers.values[:, column]))
    return next((int(row) for row in rows if not BOUND.search(grid.cells[row, column])), None)


def _check_mixing(grid: Grid, numbers: Numbers, column: int, levels: Levels) -> list[str]:
    """Allow stages such as '4a' among numbers, with a note; refuse a word among measurements."""
    if (exact := _first_exact(grid, numbers, column)) is None:
        return []
    name, word = grid.names[column], numbers.is_word[:, column].argmax()
    if len(levels.names) > MAX_MIXED_LEVELS:
        why = (
            f"is not a number, though row {grid.row_numbers[exact]} has one, and "
            f"{len(levels.names)} values are too many for categories. Correct or empty the cell, "
            f"or use --drop '{name}'."
        )
        raise grid.refuse(word, column, why)
    return [
        f"'{name}' mixes numbers with text ('{tidy(grid.cells[word, column])}' in row "
        f"{grid.row_numbers[word]}), so it is read as {len(levels.names)} categories."
    ]


def _require_readable(grid: Grid, numbers: Numbers, is_numeric: NDArray[np.bool_]) -> None:
    problems = {
        "is infinite. Correct or empty the cell, or leave the column out with --drop.": (
            np.isinf(numbers.values)
        ),
        "could have decimals or thousands, and the other numbers do not show which. Save the "
        "table with decimal points and without thousands separators.": numbers.is_ambiguous,
    }
    for why, is_bad in problems.items():
        if (is_bad := is_bad & is_numeric).any():
            row, column = np.unravel_index(is_bad.argmax(), is_bad.shape)
            raise grid.refuse(row, column, why)


def _left_out_notes(grid: Grid, left_out: dict[int, str]) -> list[str]:
    names = defaultdict(list)
    for column, reason in sorted(left_out.items()):
        if grid.names[column] or reason != EMPTY:
            names[reason].append(grid.names[column] or tidy(grid.cells[0, column]) + ", ...")
    return [f"Left out {listing(columns)}: {reason}." for reason, columns in names.items()]


def _reading_notes(grid: Grid, numbers: Numbers, is_numeric: NDArray[np.bool_]) -> Iterator[str]:
    """Name the columns whose numbers were not written plainly."""
    rows, columns = np.nonzero(~numbers.is_plain & ~np.isnan(numbers.values) & is_numeric)
    cells = grid.cells[rows, columns]
    for signs, reading in READINGS.items():
        found = np.flatnonzero(sum(np.strings.find(cells, sign) >= 0 for sign in signs))
        if found.size:
            names = [grid.names[column] for column in np.unique(columns[found])]
            value = numbers.values[rows[found[0]], columns[found[0]]]
            yield f"{reading} in {listing(names)}: '{tidy(cells[found[0]])}' is {value:.15g}."
            cells[found] = ""


def _encode(
    grid: Grid,
    values: NDArray[np.float64],
    is_kept: NDArray[np.bool_],
    categories: dict[int, Levels],
) -> tuple[NDArray[np.float64], list[str]]:
    """Put each text column's indicators in its place; of two levels, only the second has one."""
    shown = {c: v.names[1:] if len(v.names) == 2 else v.names for c, v in categories.items()}
    widths = is_kept.astype(np.intp)
    widths[list(shown)] = [len(levels) for levels in shown.values()]
    encoded = np.repeat(values, widths, axis=1)
    names = np.repeat(np.array(grid.names, dtype=object), widths)
    stops = np.cumsum(widths)
    for column, levels in categories.items():
        place = slice(stops[column] - widths[column], stops[column])
        codes, wanted = levels.codes[:, None], np.arange(len(levels.names))[-widths[column] :]
        encoded[:, place] = np.where(codes < 0, np.nan, codes == wanted)
        names[place] = [f"{grid.names[column]}={level}" for level in shown[column]]
    return encoded, names.tolist()
