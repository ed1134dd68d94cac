"""One message for a binary file that its library cannot read."""

from collections.abc import Iterator
from contextlib import contextmanager

from foldwise.errors import InputError


@contextmanager
def refusing_damage(source: str, kind: str, way_out: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Damage surfaces as almost any exception.
        reason = str(error).strip().partition("\n")[0][:120].rstrip(".")
        raise InputError(f"{source} cannot be read as {kind} ({reason}). {way_out}") from error
