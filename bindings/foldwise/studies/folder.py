"""The output folder. Results of another run are never replaced unasked."""

import json
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from foldwise.errors import InputError

SUMMARY = "summary.json"
RESULTS = "results.csv"


def claim(folder: Path, fingerprint: str, overwrite: bool) -> None:
    """Make the folder, and check that a run may and can write there."""
    if not overwrite and _holds_other_results(folder, fingerprint):
        raise InputError(f"{folder} holds other results. Choose another --out, or use --overwrite.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"Cannot write in {folder}: {error.strerror}.") from error


def _holds_other_results(folder: Path, fingerprint: str) -> bool:
    if not any((folder / name).exists() for name in (SUMMARY, RESULTS)):
        return False
    try:
        return json.loads((folder / SUMMARY).read_bytes())["fingerprint"] != fingerprint
    except (OSError, ValueError, LookupError, TypeError):
        return True


def write(folder: Path, files: Mapping[str, str]) -> None:
    """Write all the files beside their places, then move them in, so none is left half written."""
    drafts = {name: folder / f".{name}.{os.getpid()}" for name in files}
    try:
        for name, text in files.items():
            drafts[name].write_bytes(text.encode())
        for name, draft in drafts.items():
            draft.replace(folder / name)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
