"""The DVHs that a planning system embeds in DICOM RT Dose (PS3.3, section C.8.8.4)."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from foldwise.dose.formats.curves import CUT_OFF, Column, Declared, Entry, build_dvh
from foldwise.dose.histogram import DVH
from foldwise.errors import InputError

WHOLE_COURSE = ("PLAN", "MULTI_PLAN", "FRACTION")  # The last is a group of fractions.
VOLUME_UNITS = {"CM3": "cc", "PERCENT": "%"}
DOSE_TAGS = [
    "PatientID",
    "DoseSummationType",
    "DVHSequence",
    "ReferencedStructureSetSequence",
]


def is_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix.lower() == ".dcm" or file.read(132)[128:] == b"DICM"


@dataclass
class StructureSets:
    """The structure sets among some files and beside them, found once for all dose files."""

    files: Sequence[Path]

    @cached_property
    def names(self) -> dict[str, dict[int, str]]:
        """Each set's structure names by number, under the set's UID."""
        names = {}
        for folder in dict.fromkeys(file.parent for file in self.files):
            for path in folder.iterdir():
                with suppress(InputError, OSError):  # Reported when the file's own turn comes.
                    if is_dicom(path):
                        dataset = _read(path, ["StructureSetROISequence"])
                        names[dataset.get("SOPInstanceUID")] = {
                            roi.get("ROINumber"): roi.get("ROIName")
                            for roi in dataset.get("StructureSetROISequence", [])
                        }
        return names


def read_dicom(path: Path, structure_sets: StructureSets, declared: Declared) -> Iterator[Entry]:
    dose = _read(path, DOSE_TAGS)
    if not dose.get("Modality"):
        raise InputError(f"This is not a complete DICOM file. {CUT_OFF}")
    if dose.Modality != "RTDOSE":
        return
    if (scope := dose.get("DoseSummationType") or "PLAN") not in WHOLE_COURSE:
        warnings.warn(f"It is left out: it holds a {scope} dose, not a plan's.", stacklevel=1)
        return
    if not dose.get("DVHSequence"):
        raise InputError("This RT Dose holds no DVHs. Export it again with DVHs included.")
    if not dose.get("ReferencedStructureSetSequence"):
        raise InputError(f"This RT Dose refers to no structure set. {CUT_OFF}")
    uid = dose.ReferencedStructureSetSequence[0].get("ReferencedSOPInstanceUID")
    if not (names := structure_sets.names.get(uid)):
        raise InputError(
            f"The structure set that names its DVHs ({uid}) is missing or damaged. Put it in the "
            "same folder."
        )
    patient, plan = str(dose.get("PatientID") or "").strip(), str(dose.get("SOPInstanceUID"))
    for item in dose.DVHSequence:
        yield Entry(patient, plan, _structure(item, names), partial(_build, item, declared))


def _read(path: Path, tags: list[str]) -> Any:
    try:
        import pydicom
    except ImportError as error:
        raise InputError("DICOM needs pydicom: pip install 'foldwise[dicom]'.") from error
    try:
        with warnings.catch_warnings(
            action="ignore"
        ):  # Exports bend rules that do not matter here.
            wanted = ["Modality", "SOPInstanceUID", *tags]
            dataset = pydicom.dcmread(
                path, stop_before_pixels=True, force=True, specific_tags=wanted
            )
            dataset.decode()  # pydicom is lazy, and would otherwise fail at some later access.
    except Exception as error:  # Damage surfaces as almost any exception.
        raise InputError("This DICOM file is damaged or cut off. Export it again.") from error
    return dataset


def _structure(item: Any, names: dict[int, str]) -> str:
    """Name a DVH; one of several regions is named like 'Lungs - GTV'."""
    terms = []
    for roi in item.get("DVHReferencedROISequence", []):
        if not (name := names.get(roi.get("ReferencedROINumber"))):
            raise InputError(f"The structure set has no ROI {roi.get('ReferencedROINumber')}.")
        terms.append(("-" if roi.get("DVHROIContributionType") == "EXCLUDED" else "+", name))
    terms.sort(key=lambda term: term[0])
    return " ".join(f"{sign} {name}" for sign, name in terms).removeprefix("+ ")


def _build(item: Any, declared: Declared) -> DVH | None:
    form, unit = str(item.get("DVHType")).lower(), item.get("DVHVolumeUnits")
    if form not in ("cumulative", "differential") or unit not in VOLUME_UNITS:
        raise InputError(f"A {form} DVH in {unit} cannot be read. Export a cumulative one in cm3.")
    if item.get("DoseType") == "ERROR":
        raise InputError("This is a DVH of dose differences, not of doses.")
    is_absolute = item.get("DoseUnits") == "GY"
    if not is_absolute and declared.dose_unit != "%":
        raise InputError(
            "Doses are relative, and DICOM does not say to what scale. If they are percentages, "
            "give --dose-unit % and --prescription."
        )
    try:
        widths, volumes = np.array(item.DVHData, np.float64).reshape(int(item.DVHNumberOfBins), 2).T
        edges = np.append(0, widths.cumsum()) * float(item.DVHDoseScaling)
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"The DVH's data are incomplete. {CUT_OFF}") from error
    if form == "cumulative":  # A bin's volume is all that reaches its lower edge.
        doses, volumes = edges, np.append(volumes, 0)
    else:
        doses = (edges[:-1] + edges[1:]) / 2
    return build_dvh(
        [Column("Gy" if is_absolute else "%", doses)],
        [Column(VOLUME_UNITS[unit], volumes)],
        Declared(form=form, prescription=declared.prescription),
    )
