"""DREES databases: a MATLAB struct array with one element for each patient."""

from collections.abc import Iterator
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from foldwise.dose.formats.curves import Column, Declared, Entry, build_dvh
from foldwise.dose.formats.headings import PATIENT_ID
from foldwise.dose.histogram import DVH
from foldwise.errors import InputError
from foldwise.tables.formats.matlab import load_matlab

PREFIX = "dvh_"
FOLLOW_UP = ("TimeAxis", "PatientStatus")  # Not known at planning, so they would leak.


def is_drees(path: Path) -> bool:
    return path.suffix.lower() == ".mat"


def read_drees(path: Path, declared: Declared) -> Iterator[Entry]:
    # DREES fixes the form and the dose unit, but takes volumes on any scale.
    known = Declared("differential", "Gy", "cc" if declared.volume_unit == "cc" else "relative")
    for patient, record in _records(path):
        for name, matrix in record.items():
            if name.startswith(PREFIX):
                yield Entry(patient, "", name.removeprefix(PREFIX), partial(_build, matrix, known))


def read_drees_variables(path: Path) -> pd.DataFrame:
    """Return each patient's numeric covariates and outcomes. Text is left: it may be a name."""
    variables = {}
    for patient, record in _records(path):
        if isinstance(endpoints := record.get("outcome"), dict):
            record |= {f"outcome_{name}": value for name, value in endpoints.items()}
        variables[patient] = {
            name: float(value)
            for name, value in record.items()
            if isinstance(value, Real) and name not in FOLLOW_UP and not PATIENT_ID.fullmatch(name)
        }
    return pd.DataFrame.from_dict(variables, orient="index")


def _records(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    try:
        contents = load_matlab(
            path.read_bytes(), simplify_cells=True, variable_names=["ddbs", "dBase"]
        )
    except ValueError as error:
        raise InputError(
            "This MATLAB file is damaged, cut off or in format 7.3. Save it again with -v7."
        ) from error
    records = contents.get("ddbs", contents.get("dBase"))
    records = records if isinstance(records, list) else [records]
    if not all(isinstance(r, dict) and any(name.startswith(PREFIX) for name in r) for r in records):
        raise InputError("No DREES database found: a struct array 'ddbs' with 'dvh_' fields.")
    for place, record in enumerate(records, start=1):
        ids = (value for name, value in record.items() if PATIENT_ID.fullmatch(name))
        patient = next((value for value in ids if isinstance(value, str | Real)), "")
        label = patient.strip() if isinstance(patient, str) else f"{patient:.15g}"
        yield label or f"drees-{place}", record


def _build(matrix: Any, declared: Declared) -> DVH | None:
    if not isinstance(matrix, np.ndarray) or matrix.dtype.kind not in "fiu":
        raise InputError("The DVH is not a matrix of numbers.")
    if not matrix.size:
        return None
    if len(matrix) != 2 or matrix.ndim > 2:
        raise InputError(
            f"The DVH needs two rows, doses and volumes, not the shape {matrix.shape}."
        )
    doses, volumes = matrix.reshape(2, -1).astype(np.float64)
    return build_dvh([Column(None, doses)], [Column(None, volumes)], declared)
