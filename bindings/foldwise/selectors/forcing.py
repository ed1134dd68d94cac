"""Features that a selector must keep, whatever it makes of them."""

from collections.abc import Iterable, Sequence
from numbers import Integral

from numpy.typing import NDArray

from foldwise.errors import InputError

Force = Iterable[int | str] | int | str | None
Names = Sequence[str] | NDArray | None


def resolve_forced(force: Force, n_features: int, feature_names: Names) -> tuple[int, ...]:
    """Turn a selector's `force` into column indices, in the order given and without repeats.

    Indices and names refer to the columns that reach the selector, which after another step
    need not be those of the table. A negative index counts from the end.
    """
    if force is None:
        return ()
    entries = force if isinstance(force, Iterable) and not isinstance(force, str) else [force]
    return tuple(dict.fromkeys(_column(entry, n_features, feature_names) for entry in entries))


def _column(entry: object, n_features: int, feature_names: Names) -> int:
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
    if isinstance(entry, bool) or not isinstance(entry, Integral):
        raise InputError(f"force takes column indices or names, not {entry!r}.")
    if not -n_features <= int(entry) < n_features:
        raise InputError(
            f"force holds the index {entry}, but only {n_features} columns reach the selector."
        )
    return int(entry) % n_features
