"""Long and wide tables of curves.

A long table names the structure in a column. A wide one has a column for each structure, which
goes with the dose columns to its left. Names and units may take a row each.
"""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from foldwise.dose.formats.curves import Column, Declared, Entry, build_dvh, stated_form
from foldwise.dose.formats.headings import (
    DOSE,
    PATIENT,
    PATIENT_ID,
    PERSON,
    PLAN,
    STRUCTURE,
    VOLUME,
    Heading,
    add_units,
    find,
    read_headings,
)
from foldwise.dose.histogram import DVH
from foldwise.errors import InputError
from foldwise.tables.delimited import MAX_HEADER_ROW, SEPARATORS
from foldwise.tables.grid import Grid, Row, build_grid, n_filled
from foldwise.tables.numeric import Numbers, read_numbers
from foldwise.tables.spelling import fold, tidy


class Curve(NamedTuple):
    """The places of one curve's columns."""

    structure: str
    doses: list[int]
    volumes: list[int]


def read_table(source: str, text: str, declared: Declared) -> Iterator[Entry]:
    rows, top = _split(text)
    header, body = rows[top], rows[top + 1 :]
    headings = read_headings(header.cells)
    if body and add_units(headings, body[0].cells):
        body = body[1:]
    top_rows = [row.cells for row in rows[: top + 1]]
    form = stated_form(" ".join(chain.from_iterable(top_rows)))
    if any(heading.volume_cc is not None for heading in headings):
        form = form or "cumulative"  # These are SlicerRT's or Brainlab's headings.
    declared = replace(declared, form=form or declared.form)

    grid = build_grid(source, header, (row for row in body if row.cells not in top_rows))
    numbers = read_numbers(grid)
    keys = [_patient_columns(grid, headings), find(headings, PLAN), find(headings, STRUCTURE)]
    above = top_rows[-2] if top else []
    curves = _long_curves(headings) if keys[-1] else _wide_curves(headings, above, numbers)
    groups = defaultdict(list)
    for row, key in enumerate(zip(*(_labels(grid, columns) for columns in keys), strict=True)):
        groups[key].append(row)
    for (patient, plan, structure), members in groups.items():
        for curve in curves:
            build = partial(_build, grid, numbers, members, headings, curve, declared)
            yield Entry(patient, plan, structure or curve.structure, build)


def _split(text: str) -> tuple[list[Row], int]:
    """Return the rows that are not empty, and the place of the first with a dose heading."""
    for separator in SEPARATORS:
        if (top := _header_place(text, separator)) is not None:
            try:
                return list(_rows(text, separator)), top
            except csv.Error as error:
                raise InputError("A quotation mark does not close. Remove it.") from error
    raise InputError(
        "No DVH found. A file must be an Eclipse export, DICOM RT Dose, a DREES database, or a "
        "table with a 'Dose' column and commas, tabs, semicolons or bars between its cells."
    )


def _header_place(text: str, separator: str) -> int | None:
    with suppress(csv.Error):  # Under the wrong separator, a wide row is one oversized cell.
        for place, row in enumerate(islice(_rows(text, separator), MAX_HEADER_ROW)):
            if n_filled(row.cells) > 1 and find(read_headings(row.cells), DOSE):
                return place
    return None


def _rows(text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    return (Row(place, cells) for place, cells in enumerate(reader, 1) if n_filled(cells))


def _long_curves(headings: list[Heading]) -> list[Curve]:
    if not (volumes := find(headings, VOLUME)):
        raise InputError("The table has structure and dose columns, but no 'Volume' column.")
    return [Curve("", find(headings, DOSE), volumes)]


def _wide_curves(headings: list[Heading], above: list[str], numbers: Numbers) -> list[Curve]:
    doses, volumes = find(headings, DOSE), find(headings, VOLUME)
    # One name over one pair of columns cannot be told from a title, which may name the patient.
    titles = dict(enumerate(above)) if len(volumes) > 1 and n_filled(above) > 1 else {}
    is_remark = numbers.is_word.any(axis=0) & np.isnan(numbers.values).all(axis=0)
    remarks = set(np.flatnonzero(is_remark).tolist())
    # Neighbouring dose columns are one axis in several units. A lone axis serves both its sides.
    axes = [run.tolist() for run in np.split(doses, np.flatnonzero(np.diff(doses) > 1) + 1)]
    starts = {axis[0]: axis for axis in axes}
    axis = axes[0] if len(axes) == 1 else []
    curves: list[Curve] = []
    for at, heading in enumerate(headings):
        axis = starts.get(at, axis)
        if heading.label and at not in remarks and _is_volume(heading):
            if not axis:
                raise InputError(f"Column {at + 1} has no dose column to its left.")
            name = heading.structure or heading.label
            if VOLUME.fullmatch(name):
                name = tidy(titles.get(at, "")) or tidy(titles.get(axis[0], ""))
            if not name:
                raise InputError(
                    f"Column {at + 1} holds a volume, but of no named structure. Add a "
                    "'Structure' column, or put the structure's name in the column's heading."
                )
            if curves and (curves[-1].structure, curves[-1].doses) == (name, axis):
                curves[-1].volumes.append(at)  # The same curve in another unit.
            else:
                curves.append(Curve(name, axis, [at]))
    if not curves:
        raise InputError("The table has a dose column, but no volumes.")
    return curves


def _is_volume(heading: Heading) -> bool:
    return not any(
        pattern.fullmatch(heading.label) for pattern in (DOSE, PATIENT_ID, PATIENT, PLAN, PERSON)
    )


def _patient_columns(grid: Grid, headings: list[Heading]) -> list[int]:
    """Find the IDs. A column called just 'patient' could hold names, which have no digits."""
    if columns := find(headings, PATIENT_ID):
        return columns
    columns = find(headings, PATIENT)
    if any(label and not re.search(r"\d", label) for label in set(_labels(grid, columns))):
        raise InputError(
            f"The column '{grid.names[columns[0]]}' may hold patients' names, since a cell has no "
            "digit. If it holds IDs, call it 'patient ID'."
        )
    return columns


def _labels(grid: Grid, columns: list[int]) -> list[str]:
    """Return the first of these columns, if any, with one spelling for each of its values."""
    if not columns:
        return [""] * len(grid.cells)
    cells = grid.cells[:, columns[0]].tolist()
    first: dict[str, str] = {}
    spellings = {cell: first.setdefault(fold(cell), tidy(cell)) for cell in dict.fromkeys(cells)}
    labels = [spellings[cell] for cell in cells]
    if "" in labels:
        raise grid.refuse(labels.index(""), columns[0], "is empty. Fill it in on every row.")
    return labels


def _build(
    grid: Grid,
    numbers: Numbers,
    rows: list[int],
    headings: list[Heading],
    curve: Curve,
    declared: Declared,
) -> DVH | None:
    columns = curve.doses + curve.volumes
    cells = np.ix_(rows, columns)
    values, n_doses = numbers.values[cells], len(curve.doses)
    is_empty = np.isnan(values) & ~numbers.is_word[cells]
    # A curve may end before its neighbours do, and a spare column may be empty throughout.
    filled = np.flatnonzero(~is_empty[:, n_doses:].all(axis=1))
    if not filled.size:
        return None
    is_used = np.logical_not(is_empty.all(axis=0))
    is_used[0] |= not is_used[:n_doses].any()
    n_rows = filled[-1] + 1
    problems = {
        "is not a number. Correct the cell.": ~np.isfinite(values),
        "could have decimals or thousands. Save the table with decimal points and without "
        "thousands separators.": numbers.is_ambiguous[cells],
    }
    for why, is_bad in problems.items():
        for row, column in np.argwhere(is_bad[:n_rows] & is_used)[:1]:
            raise grid.refuse(rows[row], columns[column], why)

    found = {
        column: Column(headings[column].unit, values[:n_rows, at])
        for at, column in enumerate(columns)
        if is_used[at]
    }
    doses, volumes = (
        [found[c] for c in part if c in found] for part in (curve.doses, curve.volumes)
    )
    return build_dvh(doses, volumes, declared, headings[curve.volumes[0]].volume_cc)
