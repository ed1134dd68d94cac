"""Long and wide tables of curves.

A long table names the structure in a column. A wide one has a column for each structure, which
goes with the dose columns to its left. Names and units may take a row each.
"""

import csv
import io
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice, pairwise

import numpy as np

from foldwise.dose.formats.curves import PATIENT_ID, Column, Declared, Entry, build_dvh, stated_form
from foldwise.dose.histogram import DVH
from foldwise.errors import InputError
from foldwise.tables.delimited import MAX_HEADER_ROW, SEPARATORS
from foldwise.tables.grid import Grid, Row, build_grid, n_filled
from foldwise.tables.numeric import Numbers, read_numbers
from foldwise.tables.spelling import fold, number, tidy

UNIT = r"(?:c?gy|%|cc|cm[3³]|mm[3³]|ml)"
FULL_UNIT = rf"(?P<unit>{UNIT}(?: ?/ ?{UNIT})?)"
HEADING = re.compile(
    rf"(?P<label>.*?)(?:[ _]?[(\[]|[ _]){FULL_UNIT}(?: of (?P<cc>[\d.,]+) ?cc)?[)\]]?", re.I
)
UNIT_CELL = re.compile(rf"[(\[]?{FULL_UNIT}[)\]]?(?: (?P<cc>[\d.,]+))?", re.I)
PREFIX = r"(?:(?:rel|relative|abs|absolute|cumulative|differential)[ ._]*)?"
SUFFIX = r"(?:[ ._]*(?:rel|abs))?"
DOSE = re.compile(rf"{PREFIX}dose{SUFFIX}", re.I)
VOLUME = re.compile(rf"{PREFIX}(?:vol|volume|dvolume ?/ ?ddose){SUFFIX}", re.I)
PAIRED_DOSE = re.compile(r"(.+?)(?:_DvhArray)?[ _]dose", re.I)
PAIRED_VOLUME = re.compile(r"(.+?)(?:_DvhArray)?[ _](?:value|volume)", re.I)
PATIENT = re.compile(r"patient|pat|subject|case", re.I)
STRUCTURE = re.compile(r"(?:structure|roi|organ)(?:[ ._]*name)?", re.I)
PLAN = re.compile(r"plan(?:[ ._]*(?:id|name))?", re.I)
PERSON = re.compile(r"(?:(?:patient|pat|first|last)[ ._]*)?name|surname", re.I)


@dataclass
class Heading:
    label: str
    unit: str | None = None
    volume_cc: float | None = None
    structure: str = ""


@dataclass
class Curve:
    """The places of one curve's columns."""

    doses: list[int]
    volumes: list[int] = field(default_factory=list)


def read_table(source: str, text: str, declared: Declared) -> Iterator[Entry]:
    rows, top = _split(text)
    header, body = rows[top], rows[top + 1 :]
    headings = _headings(header.cells)
    form = stated_form(" ".join(cell for row in rows[: top + 1] for cell in row.cells))
    if any(heading.volume_cc is not None for heading in headings):
        form = form or "cumulative"  # SlicerRT's layout.
    if body and _add_units(headings, body[0].cells):
        body = body[1:]
        if any(heading.volume_cc is not None for heading in headings):
            form = form or "cumulative"  # Brainlab's layout.
    declared = replace(declared, form=form or declared.form)

    plans, structures = _find(headings, PLAN), _find(headings, STRUCTURE)
    curves = _curves(headings, rows[top - 1].cells if top else [], is_long=structures is not None)
    repeats = [row.cells for row in rows[: top + 1]]
    grid = build_grid(source, header, (row for row in body if row.cells not in repeats))
    numbers = read_numbers(grid)
    keys = [_patient_column(grid, headings), plans, structures]
    for (patient, plan, structure), members in _groups(grid, keys).items():
        for name, curve in curves:
            build = partial(_build, grid, numbers, members, headings, curve, declared)
            yield Entry(patient, plan, structure or name, build)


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
            if n_filled(row.cells) > 1 and _find(_headings(row.cells), DOSE) is not None:
                return place
    return None


def _rows(text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    return (Row(place, cells) for place, cells in enumerate(reader, 1) if n_filled(cells))


def _headings(cells: list[str]) -> list[Heading]:
    headings = []
    for cell in map(tidy, cells):
        match = HEADING.fullmatch(cell)
        headings.append(Heading(match["label"], *_units(match)) if match else Heading(cell))
    for heading in headings:
        is_quantity = DOSE.fullmatch(heading.label) or VOLUME.fullmatch(heading.label)
        if is_quantity and "rel" in fold(heading.label):
            heading.unit = heading.unit or "%"
    # 'Lung Dose' is a dose only beside 'Lung Value': structures have names like 'Low Dose'.
    for left, right in pairwise(headings):
        dose, volume = PAIRED_DOSE.fullmatch(left.label), PAIRED_VOLUME.fullmatch(right.label)
        if dose and volume and dose[1] == volume[1] and not DOSE.fullmatch(left.label):
            left.label, right.label, right.structure = "dose", "volume", volume[1]
    return headings


def _units(match: re.Match[str]) -> tuple[str, float | None]:
    volume_cc = number((match["cc"] or "").replace(",", "."))
    return match["unit"], None if math.isnan(volume_cc) else volume_cc


def _add_units(headings: list[Heading], cells: list[str]) -> bool:
    """Take units from the row under the header, if that is what it holds."""
    matches = [UNIT_CELL.fullmatch(tidy(cell)) for cell in cells]
    if sum(map(bool, matches)) < n_filled(cells):
        return False
    for heading, match in zip(headings, matches, strict=False):
        if match:
            heading.unit, heading.volume_cc = _units(match)
    return True


def _find(headings: list[Heading], pattern: re.Pattern[str]) -> int | None:
    return next(
        (at for at, heading in enumerate(headings) if pattern.fullmatch(heading.label)), None
    )


def _curves(headings: list[Heading], above: list[str], is_long: bool) -> list[tuple[str, Curve]]:
    doses = [at for at, heading in enumerate(headings) if DOSE.fullmatch(heading.label)]
    volumes = [at for at, heading in enumerate(headings) if VOLUME.fullmatch(heading.label)]
    if is_long:
        if not volumes:
            raise InputError("The table has structure and dose columns, but no 'Volume' column.")
        return [("", Curve(doses, volumes))]

    curves: list[tuple[str, Curve]] = []
    axis: list[int] = []
    title = ""
    # One name over one pair of columns cannot be told from a title, which may name the patient.
    titles = dict(enumerate(above)) if len(volumes) > 1 and n_filled(above) > 1 else {}
    for at, heading in enumerate(headings):
        cell = titles.get(at, "")
        if at in doses:
            axis, title = ([*axis, at], cell or title) if at - 1 in doses else ([at], cell)
        elif axis and heading.label and not _is_key(heading):
            name = heading.structure or (tidy(cell or title) if at in volumes else heading.label)
            if not name:
                raise InputError(
                    f"Column {at + 1} holds a volume, but of no named structure. Add a "
                    "'Structure' column, or put the structure's name in the column's heading."
                )
            last = curves[-1][1] if curves and curves[-1][0] == name else None
            if last and last.doses == axis and headings[last.volumes[-1]].unit != heading.unit:
                last.volumes.append(at)
            else:
                curves.append((name, Curve(axis, [at])))
    if not curves:
        raise InputError("The table has no volumes to the right of its dose column.")
    return curves


def _is_key(heading: Heading) -> bool:
    return any(pattern.fullmatch(heading.label) for pattern in (PATIENT_ID, PATIENT, PLAN, PERSON))


def _patient_column(grid: Grid, headings: list[Heading]) -> int | None:
    """Find the IDs. A column called just 'patient' could hold names, which have no digits."""
    if (column := _find(headings, PATIENT_ID)) is not None:
        return column
    if (column := _find(headings, PATIENT)) is not None:
        for cell in set(grid.cells[:, column].tolist()):
            if cell.strip() and not re.search(r"\d", cell):
                raise InputError(
                    f"The column '{grid.names[column]}' may hold patients' names. If it holds "
                    "IDs, call it 'patient ID'."
                )
    return column


def _groups(grid: Grid, keys: list[int | None]) -> dict[tuple[str, ...], list[int]]:
    """Gather the rows of each patient, plan and structure."""
    labels = []
    for column in keys:
        cells = [""] * len(grid.cells) if column is None else grid.cells[:, column].tolist()
        spellings = {cell: tidy(cell) for cell in set(cells)}
        labels.append([spellings[cell] for cell in cells])
        if column is not None and "" in labels[-1] and any(labels[-1]):
            raise grid.refuse(labels[-1].index(""), column, "is empty. Fill it in on every row.")
    groups = defaultdict(list)
    for row, key in enumerate(zip(*labels, strict=True)):
        groups[key].append(row)
    return groups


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
        "is not a number. Correct the cell.": np.isnan(values),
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
