"""Several tables as one, matched by an identifier and never by the order of their rows."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from foldwise.errors import InputError
from foldwise.tables.cells import Cells
from foldwise.tables.grid import Grid
from foldwise.tables.names import one_column
from foldwise.tables.request import Request
from foldwise.tables.spelling import MISSING, fold
from foldwise.tables.wording import count, listing

WHOLE = re.compile(r"0*(\d+)(\.0+)?")


def id_key(cell: str) -> str:
    """Return what '007' shares with a spreadsheet's '7.0'; a missing identifier gives ''."""
    whole = WHOLE.fullmatch(key := fold(cell))
    return whole[1] if whole else "" if key in MISSING else key


def join(grids: Sequence[Grid], request: Request) -> Grid:
    """Keep the samples that every table has, in the order of the first."""
    name = str(request.id)
    columns = [one_column(grid.source, grid.names, name) for grid in grids]
    ids = [grid.cells[:, column] for grid, column in zip(grids, columns, strict=True)]
    indexes = [_rows_by_id(column.tolist()) for column in ids]
    shared = [key for key in indexes[0] if key and all(key in index for index in indexes)]
    if not shared:
        found = "; ".join(
            f"{grid.source} has {listing(column[:3].tolist())}"
            for grid, column in zip(grids, ids, strict=True)
        )
        raise InputError(
            f"No '{name}' is in every table: {found}. Spell them alike or, if one table's samples "
            "run across its columns, add --transpose."
        )

    matches: list[tuple[int, ...]] = []
    for key in shared:
        rows = [index[key] for index in indexes]
        repeating = [table for table, found in enumerate(rows) if len(found) > 1]
        if len(repeating) > request.is_grouped:
            table = repeating[-1]
            first, second = grids[table].row_numbers[rows[table][:2]]
            way_out = (
                "Another table repeats it too, so the rows cannot be paired. Make it unique."
                if len(repeating) > 1
                else f"Remove one or, if a patient has several rows, add --group '{name}'."
            )
            lines = "rows" if grids[table].ids is None else "columns"
            raise InputError(
                f"{grids[table].source}: {lines} {first} and {second} both have the '{name}' "
                f"'{ids[table][rows[table][0]]}'. {way_out}"
            )
        matches += product(*rows)
    matched = np.array(sorted(matches)).T

    parts = []
    notes: list[str] = []
    for table, (grid, taken) in enumerate(zip(grids, matched, strict=True)):
        notes += grid.notes
        if unmatched := np.delete(ids[table], taken).tolist():
            notes.append(
                f"Left out {count(len(unmatched), 'sample')} of {grid.source} that another table "
                f"lacks: {listing(list(dict.fromkeys(unmatched)))}."
            )
        others = np.delete(np.arange(len(grid.names)), columns[table])
        parts.append(grid.take(taken, others if table else None))
    return replace(
        parts[0],
        source=" with ".join(grid.source for grid in grids),
        names=[name for part in parts for name in part.names],
        cells=Cells.beside([part.cells for part in parts]),
        ids=ids[0][matched[0]],
        declared={name: levels for grid in grids for name, levels in grid.declared.items()},
        notes=notes,
        n_unmatched=len(set().union(*indexes)) - len(shared),
    )


def _rows_by_id(ids: list[str]) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, cell in enumerate(ids):
        rows[id_key(cell)].append(row)
    return rows
