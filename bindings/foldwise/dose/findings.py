"""What is wrong with a set of files, gathered so that one bad file hides no other."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from foldwise.errors import InputError
from foldwise.tables.wording import count, listing


@dataclass
class Findings:
    """Errors and warnings, each told once for a file with all the curves that it concerns."""

    errors: dict[tuple[Path, str], list[str]] = field(default_factory=lambda: defaultdict(list))
    notes: dict[tuple[Path, str], list[str]] = field(default_factory=lambda: defaultdict(list))

    @contextmanager
    def about(self, path: Path, subject: str = "") -> Iterator[None]:
        """Record what the block raises or warns of, against a file or one of its curves."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                yield
            except (InputError, OSError) as error:
                self.errors[path, str(error)].append(subject)
        for warning in caught:
            self.notes[path, str(warning.message)].append(subject)

    def tell(self) -> None:
        """Give the warnings, then raise the errors as one."""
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
