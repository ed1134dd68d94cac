"""What to look at before trusting a model. The audit only reports; it changes nothing."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from foldwise.tables.schema import Schema
from foldwise.tables.wording import count, listing


class Finding(msgspec.Struct, frozen=True):
    kind: Literal["leak", "constant", "duplicate", "contradiction"]
    text: str
    columns: list[str] = []
    rows: list[int] = []  # Places in `Table.values`.


def audit(
    values: NDArray[np.float64],
    labels: NDArray[np.int64],
    schema: Schema,
    names: Sequence[str],
    place: Callable[[int], str],
) -> Iterator[Finding]:
    from foldwise.tables.leaks import find_leaks
    from foldwise.tables.profile import measure

    profile = measure(values, labels, len(schema.classes))
    seen: set[str] = set()
    for columns, reason in find_leaks(values, labels, profile, names, schema.outcome):
        if leaks := [name for name in _features(schema, columns) if name not in seen]:
            seen.update(leaks)
            text = (
                f"{listing(leaks)} may give the outcome away: {reason}. Unless it is known when "
                "the prediction is made, leave it out with --drop."
            )
            yield Finding("leak", text, leaks)

    is_constant = profile.low.min(axis=0) == profile.high.max(axis=0)
    if constant := [names[column] for column in np.flatnonzero(is_constant).tolist()]:
        text = f"Constant, so of no use to a model: {listing(constant)}."
        yield Finding("constant", text, constant)

    varying = np.flatnonzero(~is_constant)
    copies, originals = (varying[found] for found in _repeats(profile.column_hashes[varying]))
    if repeated := [names[column] for column in copies.tolist()]:
        text = (
            f"Copies of an earlier column, as '{repeated[0]}' is of '{names[originals[0]]}': "
            f"{listing(repeated)}."
        )
        yield Finding("duplicate", text, repeated)

    copies, originals = _repeats(profile.row_hashes)
    if (differs := labels[copies] != labels[originals]).any():
        is_involved = np.isin(profile.row_hashes, profile.row_hashes[copies[differs]])
        text = (
            f"{count(is_involved.sum(), 'row')} have the same features as a row of another class, "
            f"such as {place(originals[differs][0])} and {place(copies[differs][0])}."
        )
        yield Finding("contradiction", text, rows=np.flatnonzero(is_involved).tolist())


def _features(schema: Schema, columns: NDArray[np.intp]) -> list[str]:
    """Name the table's own columns, which --drop takes, and not their indicators."""
    sources = schema.sources if columns.size else []
    return list(dict.fromkeys(schema.features[sources[column].feature] for column in columns))


def _repeats(hashes: NDArray[np.uint64]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the places whose hash came before, and where it first did."""
    ordered = np.sort(hashes)
    suspects = np.flatnonzero(np.isin(hashes, ordered[1:][ordered[1:] == ordered[:-1]]))
    _, first, group = np.unique(hashes[suspects], return_index=True, return_inverse=True)
    originals = suspects[first[group]]
    return suspects[originals != suspects], originals[originals != suspects]
