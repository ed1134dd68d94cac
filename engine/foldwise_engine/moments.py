"""Each feature's count, mean, spread and range over some rows, by class, in one pass."""

from typing import NamedTuple

import numpy as np

from foldwise_engine.jit import Floats, Ints, kernel, read_only

_BLOCK = 512  # Features summed at a time, so that their totals stay in cache.


class Moments(NamedTuple):
    """Of the values that are not missing."""

    counts: Floats  # (n_classes, n_features), like the next two.
    means: Floats
    squares: Floats  # Sums of squared deviations from the class's mean.
    low: Floats  # (n_features,)
    high: Floats

    def mean(self) -> Floats:
        """Over all classes; exact for a constant feature, and 0 for one with no values."""
        sums = (self.counts * self.means).sum(axis=0)
        counts = self.counts.sum(axis=0)
        return np.where(counts > 0, np.clip(sums / np.maximum(counts, 1), self.low, self.high), 0.0)

    def between(self) -> Floats:
        """The sum of squares between classes."""
        return (self.counts * (self.means - self.mean()) ** 2).sum(axis=0)

    def variance(self) -> Floats:
        return (self.squares.sum(axis=0) + self.between()) / np.maximum(self.counts.sum(axis=0), 1)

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
def _measure(values: Floats, rows: Ints, labels: Ints, origins: Floats, out: Moments) -> None:
    for start in range(0, values.shape[1], _BLOCK):
        block = slice(start, start + _BLOCK)
        low, high = out.low[block], out.high[block]
        for row in rows:
            label, x = labels[row], values[row][block]
            counts, origin = out.counts[label][block], origins[label]
            sums, squares = out.means[label][block], out.squares[label][block]
            # Sums are taken from each class's first value, so they lose no digits to an offset.
            for f in range(len(x)):
                origin[f] = origin[f] if counts[f] > 0.0 else x[f]
                counts[f] += x[f] == x[f]
            for f in range(len(x)):
                deviation = x[f] - origin[f] if x[f] == x[f] else 0.0
                sums[f] += deviation
                squares[f] += deviation * deviation
            for f in range(len(x)):
                low[f] = x[f] if x[f] < low[f] else low[f]
                high[f] = x[f] if x[f] > high[f] else high[f]
        for label in range(len(origins)):
            counts, origin = out.counts[label][block], origins[label]
            sums, squares = out.means[label][block], out.squares[label][block]
            for f in range(len(low)):
                if counts[f] > 0.0:
                    offset = sums[f] / counts[f]
                    squares[f] = max(squares[f] - offset * sums[f], 0.0)
                    sums[f] = origin[f] + offset


def measure(values: Floats, rows: Ints, labels: Ints, n_classes: int) -> Moments:
    n_features = values.shape[1]
    counts, means, squares = np.zeros((3, n_classes, n_features))
    out = Moments(counts, means, squares, np.full(n_features, np.inf), np.full(n_features, -np.inf))
    _measure(read_only(values), rows, labels, np.zeros((n_classes, _BLOCK)), out)
    return out
