"""WEKA's ARFF. SciPy's reader refuses strings, sparse rows and letters outside ASCII."""

import re
from dataclasses import replace

import numpy as np

from foldwise.errors import InputError
from foldwise.tables.cells import CELL_BYTES
from foldwise.tables.room import require_room
from foldwise.tables.sheet import Sheet, sheet_of_rows
from foldwise.tables.spelling import fold, tidy
from foldwise.tables.wording import listing

TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|%.*|[{}]|[^\s,{}%]+""")
ESCAPE = re.compile(r"\\(.)")


def read_arff(source: str, text: str) -> Sheet:
    lines = (
        (number, tokens)
        for number, line in enumerate(text.splitlines(), start=1)
        if (tokens := [_unquote(token) for token in TOKEN.findall(line) if token[0] != "%"])
    )
    names: list[str] = []
    declared: dict[str, list[str]] = {}
    for _, (keyword, *rest) in lines:
        if keyword.lower() == "@data":
            break
        if keyword.lower() == "@attribute" and len(rest) > 1:
            names.append(tidy(rest[0]))
            if rest[1] == "{":
                declared[names[-1]] = [tidy(level) for level in rest[2:-1]]
    rows = dict(lines)
    if not (names and rows):
        raise InputError(f"{source} needs @attribute lines, then @data and a row for each sample.")

    require_room(source, len(rows) * len(names) * CELL_BYTES)
    zeros = [next(iter(declared.get(name, [])), "0") for name in names]
    for number, row in rows.items():
        rows[number] = _fill(f"{source}, row {number}", row, zeros)
    for column, name in enumerate(names):
        if name in declared:
            _require_declared(source, name, declared[name], {n: r[column] for n, r in rows.items()})
    sheet = sheet_of_rows(source, [names, *rows.values()])
    return replace(sheet, row_numbers=np.array([0, *rows]), declared=declared)


def _unquote(token: str) -> str:
    return ESCAPE.sub(r"\1", token[1:-1]) if token[0] in "'\"" and token[-1] == token[0] else token


def _fill(place: str, tokens: list[str], zeros: list[str]) -> list[str]:
    """Return a value for each attribute. A sparse row leaves out zeros and first levels."""
    if "{" in tokens[1:]:
        raise InputError(f"{place} has a weight in braces, which foldwise cannot use. Remove it.")
    if tokens[0] == "{" and tokens[-1] == "}" and len(tokens) % 2 == 0:
        given = dict(zip(tokens[1:-1:2], tokens[2:-1:2], strict=True))
        row = [given.pop(str(column), zero) for column, zero in enumerate(zeros)]
        if not given:
            return row
    elif tokens[0] != "{" and len(tokens) == len(zeros):
        return tokens
    raise InputError(
        f"{place} does not fit the {len(zeros)} attributes. Write ? for a missing value and quote "
        "text that holds spaces or, if the file was cut off, copy it again."
    )


def _require_declared(source: str, name: str, levels: list[str], cells: dict[int, str]) -> None:
    allowed = {"?", *map(fold, levels)}
    if strays := {cell for cell in set(cells.values()) if fold(cell) not in allowed}:
        number = next(number for number, cell in cells.items() if cell in strays)
        raise InputError(
            f"{source}, column '{name}', row {number}: '{cells[number]}' is not among its declared "
            f"levels, {listing(levels)}. Correct the cell, or declare the level."
        )
