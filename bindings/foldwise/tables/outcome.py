"""The outcome column as class labels, with the event stated and never guessed."""

import math
import operator
import re

import numpy as np
from numpy.typing import NDArray

from foldwise.errors import InputError
from foldwise.tables.grid import Grid
from foldwise.tables.levels import Levels, level_key, match_levels, read_levels
from foldwise.tables.schema import Rule
from foldwise.tables.spelling import RELATION, fold, number
from foldwise.tables.wording import count, listing

MAX_GRADES = 20
SELF_EVIDENT = (["0", "1"], ["false", "true"])
THRESHOLD = re.compile(rf"\s*({RELATION})\s*(.+?)\s*")
COMPARISONS = {  # Each relation's test, and the relation of the other class.
    ">=": (operator.ge, "<"),
    ">": (operator.gt, "<="),
    "<=": (operator.le, ">"),
    "<": (operator.lt, ">="),
}


def read_outcome(grid: Grid, column: int, event: str | None) -> tuple[Levels, Rule]:
    """Return the classes and each row's class, of two the event second, and the rule used."""
    name = grid.names[column]
    subject = f"{grid.source}: the outcome '{name}'"
    levels = read_levels(grid.cells[:, column], name, grid.declared.get(name, ()))
    classes = levels.names
    if len(classes) < 2:
        found = f"only one class, '{classes[0]}'" if classes else "no values"
        raise InputError(f"{subject} has {found}. A model needs rows of at least two classes.")

    # A label wins over a threshold, because classes may be called '<50' and '>=50'.
    is_event = np.array([event is not None and level_key(c) == level_key(event) for c in classes])
    if event and not is_event.any() and (threshold := THRESHOLD.fullmatch(event)):
        return _cut(grid, column, levels, *threshold.groups()), "threshold"
    _require_classes(subject, levels)
    if event is None:
        if len(classes) == 2 and [fold(label) for label in classes] not in SELF_EVIDENT:
            raise InputError(
                f"{subject} has the classes {listing(classes)}. Say which is the event, "
                f"for example --event '{classes[1]}'."
            )
        return levels, "labels"
    if not is_event.any():
        raise InputError(
            f"{subject} has no class '{event}'. Give --event one of {listing(classes)}."
        )
    chosen = classes[is_event.argmax()]
    rest = classes[is_event.argmin()] if len(classes) == 2 else f"not {chosen}"
    return _binary(levels, is_event, [rest, chosen]), "labels" if len(classes) == 2 else "rest"


def read_outcome_like(grid: Grid, column: int, classes: list[str], rule: Rule) -> NDArray[np.int64]:
    """Return each row's class among those of an earlier table, or -1 where it has none."""
    levels = read_levels(grid.cells[:, column], grid.names[column], classes)
    if rule == "threshold" and (threshold := THRESHOLD.fullmatch(classes[1])):
        is_event = _compare(grid, column, levels, *threshold.groups())
        return np.append(is_event, -1)[levels.codes]
    codes = match_levels(levels, classes)
    is_new = codes == len(classes)
    if rule == "labels" and is_new.any():
        why = f"is not among the model's classes, {listing(classes)}. Recode or empty the cell."
        raise grid.refuse(is_new.argmax(), column, why)
    return np.where(is_new, 0, codes)


def _require_classes(subject: str, levels: Levels) -> None:
    """Refuse measurements and identifiers, whose every value would pass for a class."""
    values = np.array([number(label) for label in levels.names])
    grades = values[~np.isnan(values)]
    is_sparse = len(values) > max(2, (levels.codes >= 0).sum() / 2)
    if len(grades) > MAX_GRADES or (is_sparse and len(grades) == len(values)):
        raise InputError(
            f"{subject} looks continuous, with {len(values)} values from {grades[0]:g} to "
            f"{grades[-1]:g}. Make it binary with a threshold, for example "
            f"--event '>={grades[len(grades) // 2]:g}'."
        )
    if is_sparse:
        raise InputError(
            f"{subject} has {len(values)} different values ({listing(levels.names)}), too many "
            "for its rows to be classes. Check that --outcome names the right column, and "
            "add --transpose if it names a row."
        )


def _cut(grid: Grid, column: int, levels: Levels, relation: str, limit: str) -> Levels:
    relation = relation.replace("≥", ">=").replace("≤", "<=")
    event = relation + limit
    if math.isnan(number(limit)):
        raise InputError(f"--event '{event}' needs a plain number, for example '{relation}2'.")
    is_event = _compare(grid, column, levels, relation, limit)
    if is_event.all() or not is_event.any():
        raise InputError(
            f"{grid.source}: --event '{event}' leaves only one class, because "
            f"'{grid.names[column]}' runs from {levels.names[0]} to {levels.names[-1]}. "
            "Choose a threshold within that range."
        )
    return _binary(levels, is_event, [COMPARISONS[relation][1] + limit, event])


def _compare(
    grid: Grid, column: int, levels: Levels, relation: str, limit: str
) -> NDArray[np.bool_]:
    grades = np.array([number(label) for label in levels.names])
    if np.isnan(grades).any():
        row = np.isin(levels.codes, np.flatnonzero(np.isnan(grades))).argmax()
        why = f"is not a plain number, as the event '{relation}{limit}' needs. Correct the cell."
        raise grid.refuse(row, column, why)
    return COMPARISONS[relation][0](grades, number(limit))


def _binary(levels: Levels, is_event: NDArray[np.bool_], classes: list[str]) -> Levels:
    notes = list(levels.notes)
    if len(levels.names) > 2:
        rest = [name for name, chosen in zip(levels.names, is_event, strict=True) if not chosen]
        notes.append(
            f"The event '{classes[1]}' is set against {count(len(rest), 'other value')}: "
            f"{listing(rest)}."
        )
    return Levels(classes, np.where(levels.codes < 0, -1, is_event[levels.codes]), notes)
