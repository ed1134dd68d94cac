"""A file's text, whichever program saved it."""

import gzip
import io
import zlib
from os import PathLike
from pathlib import Path

import charset_normalizer

from foldwise.errors import InputError
from foldwise.tables.room import require_room

GZIP_MAGIC = b"\x1f\x8b"
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # Given a free choice, Western files are misread.
CHUNK_BYTES = 1 << 25
COPIES = 3  # The text, its cells and the finished table are about the same size.


def read_text(path: str | PathLike[str]) -> str:
    """Return the text of a UTF-8, UTF-16 or Windows-1252 file, gzipped or not."""
    return read_utf8(path).decode()


def read_utf8(path: str | PathLike[str]) -> bytes:
    """Return the same text in UTF-8."""
    data = read_bytes(path)
    if not data.isascii():  # Spares the largest tables, which are digits, several copies.
        matches = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, threshold=1.0)
        # Not best(), which ranks Windows-1252 above valid UTF-8 that holds signs such as '≥'.
        match = min(matches, key=lambda match: ENCODINGS.index(match.encoding), default=None)
        data = b"\0" if match is None else str(match).encode()
    if b"\0" in data:
        raise InputError(f"{path} is not a text file. Save it as text in UTF-8.")
    return data


def read_bytes(path: str | PathLike[str]) -> bytes:
    """Return a file's content, unpacked if it is gzipped."""
    try:
        require_room(path, COPIES * Path(path).stat().st_size)
        data = Path(path).read_bytes()
        return _unpack(path, data) if data.startswith(GZIP_MAGIC) else data
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} is a damaged or cut-off gzip file. Copy it again.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def _unpack(path: str | PathLike[str], data: bytes) -> bytes:
    packed, unpacked = io.BytesIO(data), io.BytesIO()
    with gzip.open(packed) as file:
        while unpacked.write(file.read(CHUNK_BYTES)):
            # The size that gzip records wraps at 4 GB, so it is projected from the part read.
            require_room(path, COPIES * unpacked.tell() * len(data) / packed.tell())
    return unpacked.getvalue()
