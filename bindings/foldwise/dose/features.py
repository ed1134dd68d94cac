"""A cohort's DVHs as one table of features."""

import warnings
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from foldwise.dose.histogram import DVH
from foldwise.errors import InputError
from foldwise.tables.wording import count

DEFAULT_METRICS = (
    *(f"V{dose}" for dose in range(5, 85, 5)),
    *(f"D{volume}" for volume in range(5, 105, 5)),
    *(f"{kind}{volume}" for kind in ("MOH", "MOC") for volume in range(5, 100, 5)),
    *(f"gEUD({a})" for a in (-10, 2, 8)),
    "mean",
    "min",
    "max",
)


def dvh_features(
    cohort: Mapping[str, Mapping[str, DVH]], metrics: Iterable[str] | None = None
) -> pd.DataFrame:
    """Tabulate the metrics of every structure.

    Parameters
    ----------
    cohort : mapping
        Each patient's DVHs by structure, as from `read_cohort`.
    metrics : iterable of str, optional
        Names as for `DVH.metric`. By default V5 to V80, D5 to D100, and MOH and MOC 5 to 95, all
        in steps of 5; gEUD at -10, 2 and 8; and mean, min and max.

    Returns
    -------
    DataFrame
        A row for each patient, and columns such as ``Lung_V20``. Cells are NaN, with a warning
        that lists the patients, where a structure is absent or too small for a metric in cc.
    """
    names = tuple(dict.fromkeys(metrics or DEFAULT_METRICS))
    structures = list(dict.fromkeys(name for dvhs in cohort.values() for name in dvhs))
    values = np.full((len(cohort), len(structures), len(names)), np.nan)
    for place, structure in enumerate(structures):
        lacking, small = [], []
        for row, (patient, dvhs) in enumerate(cohort.items()):
            if structure not in dvhs:
                lacking.append(patient)
                continue
            try:
                values[row, place] = dvhs[structure].metrics(names)
            except InputError as error:
                raise InputError(f"Patient {patient}, '{structure}': {error}") from error
            if np.isnan(values[row, place]).any():
                small.append(patient)
        for patients, problem in ((lacking, "is absent"), (small, "is too small for a metric")):
            if patients:
                warnings.warn(
                    f"'{structure}' {problem} in {count(len(patients), 'patient')}, whose cells "
                    f"are left empty: {', '.join(map(str, patients))}.",
                    stacklevel=2,
                )
    return pd.DataFrame(
        values.reshape(len(cohort), len(structures) * len(names)),
        index=pd.Index(list(cohort), name="patient"),
        columns=[f"{structure}_{name}" for structure in structures for name in names],
    )
