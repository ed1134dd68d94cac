"""Files and folders read into each patient's DVHs, with every file's errors told together."""

import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from rich.console import Console
from rich.progress import track

from foldwise.dose.formats.curves import Declared, Entry
from foldwise.dose.formats.dicom import StructureSets, is_dicom, read_dicom
from foldwise.dose.formats.drees import is_drees, read_drees
from foldwise.dose.formats.eclipse import is_eclipse, read_eclipse
from foldwise.dose.formats.table import read_table
from foldwise.dose.histogram import DVH
from foldwise.errors import InputError
from foldwise.tables.spelling import fold
from foldwise.tables.text import read_text
from foldwise.tables.wording import count, listing

PathLike = str | os.PathLike[str]
Cohort = dict[str, dict[str, DVH]]
SUFFIXES = (".csv", ".dvh", ".gz", ".mat", ".tsv", ".txt")


def read_dvhs(
    path: PathLike,
    *,
    form: str | None = None,
    dose_unit: str | None = None,
    volume_unit: str | None = None,
    prescription: float | None = None,
) -> dict[str, DVH]:
    """Read one patient's DVHs.

    Parameters
    ----------
    path : path-like
        An Eclipse export, a long or wide table, or a DICOM RT Dose beside its structure set.
    form, dose_unit, volume_unit, prescription : optional
        As for `DVH`. They apply only where the file is silent.

    Returns
    -------
    dict
        Each structure's DVH, under its name as the file spells it.
    """
    declared = Declared(form, dose_unit, volume_unit, prescription)
    cohort = _read(find_files([path]), declared, lambda name: name)
    if len(cohort) > 1:
        raise InputError(f"{path} holds {len(cohort)} patients. Read it with read_cohort.")
    return next(iter(cohort.values()))


def read_cohort(
    paths: PathLike | Iterable[PathLike],
    *,
    structures: Iterable[str] | None = None,
    aliases: Mapping[str, str] | None = None,
    form: str | None = None,
    dose_unit: str | None = None,
    volume_unit: str | None = None,
    prescription: float | None = None,
    file_ids: bool = False,
    progress: bool = True,
) -> Cohort:
    """Read the DVHs of many patients.

    Parameters
    ----------
    paths : path-like or iterable of path-like
        Files that `read_dvhs` reads, DREES databases, and folders of them at any depth.
    structures : iterable of str, optional
        The structures to read; by default, all. Names match across letter case.
    aliases : mapping, optional
        From other spellings to a structure's name, such as ``{"Lungs": "Lung"}``.
    form, dose_unit, volume_unit, prescription : optional
        As for `DVH`. They apply only where a file is silent.
    file_ids : bool
        Identify the patient of a one-patient file by the file's name. Otherwise files with no
        patient ID are numbered, because files are often named after their patients.
    progress : bool
        Show a progress bar if standard error is a terminal.

    Returns
    -------
    dict
        Under each patient's ID, their DVHs by structure. A structure has one spelling throughout.

    Raises
    ------
    InputError
        Listing the problems of all the files.
    """
    declared = Declared(form, dose_unit, volume_unit, prescription)
    files = find_files([paths] if isinstance(paths, str | os.PathLike) else paths)
    chosen = [structures] if isinstance(structures, str) else list(structures or [])
    renamed = {fold(spelling): name for spelling, name in (aliases or {}).items()}
    spellings = {fold(name): name for name in [*renamed.values(), *chosen]}
    wanted = {fold(renamed.get(fold(name), name)) for name in chosen}
    seen: dict[str, None] = {}

    def choose(spelling: str) -> str | None:
        seen[spelling] = None
        name = renamed.get(fold(spelling), spelling)
        return (
            spellings.setdefault(fold(name), name) if fold(name) in wanted or not wanted else None
        )

    cohort = _read(files, declared, choose, file_ids=file_ids, progress=progress, is_cohort=True)
    if absent := wanted - {fold(name) for dvhs in cohort.values() for name in dvhs}:
        raise InputError(
            f"No patient has {listing(sorted(spellings[name] for name in absent))}. The files "
            f"name: {', '.join(sorted(seen, key=fold))}."
        )
    return cohort


def find_files(paths: Iterable[PathLike]) -> list[Path]:
    """Expand folders into the files that could hold DVHs, each once and in a fixed order."""
    files: dict[Path, Path] = {}
    others = []
    for path in map(Path, paths):
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        for file in _walk(path) if path.is_dir() else [path]:
            if file == path or file.suffix.lower() in SUFFIXES or is_dicom(file):
                files.setdefault(file.resolve(), file)
            else:
                others.append(str(file))
    if others:
        warnings.warn(f"Left out, as not DVH files: {listing(others)}.", stacklevel=3)
    return list(files.values())


def _walk(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if not path.name.startswith((".", "~$")) and path.name != "DICOMDIR":
            yield from _walk(path) if path.is_dir() else [path]


@dataclass
class _Findings:
    """Errors and warnings, each told once for a file with all the curves that it concerns."""

    errors: dict[tuple[Path, str], list[str]] = field(default_factory=lambda: defaultdict(list))
    notes: dict[tuple[Path, str], list[str]] = field(default_factory=lambda: defaultdict(list))

    @contextmanager
    def about(self, path: Path, subject: str = "") -> Iterator[None]:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                yield
            except (InputError, OSError) as error:
                self.errors[path, str(error)].append(subject)
        for warning in caught:
            self.notes[path, str(warning.message)].append(subject)

    def tell(self) -> None:
        for line in self._lines(self.notes):
            warnings.warn(line, stacklevel=4)
        if lines := self._lines(self.errors):
            n_files = len({path for path, _ in self.errors})
            title = [f"{count(n_files, 'file')} cannot be used."] if n_files > 1 else []
            raise InputError("\n".join(title + lines))

    @staticmethod
    def _lines(findings: dict[tuple[Path, str], list[str]]) -> list[str]:
        lines = []
        for (path, text), subjects in findings.items():
            place = f"{path}, {listing(subjects)}" if any(subjects) else str(path)
            is_placed = text.startswith(str(path))  # The shared text and table readers name it.
            lines.append(place + text.removeprefix(str(path)) if is_placed else f"{place}: {text}")
        return lines


def _read(
    files: Sequence[Path],
    declared: Declared,
    choose: Callable[[str], str | None],
    *,
    file_ids: bool = False,
    progress: bool = False,
    is_cohort: bool = False,
) -> Cohort:
    cohort: Cohort = {}
    plans: dict[str, tuple[str, Path]] = {}
    origins: dict[tuple[str, str], Path] = {}
    findings, structure_sets, console = _Findings(), StructureSets(files), Console(stderr=True)
    numbered: list[str] = []
    quiet = not (progress and console.is_terminal)
    for path in track(files, "Reading DVHs", console=console, transient=True, disable=quiet):
        entries = []
        with findings.about(path):
            entries = list(_entries(path, structure_sets, declared))
        patients = {entry.patient for entry in entries}
        if file_ids and len(patients) == 1 and not is_drees(path):
            entries = [
                e._replace(patient=Path(path.name.removesuffix(".gz")).stem) for e in entries
            ]
        elif "" in patients:
            numbered.append(f"file-{len(numbered) + 1} is {path}")
            entries = [e._replace(patient=e.patient or f"file-{len(numbered)}") for e in entries]

        for patient, plan, structure, build in entries:
            dvhs = cohort.setdefault(patient, {})
            with findings.about(path, f"{patient}/{structure}" if len(patients) > 1 else structure):
                if not structure:
                    raise InputError("A curve has no structure name.")
                if plan and (first := plans.setdefault(patient, (plan, path)))[0] != plan:
                    raise InputError(
                        f"Patient {patient} has two plans, here and in {first[1]}. Keep one, "
                        "or export their sum."
                    )
                if (name := choose(structure)) is None:
                    continue
                if twin := origins.get((patient, name)):
                    raise InputError(
                        f"Patient {patient} already has a curve for this structure in {twin}. "
                        "Keep one plan for each patient, and one curve for each name."
                    )
                origins[patient, name] = path
                if dvh := build():
                    dvhs[name] = dvh
    findings.tell()
    if not cohort or not (is_cohort or any(cohort.values())):
        raise InputError(
            f"No DVH found in {listing([str(path) for path in files]) or 'the folder'}."
        )
    if numbered and is_cohort:
        warnings.warn(
            "Files with no patient ID are numbered; --file-ids uses their names instead:\n  "
            + "\n  ".join(numbered),
            stacklevel=3,
        )
    return cohort


def _entries(path: Path, structure_sets: StructureSets, declared: Declared) -> Iterator[Entry]:
    if is_drees(path):
        return read_drees(path, declared)
    if is_dicom(path):
        return read_dicom(path, structure_sets, declared)
    text = read_text(path)
    return (
        read_eclipse(text, declared) if is_eclipse(text) else read_table(str(path), text, declared)
    )
