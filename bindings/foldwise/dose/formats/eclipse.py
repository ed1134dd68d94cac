"""Varian Eclipse text exports: 'key: value' lines, then a block and a table for each structure."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from foldwise.dose.bins import Floats
from foldwise.dose.formats.curves import CUT_OFF, Column, Declared, Entry, build_dvh, stated_form
from foldwise.dose.histogram import DVH
from foldwise.errors import InputError
from foldwise.tables.spelling import fold, number, tidy

SIGNATURE = re.compile(r"^[ \t]*type[ \t]*:.{0,30}dose volume histogram", re.I | re.M)
STRUCTURE = re.compile(r"\n[ \t]*structure[ \t]*:", re.I)
HEADINGS = re.compile(r"\n(?![^\n]*:)((?:[^\n\]]*\]){2}[^\n]*)")  # Two units and no key.
HEADING = re.compile(r"([^\[\]]*)\[([^\[\]]*)\]?")
PLAN = re.compile(r"\n[ \t]*plan(?: sum)?[ \t]*:", re.I)
MAX_PREAMBLE = 10_000


class Field(NamedTuple):
    text: str = ""
    unit: str = ""


class Block(NamedTuple):
    structure: str
    fields: dict[str, Field]
    headings: str
    table: str


def is_eclipse(text: str) -> bool:
    return bool(SIGNATURE.search(_with_newlines(text[:MAX_PREAMBLE])))


def read_eclipse(text: str, declared: Declared) -> Iterator[Entry]:
    if text.lower().count("dose volume histogram") > 1:
        raise InputError("The file holds several exports. Save each in a file of its own.")
    preamble, *parts = STRUCTURE.split(_with_newlines(text))
    blocks = [_block(part) for part in parts]
    _require_last_block(blocks)
    header = _fields(preamble)
    declared = replace(
        declared, form=stated_form(header.get("type", Field()).text) or declared.form
    )
    # A plan sum is listed with the plans it adds up, and their prescriptions are not its own.
    plans = [_fields("plan:" + part) for part in PLAN.split(preamble)[1:]]
    prescriptions = {_plan_name(plan): _full_dose(plan) for plan in plans}
    for block in blocks:
        plan = _plan_name(block.fields) or _plan_name(header)
        known = replace(declared, prescription=prescriptions.get(plan) or declared.prescription)
        patient = header.get("patient id", Field()).text
        course = block.fields.get("course", Field()).text
        yield Entry(patient, f"{course}/{plan}", block.structure, partial(_build, block, known))


def _with_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _block(text: str) -> Block:
    name, _, _ = text.partition("\n")
    lines, *rest = HEADINGS.split(text, maxsplit=1)
    headings, table = rest or ("", "")
    return Block(name.strip(), _fields(lines[len(name) :]), headings, table.strip())


def _fields(text: str) -> dict[str, Field]:
    """Read lines such as 'Max Dose [cGy]: 5634.2'."""
    fields = {}
    for line in text.split("\n"):
        key, colon, value = line.partition(":")
        if colon:
            label, _, unit = fold(key).partition("[")
            fields[label.strip()] = Field(tidy(value), unit.rstrip("]"))
    return fields


def _plan_name(fields: dict[str, Field]) -> str:
    return fields.get("plan", Field()).text


def _value(field: Field) -> float:
    """Return NaN for 'N/A' or 'not defined'. Eclipse never sets thousands apart."""
    return number(field.text.replace(",", "."))


def _gray(field: Field, full_dose: float | None = None) -> float:
    scale = {"gy": 100, "cgy": 1, "%": full_dose or math.nan}.get(field.unit, math.nan)
    return _value(field) * scale / 100


def _full_dose(plan: dict[str, Field]) -> float | None:
    """Return the dose at 100%, which exceeds the prescription to a lower isodose."""
    dose = _gray(plan.get("prescribed dose") or plan.get("total dose", Field()))
    isodose = _value(plan.get("% for dose (%)", Field()))
    return dose * 100 / isodose if 0 < dose < math.inf and 0 < isodose < math.inf else None


def _require_last_block(blocks: list[Block]) -> None:
    """Notice a cut even where it spared the last curve, since it took the structures after it."""
    if not blocks:
        raise InputError(f"The export lists no structure. {CUT_OFF}")
    *others, last = blocks
    lengths = [block.table.count("\n") for block in others if block.table]
    is_short = len(lengths) > 1 and last.table.count("\n") < min(lengths) == max(lengths)
    if not last.headings or (last.table and is_short):
        raise InputError(f"The export ends within the structure '{last.structure}'. {CUT_OFF}")


def _build(block: Block, declared: Declared) -> DVH | None:
    maximum = _gray(block.fields.get("max dose", Field()), declared.prescription)
    if not block.table:
        if _value(block.fields.get("max dose", Field())) > 0:
            raise InputError(f"The table has no rows. {CUT_OFF}")
        return None
    headings = [match.groups() for match in HEADING.finditer(block.headings)]
    doses, volumes = [], []
    for (label, unit), values in zip(headings, _columns(block.table, len(headings)), strict=True):
        if "volume" in fold(label):
            volumes.append(Column(unit, values))
        elif "dose" in fold(label):
            doses.append(Column(unit, values))
    if not (doses and volumes):
        raise InputError(f"The table needs a dose and a volume, not '{tidy(block.headings)}'.")
    volume_cc = _value(block.fields.get("volume", Field()))
    dvh = build_dvh(doses, volumes, declared, None if math.isnan(volume_cc) else volume_cc)
    _require_maximum(doses, maximum, declared.prescription)
    return dvh


def _columns(table: str, n_columns: int) -> Floats:
    rows = table.replace(",", ".").split("\n")
    try:
        columns = np.loadtxt(rows, ndmin=2, comments=None, unpack=True)
        if len(columns) == n_columns:
            return columns
    except ValueError:
        pass
    for place, row in enumerate(rows, start=1):
        cells = row.split()
        if cells and (len(cells) != n_columns or any(math.isnan(number(c)) for c in cells)):
            way_out = CUT_OFF if place == len(rows) else "Export the file again."
            raise InputError(f"Row {place} of the table is not {n_columns} numbers. {way_out}")
    raise InputError("The table holds characters that are not plain digits. Export it again.")


def _require_maximum(doses: list[Column], maximum: float, full_dose: float | None) -> None:
    """Refuse a table that stops short of the maximum printed above it."""
    for unit, values in doses:
        gray = _gray(Field("1", fold(unit or "")), full_dose)
        reach = (values.max() + 2 * np.abs(np.diff(values)).max(initial=0)) * gray
        if maximum > reach * 1.001:  # The printed figures are rounded.
            raise InputError(
                f"The table stops at {values.max() * gray:g} Gy, but the maximum dose is "
                f"{maximum:g} Gy. {CUT_OFF}"
            )
