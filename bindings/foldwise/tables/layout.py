"""From files to one grid with a row for each sample: find headers, turn, and join."""

import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from foldwise.errors import InputError
from foldwise.tables.cells import Cells
from foldwise.tables.formats import read_sheets
from foldwise.tables.grid import (
    MAX_HEADER_ROW,
    Grid,
    find_header,
    first_full_row,
    holds,
    n_filled,
    under_header,
)
from foldwise.tables.join import id_key, join
from foldwise.tables.names import absent_features, find_columns, match_columns, unknown_column
from foldwise.tables.request import Request
from foldwise.tables.sheet import Sheet
from foldwise.tables.spelling import fold
from foldwise.tables.wording import count, listing

Paths = str | PathLike[str] | Sequence[str | PathLike[str]]

TOTAL = re.compile(r"((grand )?totals?|sum):?")  # Where rows are features, 'mean' may be one.
SUMMARY = re.compile(rf"{TOTAL.pattern}|(mean|average|median|sd|std|min|max|count):?")
TURN = "If its samples run across the columns, add --transpose."
SAMPLED_ROWS = 1000


def read_grid(paths: Paths, request: Request, drop: Sequence[str]) -> tuple[Grid, set[str]]:
    """Return the joined tables, and the patterns that have dropped a turned table's columns."""
    files = [Path(path) for path in ([paths] if isinstance(paths, str | PathLike) else paths)]
    if not files:
        raise InputError("No table was given. Name at least one file.")
    if len(files) > 1 and request.id is None:
        raise InputError(
            "Tables are joined by a column that they share, never by the order of their rows. "
            "Name it with --id."
        )
    sheets = [_find_sheet(file, request, is_joined=len(files) > 1) for file in files]
    grids, spent = [], set()
    for sheet in sheets:
        others = [other for other in sheets if other is not sheet]
        if request.transpose and not _is_upright(sheet, others, request):
            grid = _without_summary(under_header(sheet, first_full_row(sheet)), TOTAL)
            dropped = {pattern: match_columns(grid.names[1:], pattern) for pattern in drop}
            spent |= {pattern for pattern, columns in dropped.items() if columns}
            spent |= {pattern for pattern in drop if match_columns(grid.names[:1], pattern)}
            grid = _turn(grid, request, [c + 1 for columns in dropped.values() for c in columns])
        else:
            grid = under_header(sheet, find_header(sheet, request.names) or 0)
        grids.append(_without_summary(grid, SUMMARY))
    return (join(grids, request) if len(grids) > 1 else grids[0]), spent


def _find_sheet(path: Path, request: Request, *, is_joined: bool) -> Sheet:
    """Return the first sheet that holds the outcome, or else the first with another known name."""
    found, fullest, names = None, None, [""]
    with closing(read_sheets(path, request)) as sheets:
        for sheet in sheets:
            # One column is a table only for a model of one feature; else the separator is wrong.
            n_needed = 1 if len(request.features) == 1 else 2
            if np.count_nonzero(sheet.cells.codes[:MAX_HEADER_ROW].any(axis=0)) < n_needed:
                continue
            if _mentions(sheet, request.features or [request.outcome], request.transpose):
                return sheet
            if found is None and is_joined and _mentions(sheet, request.names, request.transpose):
                found = sheet
            top = sheet.cells[first_full_row(sheet)].tolist()
            if n_filled(top) > n_filled(names):
                fullest, names = sheet, top
    if found is not None:
        return found
    if fullest is None or n_filled(names) < 2:
        raise InputError(
            f"{path} has no header with two or more columns. It needs the outcome and at least "
            "one feature, separated by commas, tabs, semicolons or bars."
        )
    if request.transpose and is_joined:
        return fullest
    wanted = (is_joined and request.id) or next(iter(request.features), request.outcome)
    if not is_joined and holds(fullest.cells[:, 0].tolist(), [wanted]):
        raise InputError(f"{path} has '{wanted}' at the start of a row, not in the header. {TURN}")
    if request.features and not is_joined:
        raise absent_features(str(path), request.features)
    if request.transpose:
        raise InputError(
            f"{path} has no row '{wanted}'. If the outcome is in another table, give both, and "
            "name that table's column of samples with --id."
        )
    is_tall = len(fullest.cells) > 10 * len(names) and (fullest.cells.codes[:, 0] > 0).mean() > 0.9
    raise unknown_column(fullest.source, names, wanted, TURN if is_joined or is_tall else "")


def _mentions(sheet: Sheet, names: Sequence[str], transpose: bool) -> bool:
    if sheet.is_upright or find_header(sheet, names) is not None:
        return True
    columns = _text_columns(sheet.cells.take(slice(first_full_row(sheet) + 1, None)))
    return transpose and any(holds(sheet.cells[:, column].tolist(), names) for column in columns)


def _text_columns(cells: Cells) -> list[int]:
    """Return the first column, and those that have no numbers where others do."""
    is_text = cells.codes[:SAMPLED_ROWS].min(axis=0, initial=0) == 0
    columns = np.flatnonzero(is_text[1:]) + 1 if not is_text.all() else np.arange(0)
    return [0, *columns[cells.codes[:, columns].min(axis=0, initial=0) == 0].tolist()]


def _is_upright(sheet: Sheet, others: list[Sheet], request: Request) -> bool:
    """A table stays as it is if its identifiers head the columns of another."""
    header = find_header(sheet, [request.id]) if request.id else None
    if sheet.is_upright or header is None or request.id is None:
        return sheet.is_upright
    column = find_columns(sheet.cells[header].tolist(), request.id)[0]
    ids = set(map(id_key, sheet.cells[header + 1 :, column])) - {""}
    tops = (other.cells[first_full_row(other)] for other in others)
    return any(not ids.isdisjoint(map(id_key, top)) for top in tops)


def _turn(grid: Grid, request: Request, dropped: list[int]) -> Grid:
    """Make a row of each column of numbers, and a header of the column that names the features."""
    if find_columns(grid.names[1:], request.outcome):
        raise InputError(
            f"{grid.source} has '{request.outcome}' in its header, so it has a row for each "
            "sample already. Leave out --transpose, or check --id."
        )
    text = [column for column in _text_columns(grid.cells) if column not in dropped]
    namings = {column: grid.cells[:, column].tolist() for column in text}
    wanted = request.features or [request.outcome]
    if len(text) > 1:
        text.sort(key=lambda c: (not holds(namings[c], wanted), -len(set(namings[c]))))
    naming, *others = text
    samples = np.setdiff1d(np.arange(len(grid.names)), text + dropped)
    if not samples.size:
        raise InputError(f"{grid.source} has no columns of samples left to turn into rows.")

    ids = np.array(grid.names, dtype=object)[samples]
    names, cells = namings[naming], grid.cells.take(columns=samples).turned()
    # The old header is a feature's row too, if the table starts straight with the outcome.
    is_outcome = bool(find_columns([grid.names[naming]], request.outcome))
    if is_outcome or (request.id and not find_columns(names, request.id)):
        names = [grid.names[naming] if is_outcome else str(request.id), *names]
        cells = Cells.beside([Cells.of_words(ids.tolist()), cells])
    notes = [f"Turned {grid.source}: {count(len(ids), 'sample')}."]
    if left_out := list(dict.fromkeys(grid.names[c] for c in others if grid.names[c])):
        notes.append(
            f"Features are named by '{grid.names[naming]}'. Left out {listing(left_out)}: "
            "columns without numbers."
        )
    return replace(grid, names=names, cells=cells, row_numbers=samples + 1, ids=ids).noting(*notes)


def _without_summary(grid: Grid, summary: re.Pattern[str]) -> Grid:
    """Cut off closing rows such as 'Total', which would pass for a sample of its own class."""
    cells, n = grid.cells, len(grid.cells)
    while n > 1 and summary.fullmatch(fold(last := cells[n - 1, 0])):
        if last in cells[: n - 1, 0]:
            break
        n -= 1
    if n == len(cells):
        return grid
    note = f"Left out the summary from {grid.place(n)}: {listing(cells[n:, 0].tolist())}."
    return grid.take(slice(n)).noting(note)
