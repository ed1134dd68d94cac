"""Each feature's count, mean, spread and range over some rows, by class, in one pass."""

from typing import NamedTuple

import numpy as np

from foldwise_engine.jit import Floats, Ints, kernel, read_only
from foldwise_engine.simd import (
    LANES,
    fma,
    load,
    load_some,
    maximum,
    minimum,
    store,
    where,
    whole_vectors,
)

_BLOCK = 512  # Features summed at a time, so that their totals stay in cache.
_RUN = 16  # Rows read side by side.


class Pooled(NamedTuple):
    """Over all classes, for each feature."""

    mean: Floats  # Exact for a constant feature, and 0 for one with no values.
    between: Floats  # The sum of squares between classes.
    variance: Floats


class Moments(NamedTuple):
    """Of the values that are not missing."""

    counts: Floats  # (n_classes, n_features), like the next two.
    means: Floats
    squares: Floats  # Sums of squared deviations from the class's mean.
    low: Floats  # (n_features,)
    high: Floats

    def pooled(self) -> "Pooled":
        out = Pooled(*np.empty((3, len(self.low))))
        _pool(self, out)
        return out

    def filled(self, class_sizes: Ints, fill: Floats) -> "Moments":
        """The moments once `fill` has taken the place of every missing value."""
        gaps = class_sizes[:, None] - self.counts
        share = gaps / np.maximum(class_sizes, 1)[:, None]
        distance = fill - self.means
        has_gaps = gaps.any(axis=0)
        return Moments(
            self.counts + gaps,
            self.means + share * distance,
            self.squares + self.counts * share * distance**2,
            np.where(has_gaps, np.minimum(self.low, fill), self.low),
            np.where(has_gaps, np.maximum(self.high, fill), self.high),
        )


@kernel
def _pool(moments: Moments, out: Pooled) -> None:
    counts, means, squares, low, high = moments
    for f in range(len(low)):
        count = total = within = between = 0.0
        for label in range(len(counts)):
            count, total = count + counts[label, f], total + counts[label, f] * means[label, f]
        mean = min(max(total / count, low[f]), high[f]) if count else 0.0
        for label in range(len(counts)):
            between += counts[label, f] * (means[label, f] - mean) ** 2
            within += squares[label, f]
        out.mean[f], out.between[f] = mean, between
        out.variance[f] = (within + between) / max(count, 1.0)


@kernel
def _measure(values: Floats, rows: Ints, labels: Ints, origins: Floats, out: Moments) -> None:
    """Rows come by class, so that a run of them is summed in registers. Outputs are padded."""
    n_features = values.shape[1]
    for start in range(0, n_features, _BLOCK):
        end = 0
        while end < len(rows):
            first, label = end, labels[rows[end]]
            while end < min(first + _RUN, len(rows)) and labels[rows[end]] == label:
                end += 1
            for f in range(start, min(start + _BLOCK, n_features), LANES):
                at, near = (label, f), (label, f - start)
                count, origin = load(out.counts, at), load(origins, near)
                sums, squares = load(out.means, at), load(out.squares, at)
                low, high = load(out.low, f), load(out.high, f)
                for r in range(first, end):
                    x = load_some(values, (np.uint64(rows[r]), f), n_features - f)
                    # Sums start from each class's first value, so they lose no digits to an offset.
                    origin, is_known = where(count > 0.0, origin, x), x >= x
                    deviation = where(is_known, x - origin, 0.0)
                    count, sums = count + where(is_known, 1.0, 0.0), sums + deviation
                    squares = fma(deviation, deviation, squares)
                    low, high = minimum(x, low), maximum(x, high)
                store(out.counts, at, count)
                store(origins, near, origin)
                store(out.means, at, sums)
                store(out.squares, at, squares)
                store(out.low, f, low)
                store(out.high, f, high)
        for label in range(len(origins)):
            for f in range(start, min(start + _BLOCK, n_features), LANES):
                at = label, f
                count, sums = load(out.counts, at), load(out.means, at)
                offset = sums / maximum(count, 1.0)
                store(out.squares, at, maximum(0.0, load(out.squares, at) - offset * sums))
                mean = load(origins, (label, f - start)) + offset
                store(out.means, at, where(count > 0.0, mean, 0.0))


def measure(values: Floats, rows: Ints, labels: Ints, n_classes: int) -> Moments:
    n_features = values.shape[1]
    width = whole_vectors(n_features)
    counts, means, squares = np.zeros((3, n_classes, width))
    out = Moments(counts, means, squares, np.full(width, np.inf), np.full(width, -np.inf))
    by_class = rows[np.argsort(labels[rows].astype(np.uint16), kind="stable")]  # A radix sort.
    _measure(read_only(values), by_class, labels, np.zeros((n_classes, _BLOCK)), out)
    return Moments(*(np.ascontiguousarray(part[..., :n_features]) for part in out))
