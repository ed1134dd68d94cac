"""Feature columns as one matrix: numbers as they are, text as indicators."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from foldwise.errors import InputError
from foldwise.tables.cells import CELL_BYTES
from foldwise.tables.grid import Grid
from foldwise.tables.identifiers import find_identifiers
from foldwise.tables.levels import Levels, match_levels, read_levels
from foldwise.tables.names import number_repeats
from foldwise.tables.numeric import Numbers, read_numbers
from foldwise.tables.room import require_room
from foldwise.tables.schema import indicated
from foldwise.tables.spelling import RELATION
from foldwise.tables.wording import count, listing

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
    names: list[str]  # Before text became indicators.
    levels: dict[str, list[str]]
    notes: list[str]


def read_features(grid: Grid, spared: Collection[int] = ()) -> Features:
    """Encode every column that can describe a row, and say what became of the others."""
    names, repeated = number_repeats(grid.names)
    grid = replace(grid, names=names)
    numbers = read_numbers(grid)
    is_empty = np.isnan(np.fmax.reduce(numbers.values)) & ~numbers.is_word.any(axis=0)
    left_out = dict.fromkeys(np.flatnonzero(is_empty).tolist(), EMPTY)
    with np.errstate(invalid="ignore"):  # Infinities are refused below, if their column stays.
        for column, reason in find_identifiers(grid, numbers):
            if column not in spared:
                left_out.setdefault(column, reason)

    notes: list[str] = []
    categories: dict[int, Levels] = {}
    for column in sorted(set(_text_columns(grid, numbers)) - set(left_out)):
        declared = grid.declared.get(names[column], ())
        levels = read_levels(grid.cells[:, column], names[column], declared)
        mixing = [] if declared else _check_mixing(grid, numbers, column, levels)
        if not levels.names:
            left_out[column] = EMPTY
        elif len(levels.names) > MAX_LEVELS and column not in spared:
            left_out[column] = f"text with more than {MAX_LEVELS} levels"
        else:
            categories[column] = levels
            notes += mixing + levels.notes

    is_kept = np.ones(len(names), dtype=bool)
    is_kept[list(left_out)] = False
    notes = [*_left_out_notes(grid, left_out), *notes]
    if not is_kept.any():
        raise InputError(" ".join([f"{grid.source} has no feature columns left.", *notes]))
    values = _encode(grid, numbers, is_kept, categories, notes)
    if repeated:
        notes.append(f"Columns that share a name are numbered from (2): {listing(repeated)}.")
    kept = list(compress(names, is_kept.tolist())) if left_out else names
    return Features(values, kept, {names[c]: v.names for c, v in categories.items()}, notes)


def read_features_like(grid: Grid, known: Mapping[str, list[str]]) -> Features:
    """Encode every column, those in `known` with an earlier table's levels, the rest as numbers."""
    numbers, notes = read_numbers(grid), []
    categories = {}
    for column, name in enumerate(grid.names):
        if name in known:
            cells = grid.cells[:, column]
            codes = match_levels(read_levels(cells, name, known[name]), known[name])
            categories[column] = Levels(known[name], codes, [])
            if unseen := cells[codes == len(known[name])].tolist():
                notes.append(
                    f"'{name}' has levels that the model never saw in {count(len(unseen), 'row')}"
                    f", where its indicators are all 0: {listing(sorted(set(unseen)))}."
                )
    values = _encode(grid, numbers, np.ones(len(grid.names), dtype=bool), categories, notes)
    return Features(values, grid.names, dict(known), notes)


def _text_columns(grid: Grid, numbers: Numbers) -> Iterator[int]:
    """Yield columns with words, or with nothing but bounds: '<50' and '>=50' are two levels."""
    if grid.declared:
        yield from (column for column, name in enumerate(grid.names) if name in grid.declared)
    for column in np.flatnonzero(numbers.is_word.any(axis=0) | (grid.cells.codes.min(axis=0) >= 0)):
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
            f"is not a number, though {grid.place(exact)} has one, and "
            f"{len(levels.names)} values are too many for categories. Correct or empty the cell, "
            f"or use --drop '{name}'."
        )
        raise grid.refuse(word, column, why)
    return [
        f"'{name}' mixes numbers with text ('{grid.cells[word, column]}' in "
        f"{grid.place(word)}), so it is read as {len(levels.names)} categories."
    ]


def _require_readable(grid: Grid, numbers: Numbers, is_numeric: NDArray[np.bool_]) -> None:
    problems = {
        "is not a number. Correct or empty the cell.": numbers.is_word,
        "is infinite. Correct or empty the cell, or leave the column out with --drop.": (
            np.isinf(numbers.values)
        ),
        "could have decimals or thousands, and the other numbers do not show which. Save the "
        "table with decimal points and without thousands separators.": numbers.is_ambiguous,
    }
    for why, is_bad in problems.items():
        if is_bad.any() and (is_bad := is_bad & is_numeric).any():
            row, column = np.unravel_index(is_bad.argmax(), is_bad.shape)
            raise grid.refuse(row, column, why)


def _left_out_notes(grid: Grid, left_out: dict[int, str]) -> list[str]:
    names = defaultdict(list)
    for column, reason in sorted(left_out.items()):
        if grid.names[column] or reason != EMPTY:
            names[reason].append(grid.names[column] or grid.cells[0, column] + ", ...")
    return [f"Left out {listing(columns)}: {reason}." for reason, columns in names.items()]


def _reading_notes(grid: Grid, numbers: Numbers, is_numeric: NDArray[np.bool_]) -> Iterator[str]:
    """Name the columns whose numbers were not written plainly."""
    columns = np.flatnonzero(is_numeric & ~numbers.is_plain.all(axis=0))
    codes = grid.cells.codes[:, columns]
    is_pending = ~numbers.is_plain[:, columns] & ~np.isnan(numbers.values)[:, columns]
    used = np.unique(codes[is_pending & (codes > 0)]).tolist()
    for signs, reading in READINGS.items():
        signed = [code for code in used if not set(signs).isdisjoint(grid.cells.words[code])]
        is_found = is_pending & (np.isin(codes, signed) | ((codes < 0) & ("," in signs)))
        if is_found.any():
            names = [grid.names[column] for column in columns[is_found.any(axis=0)]]
            row, first = np.unravel_index(is_found.argmax(), is_found.shape)
            cell, value = grid.cells[row, columns[first]], numbers.values[row, columns[first]]
            yield f"{reading} in {listing(names)}: '{cell}' is {value:.15g}."
            is_pending &= ~is_found


def _encode(
    grid: Grid,
    numbers: Numbers,
    is_kept: NDArray[np.bool_],
    categories: dict[int, Levels],
    notes: list[str],
) -> NDArray[np.float64]:
    """Check the numeric columns, adding to `notes`, and put indicators in the others' places."""
    is_numeric = is_kept.copy()
    is_numeric[list(categories)] = False
    _require_readable(grid, numbers, is_numeric)
    notes += _reading_notes(grid, numbers, is_numeric)
    if is_numeric.all():
        return numbers.values

    widths = is_kept.astype(np.intp)
    widths[list(categories)] = [len(indicated(levels.names)) for levels in categories.values()]
    require_room(grid.source, int(widths.sum()) * len(grid.cells) * CELL_BYTES)
    encoded = np.repeat(numbers.values, widths, axis=1)
    stops = np.cumsum(widths)
    for column, levels in categories.items():
        place = slice(stops[column] - widths[column], stops[column])
        codes, wanted = levels.codes[:, None], np.arange(len(levels.names))[-widths[column] :]
        encoded[:, place] = np.where(codes < 0, np.nan, codes == wanted)
    return encoded
