"""Features that a selector must keep, whatever it makes of them."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

from numpy.typing import NDArray

from foldwise.errors import InputError
from foldwise_engine.results import Unsupported

Force = Iterable[int | str] | int | str | None
Names = Sequence[str] | NDArray | None

FORCE_RULE = {"force": ["array-like", Integral, str, None]}  # For `_parameter_constraints`.


def resolve_forced(force: Force, n_features: int, feature_names: Names) -> tuple[int, ...]:
    """Turn a selector's `force` into column indices, in the order given and without repeats.

    Indices and names refer to the columns that reach the selector, which after another step
    need not be those of the table. A negative index counts from the end.
    """
    entries = _list_entries(force)
    return tuple(dict.fromkeys(_column(entry, n_features, feature_names) for entry in entries))


def _column(entry: Any, n_features: int, feature_names: Names) -> int:
    if isinstance(entry, str):
        if feature_names is None:
            raise InputError(
                f"force names the column '{entry}', but the columns that reach the selector "
                "have no names. Give indices, or pass a data frame and call "
                "set_output(transform='pandas') on the earlier steps."
            )
        if entry not in feature_names:
            raise InputError(
                f"force names the column '{entry}', which does not reach the selector."
            )
        return list(feature_names).index(entry)
    if not _is_index(entry):
        raise InputError(f"force takes column indices or names, not {entry!r}.")
    if not -n_features <= int(entry) < n_features:
        raise InputError(
            f"force holds the index {entry}, but only {n_features} columns reach the selector."
        )
    return int(entry) % n_features


def require_room(forced: tuple[int, ...], n_kept: int) -> None:
    """Forced features count towards the number kept, so that number cannot be smaller."""
    if len(forced) > n_kept:
        raise InputError(
            f"force holds {len(forced)} features, but only {n_kept} are to be kept. "
            "Forced features count towards that number."
        )


def read_forced_places(force: Force) -> tuple[int, ...]:
    """`force` for an engine step, which checks the indices once it sees the columns.

    Only the real steps can tell which names reach the selector, so names raise Unsupported.
    """
    entries = _list_entries(force)
    if not all(map(_is_index, entries)):
        raise Unsupported("the engine takes forced features by index")
    return tuple(dict.fromkeys(map(int, entries)))


def _list_entries(force: Force) -> list[Any]:
    if force is None:
        return []
    return list(force) if isinstance(force, Iterable) and not isinstance(force, str) else [force]


def _is_index(entry: object) -> bool:
    return isinstance(entry, Integral) and not isinstance(entry, bool)
