"""Columns found by name or by pattern."""

import difflib
import fnmatch
import re
from collections import Counter
from collections.abc import Sequence

from foldwise.errors import InputError
from foldwise.tables.spelling import fold, tidy
from foldwise.tables.wording import count, listing

MAX_ABSENT = 200
MAX_COMPARED = 20_000  # Measuring likeness takes long on a wide table.


def fold_all(names: Sequence[str]) -> str:
    """Fold tidy names in one call. Each has a zero byte on both sides."""
    return fold("\0".join(["", *names, ""]))


def find_columns(names: Sequence[str], wanted: str) -> list[int]:
    """Return the columns with this name, or else those that differ only in case and padding."""
    if (wanted := tidy(wanted)) not in names:
        wanted, folded = fold(wanted), fold_all(names)
        names = folded.split("\0")[1:-1] if f"\0{wanted}\0" in folded else []
    return [column for column, name in enumerate(names) if name == wanted]


def match_columns(names: Sequence[str], pattern: str) -> list[int]:
    """Match a shell-style pattern, unless it is itself a name, as 'V20 [%]' may be."""
    if columns := find_columns(names, pattern):
        return columns
    matches = re.compile(fnmatch.translate(fold(pattern))).match
    return [i for i, name in enumerate(fold_all(names).split("\0")[1:-1]) if matches(name)]


def one_column(source: str, names: Sequence[str], wanted: str) -> int:
    if not (columns := find_columns(names, wanted)):
        raise unknown_column(source, names, wanted)
    column, *others = columns
    if others:
        raise InputError(
            f"{source}: columns {column + 1} and {others[0] + 1} are both called "
            f"'{wanted}'. Rename the one that you do not mean."
        )
    return column


def locate_columns(source: str, names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """Find a model's features, forgiving letter case where only one column could be meant."""
    numbered, repeated = number_repeats(names)
    known = set(wanted)
    if doubled := [name for name in repeated if name in known and f"{name} (2)" not in known]:
        raise InputError(f"{source} has {listing(doubled)} twice. Remove the columns not meant.")
    exact = {name: column for column, name in enumerate(numbered)}
    spare = [name for name in exact if name not in known]
    copies = Counter(map(fold, spare))
    loose = {fold(name): exact[name] for name in spare if copies[fold(name)] == 1}
    columns = [exact[name] if name in exact else loose.pop(fold(name), -1) for name in wanted]
    if absent := [name for name, column in zip(wanted, columns, strict=True) if column < 0]:
        raise absent_features(source, absent)
    return columns


def absent_features(source: str, absent: Sequence[str]) -> InputError:
    return InputError(
        f"{source} lacks {count(len(absent), 'column')} that the model needs: "
        f"{listing(absent, MAX_ABSENT)}. Add or rename them; empty cells are allowed."
    )


def unknown_column(source: str, names: Sequence[str], wanted: str, more: str = "") -> InputError:
    """Word the error for a column that is not there, with the names that come closest."""
    spellings = {fold(name): name for name in names if name}
    folded = fold(wanted)
    near = difflib.get_close_matches(folded, list(spellings)[-MAX_COMPARED:])
    near += [spelling for spelling in spellings if folded in spelling]
    hint = (
        f"Did you mean {listing([spellings[name] for name in dict.fromkeys(near)])}?"
        if near
        else f"Its columns are {listing(list(spellings.values()))}."
    )
    return InputError(f"{source} has no column '{wanted}'. {hint} {more}".strip())


def number_repeats(names: Sequence[str]) -> tuple[list[str], list[str]]:
    """Tell equal names apart as 'dose', 'dose (2)'; also return the names that were repeated."""
    taken = set(names)
    if len(taken) == len(names):
        return list(names), []
    copies: Counter[str] = Counter()
    distinct = []
    for name in names:
        copies[name] += bool(name)
        while copies[name] > 1 and f"{name} ({copies[name]})" in taken:
            copies[name] += 1
        distinct.append(name if copies[name] < 2 else f"{name} ({copies[name]})")
    return distinct, [name for name, n in copies.items() if n > 1]
