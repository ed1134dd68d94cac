"""From files to the arrays that a search needs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from foldwise.errors import InputError
from foldwise.tables.audit import Finding, audit
from foldwise.tables.features import read_features, read_features_like
from foldwise.tables.grid import Grid
from foldwise.tables.join import id_key
from foldwise.tables.layout import Paths, read_grid
from foldwise.tables.levels import read_levels
from foldwise.tables.names import (
    find_columns,
    locate_columns,
    match_columns,
    one_column,
    unknown_column,
)
from foldwise.tables.outcome import read_outcome, read_outcome_like
from foldwise.tables.request import Request
from foldwise.tables.schema import Schema, Source
from foldwise.tables.spelling import tidy
from foldwise.tables.wording import count


@dataclass(frozen=True)
class Table:
    """A table's features and outcome.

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
        Indices into `classes`. From `read_like`, -1 where a row has no outcome.
    classes : list of str
        Of two classes, the second is the event.
    notes : list of str
        Sentences for the user on what was left out or interpreted, then the warnings.
    schema : Schema
        What `read_like` takes to encode new rows alike.
    groups : ndarray of shape (n_rows,), or None
        Each row's group, numbered from 0.
    ids : list of str, or None
        Each row's text in the `id` column, or its heading in a transposed table.
    excluded_rows : int
        Samples left out because they have no outcome, or are not in every table.
    warnings : list of Finding
        The audit's findings, each with its kind, its sentence and its columns or rows.
    """

    values: NDArray[np.float64]
    names: list[str]
    n_features: int
    outcome: str
    labels: NDArray[np.int64]
    classes: list[str]
    notes: list[str]
    schema: Schema
    groups: NDArray[np.int64] | None = None
    ids: list[str] | None = None
    excluded_rows: int = 0
    warnings: list[Finding] = field(default_factory=list)

    @property
    def sources(self) -> list[Source]:
        """For each column of `values`, its place in `schema.features` and its level or None."""
        return self.schema.sources


def read_table(
    paths: Paths,
    outcome: str,
    *,
    event: str | None = None,
    drop: Sequence[str] = (),
    keep: Sequence[str] = (),
    group: str | None = None,
    id: str | None = None,
    transpose: bool = False,
) -> Table:
    """Read a table, or join several, keeping the rows that have an outcome.

    Parameters
    ----------
    paths : path or sequence of paths
        Delimited text, Excel, ARFF, LIBSVM, MATLAB or Parquet files, which may be gzipped.
    outcome : str
        The column to predict. The first row that holds this name is the header.
    event : str, optional
        The event's label, or a threshold such as ``">=2"``. Two classes need it unless they
        are 0/1 or true/false. More classes stay apart without it.
    drop : sequence of str
        Columns to leave out, as names or patterns such as ``"*_time"``.
    keep : sequence of str
        The only columns to use, likewise, even if they look like identifiers.
        ``["*", "index"]`` keeps ``index`` beside the usual features.
    group : str, optional
        The column that says which rows belong together, such as one patient's. It is no feature.
    id : str, optional
        The column that names the samples, and by which tables are joined. It is no feature.
    transpose : bool
        Samples run across the columns, in one table at least.

    Raises
    ------
    InputError
        If the table cannot be used, or could be read in more than one way.
    """
    if not outcome.strip():
        raise InputError("The outcome's name is empty. Give --outcome the name of a column.")
    drop, keep = _patterns(drop), _patterns(keep)
    request = Request(tidy(outcome), id and tidy(id), transpose, is_grouped=group is not None)
    grid, spent = read_grid(paths, request, drop)
    column = one_column(grid.source, grid.names, outcome)
    name = grid.names[column]
    classes, rule = read_outcome(grid, column, event)
    rows = np.flatnonzero(classes.codes >= 0)
    if n_unlabelled := len(classes.codes) - len(rows):
        first = grid.place(classes.codes.argmin())
        note = f"Left out {count(n_unlabelled, 'row')} with no outcome, starting at {first}."
        grid = grid.take(rows).noting(note)

    roles = {
        option: one_column(grid.source, grid.names, wanted)
        for option, wanted in (("--group", group), ("--id", id))
        if wanted is not None
    }
    for option, chosen in roles.items():
        if chosen == column:
            raise InputError(f"'{name}' is the outcome, so it cannot be given to {option}.")
    groups = None if group is None else _read_groups(grid, roles["--group"])
    ids = _read_ids(grid, id)
    if ids and id and group is None and len(set(map(id_key, ids))) < len(ids):
        grid = grid.noting(f"Some rows share their '{id}'. To keep them together, use --group.")

    is_feature, is_spared = _choose_features(grid, column, drop, keep, spent)
    is_feature[list(roles.values())] = False
    grid = grid.take(columns=np.flatnonzero(is_feature))
    features = read_features(grid, set(np.flatnonzero(is_spared[is_feature]).tolist()))
    schema = Schema(name, classes.names, rule, features.names, features.levels)
    names, labels = schema.names, classes.codes[rows]
    warnings = list(audit(features.values, labels, schema, names, grid.place))
    return Table(
        values=features.values,
        names=names,
        n_features=len(schema.features),
        outcome=name,
        labels=labels,
        classes=schema.classes,
        notes=[*grid.notes, *classes.notes, *features.notes, *(w.text for w in warnings)],
        schema=schema,
        groups=groups,
        ids=ids,
        excluded_rows=n_unlabelled + grid.n_unmatched,
        warnings=warnings,
    )


def read_like(
    paths: Paths,
    schema: Schema,
    *,
    drop: Sequence[str] = (),
    group: str | None = None,
    id: str | None = None,
    transpose: bool = False,
) -> Table:
    """Read new rows into the columns of an earlier table, which are matched by name.

    Every row is kept. Its label is -1 if its outcome, or the whole column, is missing.

    Parameters
    ----------
    paths, group, id, transpose
        As for `read_table`.
    schema : Schema
        The earlier table's, perhaps narrowed to the columns that a model uses.
    drop : sequence of str
        Columns of a transposed table that are not samples. Extra features need no dropping.

    Raises
    ------
    InputError
        If features are missing, or a cell does not fit its column.
    """
    request = Request(schema.outcome, id and tidy(id), transpose, bool(group), schema.features)
    grid, _ = read_grid(paths, request, _patterns(drop))
    columns = np.array(locate_columns(grid.source, grid.names, schema.features), np.intp)
    chosen = replace(grid.take(columns=columns), names=schema.features)
    features = read_features_like(chosen, schema.levels)
    labels = np.full(len(grid.cells), -1)
    if find_columns(grid.names, schema.outcome):
        column = one_column(grid.source, grid.names, schema.outcome)
        labels = read_outcome_like(grid, column, schema.classes, schema.rule)
    values = features.values
    return Table(
        values=values if schema.columns is None else values.take(schema.columns, axis=1),
        names=schema.names,
        n_features=len(schema.features),
        outcome=schema.outcome,
        labels=labels,
        classes=schema.classes,
        notes=[*grid.notes, *features.notes],
        schema=schema,
        groups=_read_groups(grid, one_column(grid.source, grid.names, group)) if group else None,
        ids=_read_ids(grid, id),
        excluded_rows=grid.n_unmatched,
    )


def _patterns(patterns: Sequence[str]) -> Sequence[str]:
    return [patterns] if isinstance(patterns, str) else patterns


def _read_ids(grid: Grid, name: str | None) -> list[str] | None:
    ids = grid.ids if name is None else grid.cells[:, one_column(grid.source, grid.names, name)]
    return None if ids is None else ids.tolist()


def _read_groups(grid: Grid, column: int) -> NDArray[np.int64]:
    name = grid.names[column]
    codes = read_levels(grid.cells[:, column], name).codes
    if codes.min() < 0:
        place = grid.place(codes.argmin())
        raise InputError(f"{grid.source}: {place} has no '{name}'. Give it a group.")
    return codes


def _choose_features(
    grid: Grid, outcome: int, drop: Sequence[str], keep: Sequence[str], spent: set[str]
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Mark the columns to use, and those that the rule on identifiers must spare."""

    def matching(pattern: str) -> list[int]:
        if not (columns := match_columns(grid.names, pattern)) and pattern not in spent:
            raise unknown_column(grid.source, grid.names, pattern)
        return columns

    is_spared = np.zeros(len(grid.names), dtype=bool)
    for pattern in keep:
        is_spared[matching(pattern)] |= pattern != "*"
    is_feature = is_spared | (not keep or "*" in keep)
    for pattern in drop:
        if (columns := matching(pattern)) == [outcome]:
            raise InputError(f"'{pattern}' is the outcome, so it cannot be given to --drop.")
        is_feature[columns] = False
    is_feature[outcome] = False
    return is_feature, is_spared
