"""From a file to the arrays that a search needs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foldwise.errors import InputError
from foldwise.tables.delimited import read_delimited
from foldwise.tables.features import read_features
from foldwise.tables.grid import Grid, find_columns, unknown_column
from foldwise.tables.levels import read_levels
from foldwise.tables.outcome import read_outcome
from foldwise.tables.spelling import fold, tidy
from foldwise.tables.wording import count, listing

SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average|median|sd|std|min|max|count):?")
OTHER_FORMATS = {".arff", ".libsvm", ".mat", ".ods", ".parquet", ".xls", ".xlsm", ".xlsx", ".zip"}


@dataclass(frozen=True)
class Table:
    """A table's features and outcome, for the rows that have an outcome.

    Attributes
    ----------
    values : ndarray of shape (n_rows, n_encoded)
        C-contiguous, NaN where missing. A text column becomes a 0/1 indicator for each
        level, or a single one if it has two levels.
    names : list of str
        One for each column of `values`; an indicator is named like ``stage=4a``.
    n_features : int
        The number of feature columns before text became indicators.
    outcome : str
        The outcome column's name, as the file spells it.
    labels : ndarray of shape (n_rows,)
        Indices into `classes`.
    classes : list of str
        Of two classes, the second is the event.
    notes : list of str
        Sentences for the user on what was left out or interpreted.
    groups : ndarray of shape (n_rows,), or None
        Each row's group, numbered from 0.
    """

    values: NDArray[np.float64]
    names: list[str]
    n_features: int
    outcome: str
    labels: NDArray[np.int64]
    classes: list[str]
    notes: list[str]
    groups: NDArray[np.int64] | None = None


def read_table(
    path: str | PathLike[str],
    outcome: str,
    *,
    event: str | None = None,
    drop: Sequence[str] = (),
    group: str | None = None,
) -> Table:
    """Read a table that has a row for each sample.

    Parameters
    ----------
    path : str or path
        A CSV, TSV or similar file, which may be gzipped.
    outcome : str
        The column to predict. The first row that holds this name is the header.
    event : str, optional
        The event's label, or a threshold such as ``">=2"``. Two classes need it unless they
        are 0/1 or true/false. More classes stay apart without it.
    drop : sequence of str
        Columns to leave out.
    group : str, optional
        The column that says which rows belong together, such as one patient's. It is no feature.

    Raises
    ------
    InputError
        If the table cannot be used, or could be read in more than one way.
    """
    if not outcome.strip():
        raise InputError("The outcome's name is empty. Give --outcome the name of a column.")
    grid, notes = _without_summary(_read_grid(Path(path), outcome))
    column = _one_column(grid, outcome)
    name, columns = grid.names[column], _feature_columns(grid, column, drop)
    classes = read_outcome(grid, column, event)
    has_outcome = classes.codes >= 0
    if (unlabelled := grid.row_numbers[~has_outcome]).size:
        notes.append(
            f"Left out {count(unlabelled.size, 'row')} with no outcome, "
            f"starting at row {unlabelled[0]}."
        )
    groups, rows = None, np.flatnonzero(has_outcome)
    if group is not None:
        if (group_column := _one_column(grid, group)) == column:
            raise InputError(f"'{group}' is the outcome, so it cannot be given to --group.")
        groups = _read_groups(grid.take(rows, np.array([group_column])))
        columns = columns[columns != group_column]
    grid = grid.take(rows, columns)
    features = read_features(grid)
    return Table(
        values=features.values,
        names=features.names,
        n_features=features.n_columns,
        outcome=name,
        labels=classes.codes[has_outcome],
        classes=classes.names,
        notes=notes + classes.notes + features.notes,
        groups=groups,
    )


def _read_grid(path: Path, outcome: str) -> Grid:
    if (suffix := path.suffix.lower()) in OTHER_FORMATS:
        raise InputError(f"{path}: foldwise does not read {suffix} files. Save the table as CSV.")
    return read_delimited(path, outcome)


def _without_summary(grid: Grid) -> tuple[Grid, list[str]]:
    """Cut off closing rows such as 'Total', which would pass for a sample of its own class."""
    first = grid.cells[:, 0]
    n = len(first)
    while n > 1 and SUMMARY.fullmatch(fold(first[n - 1])) and first[n - 1] not in first[: n - 1]:
        n -= 1
    if n == len(first):
        return grid, []
    note = f"Left out the summary from row {grid.row_numbers[n]}: {listing(first[n:].tolist())}."
    return replace(grid, cells=grid.cells[:n], row_numbers=grid.row_numbers[:n]), [note]


def _read_groups(grid: Grid) -> NDArray[np.int64]:
    codes = read_levels(grid.cells[:, 0], grid.names[0]).codes
    if codes.min() < 0:
        row = grid.row_numbers[codes.argmin()]
        raise InputError(f"{grid.source}: row {row} has no '{grid.names[0]}'. Give it a group.")
    return codes


def _one_column(grid: Grid, name: str) -> int:
    if not (columns := find_columns(grid.names, tidy(name))):
        raise unknown_column(grid.source, grid.names, name)
    column, *others = columns
    if others:
        raise InputError(
            f"{grid.source}: columns {column + 1} and {others[0] + 1} are both called "
            f"'{name}'. Rename the one that you do not mean."
        )
    return column


def _feature_columns(grid: Grid, outcome: int, drop: Sequence[str]) -> NDArray[np.intp]:
    is_feature = np.arange(len(grid.names)) != outcome
    for name in [drop] if isinstance(drop, str) else drop:
        if not (columns := find_columns(grid.names, tidy(name))):
            raise unknown_column(grid.source, grid.names, name)
        if columns == [outcome]:
            raise InputError(f"'{name}' is the outcome, so it cannot be given to --drop.")
        is_feature[columns] = False
    return np.flatnonzero(is_feature)
