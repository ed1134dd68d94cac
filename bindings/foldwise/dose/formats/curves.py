"""From a file's labelled columns to a DVH, with the checks that every format shares."""

import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from foldwise.dose.bins import Floats
from foldwise.dose.histogram import (
    DOSE_UNITS,
    DVH,
    FORMS,
    VOLUME_UNITS,
    require_choice,
    require_positive,
)
from foldwise.errors import InputError
from foldwise.tables.spelling import fold

UNITS = {"gy": "Gy", "cgy": "cGy", "%": "%"} | dict.fromkeys(["cc", "cm3", "cm³", "ml"], "cc")
MAX_REMAINDER = 1e-3  # The share of the volume on which a complete curve may end.
CUT_OFF = "The file looks cut off. Export or copy it again."


@dataclass(frozen=True)
class Declared:
    """What is known about a file's curves where their own headings are silent."""

    form: str | None = None
    dose_unit: str | None = None
    volume_unit: str | None = None
    prescription: float | None = None

    def __post_init__(self) -> None:
        choices = {"form": FORMS, "dose_unit": DOSE_UNITS, "volume_unit": VOLUME_UNITS}
        for name, allowed in choices.items():
            if getattr(self, name) is not None:
                require_choice(name, getattr(self, name), allowed)
        if self.prescription is not None:
            require_positive("prescription", self.prescription)


class Entry(NamedTuple):
    """One curve, built on demand so that a structure nobody asked for cannot fail the file."""

    patient: str  # Empty if the file gives no ID. Never the patient's name.
    plan: str  # Empty if the file does not say.
    structure: str
    build: Callable[[], DVH | None]  # None for a structure with no volume.


class Column(NamedTuple):
    unit: str | None  # As the heading spells it, such as 'cGy' or 'cm³ / Gy'.
    values: Floats


def stated_form(text: str) -> str | None:
    """Return the form that a title names, if it names just one."""
    forms = [form for form in FORMS if re.search(rf"(?<![a-z]){form}(?![a-z])", text.lower())]
    return forms[0] if len(forms) == 1 else None


def build_dvh(
    dose_columns: Sequence[Column],
    volume_columns: Sequence[Column],
    declared: Declared,
    volume_cc: float | None = None,
) -> DVH | None:
    """Make a DVH from the most informative of a curve's dose columns and volume columns."""
    if not any(column.values.any() for column in volume_columns):
        return None
    by_dose_unit = _by_unit(dose_columns, declared.dose_unit)
    by_volume_unit = _by_unit(volume_columns, declared.volume_unit)
    form = declared.form
    for density in [unit for unit in by_volume_unit if "/" in unit]:  # Volume per unit dose.
        volume_unit, _, dose_unit = density.partition("/")
        if len(by_dose_unit.get(dose_unit, [])) > 1:
            widths = np.abs(np.gradient(by_dose_unit[dose_unit]))
            by_volume_unit[volume_unit], form = by_volume_unit[density] * widths, "differential"

    # The file's own absolute doses beat a prescription that may be meant for another file.
    usable = ("Gy", "cGy") if "" in by_dose_unit else DOSE_UNITS
    dose_unit = next((unit for unit in usable if unit in by_dose_unit), "")
    volume_unit = next((unit for unit in VOLUME_UNITS if unit in by_volume_unit), "")
    if not (form and dose_unit and volume_unit):
        unknown = {
            "whether it is cumulative or differential (--form)": not form,
            f"the dose unit ({_hint(by_dose_unit, '--dose-unit')})": not dose_unit,
            f"the volume unit ({_hint(by_volume_unit, '--volume-unit')})": not volume_unit,
        }
        wanted = ", or ".join(what for what, is_unknown in unknown.items() if is_unknown)
        raise InputError(f"The file does not state {wanted}. Nothing is guessed from the numbers.")

    doses, volumes = _in_order(by_dose_unit[dose_unit], by_volume_unit[volume_unit], form)
    dvh = DVH(
        doses,
        volumes,
        form=form,
        dose_unit=dose_unit,
        volume_unit=volume_unit,
        prescription=declared.prescription,
        volume_cc=volume_cc or None,  # A tiny structure is printed as 0.0 cc.
    )
    if form == "cumulative":
        _require_whole(doses, volumes, dose_unit, volume_unit)
    return dvh


def _by_unit(columns: Sequence[Column], default: str | None) -> dict[str, Floats]:
    """Key columns by the usual spelling of their unit, which is '' if nobody stated it."""
    found = {}
    for spelling, values in columns:
        parts = fold(spelling or default or "").replace(" ", "").split("/")
        found["/".join(UNITS.get(part, part) for part in parts)] = values
    if len(found) < len(columns):
        raise InputError("Two dose columns, or two volume columns, have the same unit. Keep one.")
    return found


def _hint(columns: dict[str, Floats], option: str) -> str:
    return option if "" in columns else f"'{next(iter(columns))}' is not one"


def _in_order(doses: Floats, volumes: Floats, form: str) -> tuple[Floats, Floats]:
    """Return the curve with ascending doses, refusing two curves run together."""
    if (np.diff(doses) < 0).all():
        return doses[::-1], volumes[::-1]
    falls = np.flatnonzero(np.diff(doses) <= 0)
    if not falls.size:
        return doses, volumes
    before, stray = falls[0], falls[0] + 1
    resumes = falls.size == 1 and stray + 1 < doses.size and doses[stray + 1] > doses[before]
    if form == "cumulative" and resumes and doses[stray] < doses[before]:
        # The other points of a cumulative curve stay true without this one.
        warnings.warn(
            f"The dose {doses[stray]:g}, between {doses[before]:g} and {doses[stray + 1]:g}, is "
            "out of order, so its row is left out.",
            stacklevel=1,
        )
        return np.delete(doses, stray), np.delete(volumes, stray)
    raise InputError(
        f"The dose {doses[stray]:g} follows {doses[before]:g}. If these are two plans, keep one; "
        "if two patients, add a 'patient ID' column; otherwise sort the rows by dose."
    )


def _require_whole(doses: Floats, volumes: Floats, dose_unit: str, volume_unit: str) -> None:
    """Refuse a cumulative curve that lacks either end, which would shift every metric."""
    if doses[0] > 0 and volume_unit != "%" and volumes[:2].min() < volumes[0]:
        raise InputError(
            f"The curve is already falling at its first dose, {doses[0]:g} {dose_unit}, so the "
            "whole volume is not known. Add a row for dose 0."
        )
    # Exports stop in the bin of the maximum dose, where one more drop would reach zero.
    last_drop = volumes[-2:].max() - volumes[-1]
    if volumes[-1] > max(last_drop, MAX_REMAINDER * volumes[0]):
        raise InputError(
            f"The curve stops at {doses[-1]:g} {dose_unit} with "
            f"{100 * volumes[-1] / volumes[0]:.3g}% of the volume left. {CUT_OFF}"
        )
