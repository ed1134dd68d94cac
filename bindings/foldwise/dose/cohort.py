"""Files and folders read into each patient's DVHs."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rich.console import Console
from rich.progress import track

from foldwise.dose.findings import Findings
from foldwise.dose.formats.curves import CUT_OFF, Declared, Entry
from foldwise.dose.formats.dicom import StructureSets, is_dicom, read_dicom
from foldwise.dose.formats.drees import is_drees, read_drees
from foldwise.dose.formats.eclipse import is_eclipse, read_eclipse
from foldwise.dose.formats.table import read_table
from foldwise.dose.histogram import DVH
from foldwise.errors import InputError
from foldwise.tables.spelling import fold
from foldwise.tables.text import read_text
from foldwise.tables.wording import listing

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
    cohort = _Collector(lambda name: name).read(find_files([path]), declared, progress=False)
    if len(cohort) > 1:
        raise InputError(f"{path} holds {len(cohort)} patients. Read it with read_cohort.")
    (dvhs,) = cohort.values()
    if not dvhs:
        raise InputError(f"No structure in {path} has any volume.")
    return dvhs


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

    collector = _Collector(choose, file_ids)
    cohort = collector.read(files, declared, progress)
    if absent := wanted - {fold(name) for dvhs in cohort.values() for name in dvhs}:
        raise InputError(
            f"No patient has {listing(sorted(spellings[name] for name in absent))}. The files "
            f"name: {', '.join(sorted(seen, key=fold))}."
        )
    if not any(cohort.values()):
        raise InputError(f"No structure in {listing(list(map(str, files)))} has any volume.")
    if collector.numbered:
        key = "".join(f"\n  file-{n} is {path}" for n, path in enumerate(collector.numbered, 1))
        warnings.warn(
            f"Files with no patient ID are numbered; --file-ids uses their names instead:{key}",
            stacklevel=2,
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
class _Collector:
    """Gathers curves by patient, allowing each one plan, and one curve for each structure."""

    choose: Callable[[str], str | None]  # From a file's spelling to a name, or None to skip it.
    file_ids: bool = False
    cohort: Cohort = field(default_factory=dict)
    numbered: list[Path] = field(default_factory=list)
    plans: dict[str, tuple[str, Path]] = field(default_factory=dict)
    origins: dict[tuple[str, str], Path] = field(default_factory=dict)

    def read(self, files: Sequence[Path], declared: Declared, progress: bool) -> Cohort:
        findings, structure_sets, console = Findings(), StructureSets(files), Console(stderr=True)
        quiet = not (progress and console.is_terminal)
        for path in track(files, "Reading DVHs", console=console, transient=True, disable=quiet):
            entries = []
            with findings.about(path):
                entries = list(_entries(path, structure_sets, declared))
            patients = {entry.patient for entry in entries}
            given_id = self._given_id(path, patients)
            for entry in entries:
                owner = f"{entry.patient}/" if len(patients) > 1 else ""
                with findings.about(path, owner + entry.structure):
                    self._add(path, given_id or entry.patient, entry)
        findings.tell()
        if not self.cohort:
            raise InputError(f"No DVH found in {listing(list(map(str, files))) or 'the folder'}.")
        return self.cohort

    def _given_id(self, path: Path, patients: set[str]) -> str | None:
        """Return the ID to use for a file's only patient, unless the file's own will do."""
        if self.file_ids and len(patients) == 1 and not is_drees(path):
            return Path(path.name.removesuffix(".gz")).stem
        if patients != {""}:
            return None
        self.numbered.append(path)
        return f"file-{len(self.numbered)}"

    def _add(self, path: Path, patient: str, entry: Entry) -> None:
        dvhs = self.cohort.setdefault(patient, {})
        if not entry.structure:
            raise InputError("A curve has no structure name.")
        if entry.plan:
            plan, origin = self.plans.setdefault(patient, (entry.plan, path))
            if plan != entry.plan:
                raise InputError(
                    f"Patient {patient} has two plans, here and in {origin}. Keep one, or export "
                    "their sum."
                )
        if (name := self.choose(entry.structure)) is None:
            return
        if twin := self.origins.get((patient, name)):
            raise InputError(
                f"Patient {patient} already has a curve for this structure in {twin}. Keep one "
                "plan for each patient, and one curve for each name."
            )
        self.origins[patient, name] = path
        if dvh := entry.build():
            dvhs[name] = dvh
        else:
            warnings.warn("No volume, so no DVH.", stacklevel=1)


def _entries(path: Path, structure_sets: StructureSets, declared: Declared) -> Iterator[Entry]:
    if is_drees(path):
        return read_drees(path, declared)
    if is_dicom(path):
        return read_dicom(path, structure_sets, declared)
    if not (text := read_text(path)).strip():
        raise InputError(f"The file is empty. {CUT_OFF}")
    return (
        read_eclipse(text, declared) if is_eclipse(text) else read_table(str(path), text, declared)
    )
