"""Drawing splits. Rows of one group, and copies of one row, always stay on the same side."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from foldwise_engine.data import Split
from foldwise_engine.jit import Flags, Ints

_LEAST_UNITS = 3  # Of each class: with one tested and one dropped for balance, one must train.


class TooFewRows(ValueError):
    """A class is in too few rows, or groups, for the splits that were asked for."""

    def __init__(self, label: int, found: int, needed: int, purpose: str) -> None:
        super().__init__(label, found, needed, purpose)
        self.label, self.found, self.needed, self.purpose = label, found, needed, purpose


class Scheme(NamedTuple):
    kind: Literal["folds", "leave-one-out", "bootstrap"] = "folds"
    n_folds: int = 10
    n_repeats: int = 1  # For the bootstrap, the number of samples.


def count_by_unit(labels: Ints, units: Ints) -> Ints:
    """Each unit's rows of each class: (n_units, n_classes). A unit is a group, or else a row."""
    counts = np.zeros((units.max() + 1, labels.max() + 1), np.int64)
    np.add.at(counts, (units, labels), 1)
    return counts


def require_units(labels: Ints, units: Ints, needed: int, purpose: str) -> None:
    found = np.count_nonzero(count_by_unit(labels, units), axis=0)
    if found.min() < needed:
        raise TooFewRows(int(found.argmin()), int(found.min()), needed, purpose)


def deal_units(labels: Ints, units: Ints, n_folds: int, generator: np.random.Generator) -> Ints:
    """Give each row a fold, spreading every class as evenly as whole units allow."""
    counts = count_by_unit(labels, units)
    order = generator.permutation(len(counts))
    fold_of = np.empty(len(counts), np.int64)
    if counts.sum(axis=1).max() == 1:
        by_class = order[np.argsort(counts[order].argmax(axis=1), kind="stable")]
        fold_of[by_class] = np.arange(len(counts)) % n_folds
        return fold_of[units]
    # Place the weightiest units first, each in the fold that has least of its classes.
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    held = np.zeros((n_folds, counts.shape[1]))
    for unit in order[np.argsort(-shares[order].max(axis=1), kind="stable")]:
        fold_of[unit] = np.lexsort([held.sum(axis=1), (held * shares[unit]).sum(axis=1)])[0]
        held[fold_of[unit]] += shares[unit]
    return fold_of[units]


def _hold_out(is_test: Flags) -> Split:
    return Split(np.flatnonzero(~is_test), np.flatnonzero(is_test))


def _leave_one_out(labels: Ints, units: Ints, generator: np.random.Generator) -> list[Split]:
    """Where units hold one class, trim the training sets to equal class counts.

    Otherwise leaving a row out tilts the intercept against its own class, and pooled scores rank
    backwards.
    """
    counts = count_by_unit(labels, units)
    splits = [_hold_out(units == unit) for unit in range(len(counts))]
    if has_mixed_splits(labels, splits):
        return splits
    for number, (train, test) in enumerate(splits):
        surplus = counts.max(axis=0) - counts[number]
        dropped = [
            generator.choice(np.flatnonzero(labels[train] == label), surplus[label], replace=False)
            for label in range(len(surplus))
        ]
        splits[number] = Split(np.delete(train, np.concatenate(dropped)), test)
    return splits


def _bootstrap(labels: Ints, units: Ints, generator: np.random.Generator) -> Split:
    """Draw units with replacement, until every class trains and something is left to test."""
    while True:
        copies = draw_copies(units, generator)
        if (copies == 0).any() and np.bincount(labels, copies).all():
            return Split(np.repeat(np.arange(len(labels)), copies), np.flatnonzero(copies == 0))


def draw_copies(units: Ints, generator: np.random.Generator) -> Ints:
    """How often each row is in one bootstrap sample of units."""
    n_units = units.max() + 1
    return np.bincount(generator.integers(n_units, size=n_units), minlength=n_units)[units]


def draw_splits(scheme: Scheme, labels: Ints, units: Ints, seed: Any) -> list[Split]:
    """`units` numbers each row's group from 0."""
    generator = np.random.default_rng(seed)
    if scheme.kind == "folds":
        require_units(labels, units, scheme.n_folds, f"{scheme.n_folds} folds")
        deals = (
            deal_units(labels, units, scheme.n_folds, generator) for _ in range(scheme.n_repeats)
        )
        return [_hold_out(dealt == fold) for dealt in deals for fold in range(scheme.n_folds)]
    require_units(labels, units, _LEAST_UNITS, f"{scheme.kind} validation")
    if scheme.kind == "leave-one-out":
        return _leave_one_out(labels, units, generator)
    return [_bootstrap(labels, units, generator) for _ in range(scheme.n_repeats)]


def stratified_folds(labels: Ints, n_folds: int, n_repeats: int, seed: int) -> list[Split]:
    """For each repeat, shuffle the rows, group them by class and deal them to the folds in turn."""
    return draw_splits(Scheme("folds", n_folds, n_repeats), labels, np.arange(len(labels)), seed)


def has_mixed_splits(labels: Ints, splits: Sequence[Split]) -> bool:
    """Whether most test rows share their split with another class, and can be ranked within it."""
    mixed = sum(len(test) for _, test in splits if (labels[test] != labels[test[:1]]).any())
    return 2 * mixed >= sum(len(test) for _, test in splits)


def number_repeats(splits: Sequence[Split], n_rows: int) -> Ints:
    """Each split's repeat. A new one starts where a row would be tested a second time."""
    last_tested = np.full(n_rows, -1)
    repeats, repeat = np.empty(len(splits), np.int64), 0
    for index, split in enumerate(splits):
        repeat += bool((last_tested[split.test] == repeat).any())
        repeats[index] = last_tested[split.test] = repeat
    return repeats
