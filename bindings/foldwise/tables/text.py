"""A file's text, whichever program saved it."""

import gzip
import zlib
from os import PathLike
from pathlib import Path

import charset_normalizer

from foldwise.errors import InputError

GZIP_MAGIC = b"\x1f\x8b"
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # Given a free choice, Western files are misread.


def read_text(path: str | PathLike[str]) -> str:
    """Return the text of a UTF-8, UTF-16 or Windows-1252 file, gzipped or not."""
    try:
        data = Path(path).read_bytes()
        if data.startswith(GZIP_MAGIC):
            data = gzip.decompress(data)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} is a damaged or cut-off gzip file. Copy it again.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    matches = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, threshold=1.0)
    # Not best(), which ranks Windows-1252 above valid UTF-8 that holds signs such as '≥'.
    match = min(matches, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if match is None or "\0" in (text := str(match)):
        raise InputError(f"{path} is not a text file. Save it as text in UTF-8.")
    return text
