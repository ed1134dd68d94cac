"""Everything that a study leaves in its folder."""

import re
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from foldwise.models.storage import to_files
from foldwise.report.curves import common_tables
from foldwise.running import Running
from foldwise.studies import folder
from foldwise.studies.analysis import Results
from foldwise.studies.summary import to_json
from foldwise.tables import as_text

_SIGNED_NUMBER = re.compile(r"[+-]\d+(\.\d+)?")


def _keep_as_text(cell: Any) -> Any:
    """A label such as -1 is no formula, and must still match the user's own column."""
    return as_text(cell) if isinstance(cell, str) and not _SIGNED_NUMBER.fullmatch(cell) else cell


def to_csv(frame: pd.DataFrame) -> str:
    """Without the index, and with no cell that a spreadsheet would run."""
    safe = frame.copy()
    for place, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            cells = list(map(_keep_as_text, frame.iloc[:, place]))
            safe.isetitem(place, pd.array(cells, dtype=object))
    return safe.rename(columns=_keep_as_text).to_csv(index=False, lineterminator="\n")


def write_results(results: Results, out: Path, report: bool) -> None:
    """Into a folder that the caller has claimed."""
    tables, files = common_tables(results), to_files(results.model)
    files |= {f"{name}.csv": to_csv(frame) for name, frame in (tables | results.tables).items()}
    if report:
        from foldwise.report.page import write_report  # Only this needs matplotlib.

        files |= write_report(results, tables)
    summary = to_json(results.summary | {"files": sorted(files)})
    folder.replace_results(out, {folder.SUMMARY: summary, **files})


def save_results(
    results: Results, out: str | PathLike[str], *, report: bool = True, overwrite: bool = False
) -> None:
    """Write the folder that a study's command writes.

    Parameters
    ----------
    results : Results
        What a study returned.
    out : path
        The folder, which is made if need be.
    report : bool
        Include `report.html` and its figures.
    overwrite : bool
        Replace another run's results there.
    """
    with folder.claim(Path(out), results.summary["fingerprint"], overwrite, Running()):
        write_results(results, Path(out), report)
