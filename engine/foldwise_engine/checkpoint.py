"""Finished work on disk, so that a stopped run can resume.

It is an SQLite file, whose transactions survive a kill and whose lock keeps a second run out. Each
record is a list of arrays under a checksum. Nothing is unpickled.
"""

import hashlib
import json
import math
import sqlite3
import threading
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

FORMAT_VERSION = 1

_TROUBLE = sqlite3.DatabaseError, UnicodeDecodeError  # The second, from quoting a damaged schema.
_AT_RISK = 0.5  # Seconds of work that may be waiting for a commit.

Arrays = Sequence[np.ndarray]


class CheckpointError(OSError):
    """The checkpoint cannot be used. The message says why."""


def _pack(key: str, arrays: Arrays) -> bytes:
    header = json.dumps([(array.dtype.str, array.shape) for array in arrays]).encode()
    body = b"".join([header, b"\n", *(array.tobytes() for array in arrays)])
    return zlib.crc32(body, zlib.crc32(key.encode())).to_bytes(4) + body


def _unpack(key: str, record: Any) -> Arrays | None:
    if not isinstance(record, bytes):
        return None
    if zlib.crc32(record[4:], zlib.crc32(key.encode())).to_bytes(4) != record[:4]:
        return None
    offset, arrays = record.index(b"\n", 4) + 1, []
    for kind, shape in json.loads(record[4:offset]):
        arrays.append(np.frombuffer(record, kind, math.prod(shape), offset).reshape(shape))
        offset += arrays[-1].nbytes
    return arrays


class Store:
    """An open checkpoint file. Threads may share it."""

    def __init__(self, path: Path) -> None:
        self.path, self._lock, self._at_risk = path, threading.RLock(), 0.0
        try:
            self._open()
        except _TROUBLE as error:
            self._recover(error)

    def _open(self) -> None:
        self._file = sqlite3.connect(self.path, timeout=0, check_same_thread=False)
        self._file.executescript(
            "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = OFF; PRAGMA page_size = 16384;"
            "BEGIN EXCLUSIVE; CREATE TABLE IF NOT EXISTS records (key TEXT UNIQUE, body BLOB); END;"
        )
        if (version := self._file.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
            self._file.close()
            raise CheckpointError(f"{self.path} has format {version}: it needs a later foldwise.")
        self._file.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def _recover(self, error: Exception) -> None:
        """Start afresh if the file is damaged: its work will be redone. Report anything else."""
        name = getattr(error, "sqlite_errorname", "")
        with suppress(AttributeError):
            self._file.close()
        if name.startswith("SQLITE_BUSY"):
            raise CheckpointError(f"Another run is using {self.path.parent}.") from error
        if name.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY")):
            raise CheckpointError(
                f"Cannot write {self.path}: {error}. Make room and run again to resume."
            ) from error
        self.path.unlink()
        self._open()

    def run(self, statement: str, *values: Any, seconds: float = 0.0) -> Any:
        """Return the statement's first value. `seconds` is the work that it would save."""
        with self._lock:
            try:
                row = self._file.execute(statement, values).fetchone()
                self._at_risk += seconds
                if self._at_risk >= _AT_RISK:
                    self._file.commit()
                    self._at_risk = 0.0
            except sqlite3.ProgrammingError as error:
                raise CheckpointError(f"{self.path} was closed by an earlier error.") from error
            except _TROUBLE as error:
                self._recover(error)
                return None
        return row and row[0]

    def close(self) -> None:
        with self._lock, suppress(sqlite3.Error):  # Uncommitted work is merely redone.
            self._file.commit()
        self._file.close()


class Checkpoint(NamedTuple):
    """The records under one name. The first name is a digest of all that decides the results."""

    store: Store
    prefix: str

    def within(self, name: str) -> "Checkpoint":
        return Checkpoint(self.store, f"{self.prefix}/{name}")

    def load(self, name: str) -> Arrays | None:
        """None if the record is absent or damaged."""
        key = f"{self.prefix}/{name}"
        return _unpack(key, self.store.run("SELECT body FROM records WHERE key = ?", key))

    def save(self, name: str, arrays: Arrays, seconds: float) -> None:
        key = f"{self.prefix}/{name}"
        self.store.run(
            "REPLACE INTO records VALUES (?, ?)", key, _pack(key, arrays), seconds=seconds
        )

    def condense(self, name: str, compute: Callable[[], Arrays]) -> Arrays:
        """Keep a stage's outcome in place of the many records within it."""
        if (arrays := self.load(name)) is None:
            self.save(name, arrays := compute(), seconds=0.0)
            inside = f"{self.prefix}/{name}/"
            statement = "DELETE FROM records WHERE key >= ? AND key < ?"
            self.store.run(statement, inside, inside + "~", seconds=_AT_RISK / 4)
        return arrays


@cache
def engine_digest() -> str:
    """Changes with any of the engine's sources, so that two versions' work is never mixed."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    return hashlib.sha256(b"".join(sources)).hexdigest()[:12]
