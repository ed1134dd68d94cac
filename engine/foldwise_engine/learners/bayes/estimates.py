"""Each feature's step, means and spreads, or level counts. Features sit in the lanes."""

import numpy as np

from foldwise_engine.jit import Floats, Ints, kernel, subroutine
from foldwise_engine.learners.bayes.evidence import FittedBayes
from foldwise_engine.simd import (
    LANES,
    Vector,
    aligned,
    load,
    load_some,
    maximum,
    minimum,
    nearest_whole,
    splat,
    store,
    where,
)
from foldwise_engine.transposing import in_row_order

_DEFAULT_STEP = 0.01
_NETWORK_ROWS = 512  # More are sorted faster one feature at a time.


@subroutine
def _sort_lanes(lines: Floats, n: int) -> None:
    """Batcher's merge exchange (Knuth, section 5.2.2), whose comparisons ignore the values."""
    top = 1
    while 2 * top < n:
        top *= 2
    bit = top
    while bit:
        span, gap, side = top, bit, 0
        while True:
            i = side
            while i + gap < n:
                a, b = load(lines, (i, 0)), load(lines, (i + gap, 0))
                store(lines, (i, 0), minimum(a, b))
                store(lines, (i + gap, 0), maximum(a, b))
                i += 1 + (((i + 1) & bit) ^ side)
            if span == bit:
                break
            span, gap, side = span // 2, span - bit, bit
        bit //= 2


@subroutine
def _mean_gaps(values: Floats, f: int, lines: Floats) -> Vector:
    """Summed gap by gap: the range differs in the last bit, which can flip a rounding.

    The values are sorted into `lines`, unless they are too many for it and so come sorted.
    """
    n_rows, left = len(values), values.shape[1] - f
    if n_rows <= len(lines):
        for row in range(n_rows):
            store(lines, (row, 0), minimum(load_some(values, (row, f), left), np.inf))
        _sort_lanes(lines, n_rows)
    gaps, counts, last = splat(0.0), splat(0.0), splat(np.inf)
    for row in range(n_rows):
        x = load(lines, (row, 0)) if n_rows <= len(lines) else load_some(values, (row, f), left)
        gap = maximum(where(x < np.inf, x - last, 0.0), 0.0)
        gaps, counts, last = gaps + gap, counts + where(gap > 0.0, 1.0, 0.0), x
    return where(counts > 0.0, gaps / counts, _DEFAULT_STEP)


@subroutine
def _fit_normals(values: Floats, weights: Floats, f: int, steps: Vector) -> tuple[Vector, Vector]:
    """The mean and variance of one class's rounded values, in steps."""
    left, known, sums, squares = values.shape[1] - f, splat(0.0), splat(0.0), splat(0.0)
    for row in range(len(values)):
        x = nearest_whole(load_some(values, (row, f), left) / steps)
        share = where(x >= x, weights[row], 0.0)
        known, sums = known + share, sums + where(x >= x, share * x, 0.0)
    known = where(known > 0.0, known, 1.0)
    means = sums / known
    for row in range(len(values)):
        x = nearest_whole(load_some(values, (row, f), left) / steps) - means
        squares = squares + where(x >= x, weights[row] * x * x, 0.0)
    return means, squares / known


@subroutine
def _fit_levels(values: Floats, weights: Floats, logs: Floats) -> None:
    logs[:], weight = 1.0, float(len(logs))
    for i in range(len(values)):
        if not np.isnan(values[i]):
            logs[int(values[i])] += weights[i]
            weight += weights[i]
    for level in range(len(logs)):
        logs[level] = np.log(logs[level] / weight)


@kernel
def _fit_features(
    values: Floats,
    to_sort: Floats,
    weights: Floats,
    ends: Ints,
    first: int,
    lines: Floats,
    out: FittedBayes,
) -> None:
    for start in range(0, values.shape[1], LANES):
        steps = _mean_gaps(to_sort, start, lines)
        store(lines, (0, 0), steps)
        for label in range(len(ends)):
            rows = slice(ends[label - 1] if label else 0, ends[label])
            means, variances = _fit_normals(values[rows], weights[rows], start, steps)
            store(lines, (1, 0), means)
            store(lines, (2, 0), variances)
            for lane in range(min(LANES, values.shape[1] - start)):
                f, step = first + start + lane, lines[0, lane]
                if out.level_starts[f] < out.level_starts[f + 1]:
                    logs = out.level_logs[out.level_starts[f] : out.level_starts[f + 1], label]
                    _fit_levels(values[rows, start + lane], weights[rows], logs)
                else:
                    out.steps[f], out.means[f, label] = step, lines[1, lane] * step
                    out.spreads[f, label] = max(np.sqrt(lines[2, lane]), 1.0 / 6.0) * step


def fit_features(values: Floats, weights: Floats, ends: Ints, first: int, out: FittedBayes) -> None:
    """Fit features from `first` on. Rows are grouped by class, and `ends` closes each group."""
    to_sort, lines = values, aligned(_NETWORK_ROWS, LANES, zeroed=False)
    if len(values) > _NETWORK_ROWS:
        to_sort = in_row_order(np.sort(in_row_order(values.T)).T)
    _fit_features(values, to_sort, weights, ends, first, lines, out)
