"""Chi2 (Liu and Setiono, ICTAI 1995): merge intervals for as long as the classes stay apart.

The inconsistency rate is the share of rows outside the commonest class of those that agree with
them on every bin. The significance level of ChiMerge falls in steps, first for all features at once
and then for each in turn. A step that takes the rate above its limit is undone, and in the second
phase freezes its feature. It stops when every feature is frozen or has one interval.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldwise_engine.cancel import is_raised
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats, Ints, kernel, subroutine
from foldwise_engine.plan import Ranking
from foldwise_engine.selection.chimerge import Boundaries, merge_intervals
from foldwise_engine.selection.contingency import CHI_SQUARED, score_bins
from foldwise_engine.selection.discretise import Bins
from foldwise_engine.selection.forced import locate_forced, put_first
from foldwise_engine.selection.ordering import Codes
from foldwise_engine.workers import Worker

_UNMERGED = -0.5  # A threshold that joins only equal values.
_FIRST_LEVELS = 0.5, 0.1, 0.05, 0.01, 0.005
_LAST_EXPONENT = 300  # Smaller levels underflow.


def _critical_values(levels: Floats | float, n_classes: int) -> Floats:
    from scipy import special  # Slow to import, and few runs need it.

    return special.chdtri(max(n_classes - 1, 1), levels)


@lru_cache(maxsize=8)
def list_thresholds(n_rows: int, n_classes: int) -> Floats:
    """Critical values for 0.5, ..., 0.005, 0.001, 0.0001, ..., until no table can exceed them."""
    levels = np.concatenate([_FIRST_LEVELS, 10.0 ** -np.arange(3, _LAST_EXPONENT)])
    # Further out, invert the asymptotic series of the tail by fixed-point iteration.
    shape = max(n_classes - 1, 1) / 2
    depth = math.log(10) * np.arange(_LAST_EXPONENT, n_rows // 4 + n_classes) - math.lgamma(shape)
    half = np.maximum(depth, shape)
    for _ in range(12):
        series = (shape - 1) / half * (1 + (shape - 2) / half * (1 + (shape - 3) / half))
        half = depth + (shape - 1) * np.log(half) + np.log1p(series)
    return np.concatenate([_critical_values(levels, n_classes), 2 * half])


class _Groups(NamedTuple):
    """Rows agree on every bin if their keys are equal: XORs of a 64-bit hash of each bin."""

    labels: Codes
    keys: NDArray[np.uint64]  # (n_places,)
    slots: Ints  # A hash table of the first place with each key; a power of two long.
    tallies: Ints  # (n_places, n_classes + 1) By first place: the largest count, then each class's.
    weakest: Floats  # (n_features,) The strength of the next boundary to go.


@subroutine
def _scramble(number: int) -> np.uint64:
    """The output function of SplitMix64."""
    x = np.uint64(number) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@subroutine
def _toggle(boundaries: Boundaries, feature: int, threshold: float, groups: _Groups) -> None:
    """Add a feature's bins at this threshold to the keys, or take them out again.

    A gap is a value of its own, unless the feature has one interval and so says nothing.
    """
    strengths = boundaries.strengths[feature][: boundaries.sizes[feature]]
    weakest, is_cut = np.inf, False
    for strength in strengths:
        weakest = min(weakest, strength if strength > threshold else np.inf)
        is_cut |= strength > threshold
    groups.weakest[feature], start = weakest, 1
    for t in range(len(strengths) if is_cut else 0):
        start = t + 1 if strengths[t] > threshold else start
        groups.keys[boundaries.places[feature, t]] ^= _scramble((feature << 32) + start)


@subroutine
def _count_inconsistent(groups: _Groups) -> int:
    labels, keys, slots, tallies, _ = groups
    for slot in range(len(slots)):
        slots[slot] = -1
    count, mask = len(keys), len(slots) - 1
    for place, key in enumerate(keys):
        slot = int(np.int64(key)) & mask
        while slots[slot] >= 0 and keys[slots[slot]] != key:
            slot = (slot + 1) & mask
        if slots[slot] < 0:
            slots[slot] = place
            for label in range(tallies.shape[1]):
                tallies[place, label] = 0
        tally = tallies[slots[slot]]
        tally[labels[place]] += 1
        if tally[labels[place]] > tally[0]:
            tally[0] += 1
            count -= 1
    return count


@subroutine
def _move(boundaries: Boundaries, feature: int, old: float, new: float, groups: _Groups) -> None:
    _toggle(boundaries, feature, old, groups)
    _toggle(boundaries, feature, new, groups)


@kernel
def _coarsen(
    boundaries: Boundaries,
    thresholds: Floats,
    allowed: float,
    groups: _Groups,
    cancel: Ints,
    own: Floats,
) -> None:
    """Raise each feature's `own` threshold while at most `allowed` rows are inconsistent."""
    for feature in range(len(own)):
        _toggle(boundaries, feature, own[feature], groups)
    level = 0
    while level < len(thresholds) and not is_raised(cancel):
        new, is_changed = thresholds[level], False
        for feature, old in enumerate(own):
            if groups.weakest[feature] <= new:
                _move(boundaries, feature, old, new, groups)
                is_changed = True
        if is_changed and _count_inconsistent(groups) > allowed:
            for feature, old in enumerate(own):
                _move(boundaries, feature, new, old, groups)
            break
        for feature in range(len(own)):
            own[feature] = new
        level += 1
    for new in thresholds[level:]:
        for feature, old in enumerate(own):
            if groups.weakest[feature] <= new and not is_raised(cancel):
                _move(boundaries, feature, old, new, groups)
                if _count_inconsistent(groups) <= allowed:
                    own[feature] = new
                else:
                    _move(boundaries, feature, new, old, groups)
                    groups.weakest[feature] = np.inf  # Frozen.


@kernel
def _write_bins(boundaries: Boundaries, thresholds: Floats, bins: Bins) -> None:
    for feature, size in enumerate(boundaries.sizes):
        code = 1
        for t in range(size):
            code += boundaries.strengths[feature, t] > thresholds[feature]
            bins.codes[feature, boundaries.places[feature, t]] = code
        bins.counts[feature] = code


class Merged(NamedTuple):
    bins: Bins
    scores: Floats  # (n_features,) Chi-squared on those bins.
    ranking: Ints  # Forced features, then those with several bins, best first.


@dataclass(frozen=True)
class MergeIntervals(Ranking):
    """Keep up to k of the features that merging leaves more than one interval."""

    inconsistency: float = 0.05
    alpha: float | None = None  # If given, ChiMerge at this level replaces the search.
    forced: tuple[int, ...] = ()

    def _merge(self, fold: Fold, worker: Worker) -> Merged:
        bins = Bins.blank(fold)
        (width, size), n_classes = bins.codes.shape, bins.n_classes
        boundaries, own = merge_intervals(fold, bins, worker), np.full(width, _UNMERGED)
        if self.alpha is not None:
            own[:] = _critical_values(self.alpha, n_classes)
        elif width:
            slots = np.empty(2 << size.bit_length(), np.int64)
            tallies = np.empty((size, n_classes + 1), np.int64)
            groups = _Groups(
                bins.labels, np.zeros(size, np.uint64), slots, tallies, np.empty(width)
            )
            thresholds, allowed = list_thresholds(size, n_classes), self.inconsistency * size + 1e-9
            _coarsen(boundaries, thresholds, allowed, groups, worker.cancel, own)
            worker.check_cancelled()
        _write_bins(boundaries, own, bins)
        scores, left = score_bins(bins)[CHI_SQUARED], np.flatnonzero(bins.counts > 1)
        ranking = left[np.argsort(-scores[left], kind="stable")]
        return Merged(bins, scores, put_first(locate_forced(self.forced, fold), ranking))

    def merge(self, fold: Fold, worker: Worker) -> Merged:
        return fold.memo.get(replace(self, k=0), partial(self._merge, fold, worker))

    def apply(self, fold: Fold, worker: Worker) -> Fold:
        fold = fold.in_table_order()
        return replace(fold, columns=fold.columns[self.merge(fold, worker).ranking[: self.k]])
