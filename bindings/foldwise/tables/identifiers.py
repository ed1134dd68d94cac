"""Columns that keep the books. In a table sorted by class, a row number predicts perfectly."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from foldwise.tables.grid import Grid
from foldwise.tables.numeric import Numbers

MIN_COUNTER_ROWS = 5
MAX_GROUPS = 20  # Up to this, a column such as 'centre_id' names groups and not patients.
NEARLY_ALL = 0.9
UNNAMED = re.compile(r"(Unnamed: \d+|__index_level_\d+__)?")
BOOKKEEPING = ("diagnostics_", "general_info_")  # From PyRadiomics 2 and later, and from 1.
STARTS = {name[:5] for name in ("", "Unnamed", "__index", *BOOKKEEPING)}  # A quick first test.
ID_NAME = re.compile(
    r"""(?i: (.*[\W_])? (id|uid|uuid|mrn|identifier) | id[\W_].* | index | name | no\.? | nr\.? | \#
           | (patient|pat|pt|subject|participant|case|sample|study|record|row)
             [\W_]* (id|no\.?|nr\.?|num|number|code|name)? )
        | .*[a-z]I[Dd]  # 'ScanID', but neither 'Thyroid' nor the gene 'BID'.""",
    re.VERBOSE,
)


def find_identifiers(grid: Grid, numbers: Numbers) -> Iterator[tuple[int, str]]:
    """Yield columns that tell rows apart without describing them, each with the reason."""
    values = numbers.values
    for column in [i for i, name in enumerate(grid.names) if name[:5] in STARTS]:
        if UNNAMED.fullmatch(grid.names[column]):
            yield column, "no name in the header"
        elif grid.names[column].startswith(BOOKKEEPING):
            yield column, "PyRadiomics bookkeeping"
    # A few rows rule out the measurements of a wide table before any name is parsed.
    top = values[:MIN_COUNTER_ROWS]
    whole = np.flatnonzero(~(top > np.floor(top)).any(axis=0))
    for column in whole.tolist():
        if ID_NAME.fullmatch(grid.names[column]) and not (values[:, column] % 1 > 0).any():
            n_distinct = len(set(grid.cells[:, column].tolist()))
            if n_distinct == len(values):
                yield column, "identifier"
            elif n_distinct > min(MAX_GROUPS, NEARLY_ALL * len(values)):
                yield column, "identifier, with repeats; use --group to keep such rows together"
    for column in _counters(values, whole, grid.row_numbers):
        yield column, "row counter"
    for column in np.flatnonzero(numbers.is_word.any(axis=0)).tolist():
        is_word = numbers.is_word[:, column]
        n_filled = (is_word | ~np.isnan(values[:, column])).sum()
        if len(set(grid.cells[:, column][is_word].tolist())) > NEARLY_ALL * n_filled:
            yield column, "text that differs in nearly every row"


def _counters(
    values: NDArray[np.float64], columns: NDArray[np.intp], row_numbers: NDArray[np.int64]
) -> list[int]:
    """Find columns that rise by one a row, or that did before the table was sorted."""
    if len(values) < MIN_COUNTER_ROWS:
        return []
    # Rows left out for want of an outcome leave gaps, no wider than those between row numbers.
    widest = np.diff(row_numbers)[:, None]
    spans = np.ptp(values[:, columns], axis=0)
    columns = columns[(spans >= len(values) - 1) & (spans <= widest.sum())]
    columns = columns[(values[:, columns] % 1 == 0).all(axis=0)]
    steps = np.diff(values[:, columns], axis=0)
    in_order = ((steps >= 1) & (steps <= widest)).all(axis=0)
    ordered = np.sort(values[:, columns], axis=0)
    shuffled = np.isin(ordered[0], (0, 1)) & (np.diff(ordered, axis=0) == 1).all(axis=0)
    return columns[in_order | shuffled].tolist()
