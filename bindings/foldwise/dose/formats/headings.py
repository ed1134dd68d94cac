"""What a table's column headings say: a quantity or a structure, and its unit."""

import math
import re
from dataclasses import dataclass
from itertools import pairwise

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
PATIENT_ID = re.compile(r"(?:(?:patient|pat|subject|case)[ ._]*)?id|mrn", re.I)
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


def read_headings(cells: list[str]) -> list[Heading]:
    headings = []
    for cell in map(tidy, cells):
        match = HEADING.fullmatch(cell)
        headings.append(Heading(match["label"], *_units(match)) if match else Heading(cell))
    for heading in headings:
        is_quantity = DOSE.fullmatch(heading.label) or VOLUME.fullmatch(heading.label)
        if is_quantity and "rel" in fold(heading.label):
            heading.unit = heading.unit or "%"
        elif is_quantity and "/" in heading.label:  # Volume per unit dose is never in cc.
            heading.unit = heading.unit or "relative"
    # 'Lung Dose' is a dose only beside 'Lung Value': structures have names like 'Low Dose'.
    for left, right in pairwise(headings):
        dose, volume = PAIRED_DOSE.fullmatch(left.label), PAIRED_VOLUME.fullmatch(right.label)
        if dose and volume and dose[1] == volume[1] and not DOSE.fullmatch(left.label):
            left.label, right.label, right.structure = "dose", "volume", volume[1]
    for at, heading in enumerate(headings):
        if fold(heading.unit or "") in ("gy", "cgy") and not DOSE.fullmatch(heading.label):
            headings[at] = Heading(tidy(cells[at]))  # A structure such as 'PTV 70 Gy'.
    return headings


def _units(match: re.Match[str]) -> tuple[str, float | None]:
    volume_cc = number((match["cc"] or "").replace(",", "."))
    return match["unit"], None if math.isnan(volume_cc) else volume_cc


def add_units(headings: list[Heading], cells: list[str]) -> bool:
    """Take units from the row under the header, if that is what it holds."""
    matches = [UNIT_CELL.fullmatch(tidy(cell)) for cell in cells]
    if not any(matches) or not all(math.isnan(number(cell)) for cell in cells):
        return False
    for heading, match in zip(headings, matches, strict=False):
        if match:
            unit, volume_cc = _units(match)
            heading.unit, heading.volume_cc = heading.unit or unit, heading.volume_cc or volume_cc
    return True


def find(headings: list[Heading], pattern: re.Pattern[str]) -> list[int]:
    return [at for at, heading in enumerate(headings) if pattern.fullmatch(heading.label)]
