"""The output folder. One run uses it at a time, and another run's work is never lost unasked."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from foldwise.errors import InputError
from foldwise.models.storage import ARRAYS, HEADER
from foldwise.running import CHECKPOINT, Running
from foldwise_engine.checkpoint import Checkpoint

SUMMARY = "summary.json"
RESULTS = "results.csv"
REPORT = "report.html"

_OWN_FILE = re.compile(r"[\w-]+\.(csv|html)|figures/[\w-]+\.svg")


@contextmanager
def claim(
    folder: Path, fingerprint: str, overwrite: bool, running: Running
) -> Iterator[Checkpoint]:
    """Hold the folder and its checkpoint for a run. The checkpoint goes once the run has ended."""
    if not overwrite and _holds_other_results(folder, fingerprint):
        raise InputError(f"{folder} holds other results. Choose another --out, or use --overwrite.")
    with replace(running, checkpoint=folder).resuming(lambda: fingerprint) as checkpoint:
        assert checkpoint is not None
        labels, own = (
            Checkpoint(checkpoint.store, ""),
            np.frombuffer(fingerprint.encode(), np.uint8),
        )
        owner = labels.load("owner")
        if owner and not np.array_equal(owner[0], own) and not overwrite:
            raise InputError(
                f"{folder} holds another run, unfinished. Repeat its command to resume it, choose "
                "another --out, or use --overwrite."
            )
        labels.save("owner", [own], seconds=0.0)
        try:
            yield checkpoint
        except InputError:  # It would only fail again.
            (folder / CHECKPOINT).unlink()
            raise
    (folder / CHECKPOINT).unlink(missing_ok=True)


def _holds_other_results(folder: Path, fingerprint: str) -> bool:
    if not any((folder / name).exists() for name in (SUMMARY, RESULTS, REPORT, HEADER, ARRAYS)):
        return False
    try:
        return json.loads((folder / SUMMARY).read_bytes())["fingerprint"] != fingerprint
    except (OSError, ValueError, LookupError, TypeError):
        return True


def replace_results(folder: Path, files: Mapping[str, str | bytes]) -> None:
    """Write a run's files, and remove those of the last run that would pass for this one's."""
    try:
        listed = json.loads((folder / SUMMARY).read_bytes())["files"]
        stale = [name for name in listed if _OWN_FILE.fullmatch(name) and name not in files]
    except (OSError, ValueError, LookupError, TypeError):
        stale = []
    write(folder, files)
    for name in stale:
        (folder / name).unlink(missing_ok=True)


def write(folder: Path, files: Mapping[str, str | bytes]) -> None:
    """Write all the files beside their places, then move them in, so none is left half written."""
    drafts = {name: folder / f".{name.replace('/', '.')}.draft" for name in files}
    try:
        for name, contents in files.items():
            drafts[name].write_bytes(contents.encode() if isinstance(contents, str) else contents)
        for name, draft in drafts.items():
            (folder / name).parent.mkdir(exist_ok=True)
            draft.replace(folder / name)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
