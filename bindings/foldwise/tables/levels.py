"""The distinct values of a column of labels or categories."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foldwise.tables.spelling import MISSING, fold, number, tidy
from foldwise.tables.wording import listing


@dataclass(frozen=True)
class Levels:
    """A column as codes into its levels, which are sorted with numbers first."""

    names: list[str]
    codes: NDArray[np.int64]  # -1 where the cell is missing.
    notes: list[str]


def level_key(cell: str) -> tuple[float, str]:
    """Return what '1' shares with '1.0', and 'Male' with ' MALE.'; it also sorts levels."""
    value = number(cell)
    return (math.inf, fold(cell).removesuffix(".")) if math.isnan(value) else (value, "")


def match_levels(levels: Levels, known: Sequence[str]) -> NDArray[np.int64]:
    """Recode a column into known levels: -1 where it is missing, `len(known)` where it is new."""
    places = {level_key(name): code for code, name in enumerate(known)}
    return np.array([places.get(level_key(n), len(known)) for n in levels.names] + [-1])[
        levels.codes
    ]


def read_levels(column: NDArray, name: str, declared: Sequence[str] = ()) -> Levels:
    """Group a column's cells into levels, each named by its most common spelling."""
    cells = column.tolist()
    counts = Counter(cells)
    # Beside a plus, as in receptor status, a dash means negative.
    missing = MISSING - {"-"} if "+" in map(str.strip, counts) else MISSING
    missing -= set(map(fold, declared)) - {"", "?"}
    keys = {cell: level_key(cell) for cell in counts if fold(cell) not in missing}
    spellings: defaultdict[tuple[float, str], Counter[str]] = defaultdict(Counter)
    for cell, key in keys.items():
        value, word = key
        spellings[key][tidy(cell) if word else f"{value + 0:.15g}"] += counts[cell]

    order = {key: code for code, key in enumerate(sorted(spellings))}
    codes = {cell: order[key] for cell, key in keys.items()}
    names = [max(sorted(spellings[key]), key=spellings[key].__getitem__) for key in order]
    merged = [spelling for key in order if len(spellings[key]) > 1 for spelling in spellings[key]]
    notes = [f"Like spellings in '{name}' are merged: {listing(merged)}."] if merged else []
    return Levels(names, np.array([codes.get(cell, -1) for cell in cells], np.int64), notes)
