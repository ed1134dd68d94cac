"""Fisher ratio and class means of two classes, in one pass over the features.

`moments.measure` could give the same, but it writes eight numbers a feature, which on a few dozen
rows costs several times the reading.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats, Ints, kernel, read_only, subroutine
from foldwise_engine.results import FitError
from foldwise_engine.simd import (
    LANES,
    Vector,
    fma,
    largest,
    load,
    maximum,
    minimum,
    prefetch,
    smallest,
    splat,
    store,
    where,
    whole_vectors,
)
from foldwise_engine.workers import Threads, Worker

_COPIED_CELLS = 1 << 16  # Values converted at a time, where they cannot be read in place.
_TASK_CELLS = 1 << 21
_AHEAD = 64  # Features to prefetch by: the processor follows fewer streams than there are rows.


class Contrast(NamedTuple):
    """Of the values that are not missing."""

    fisher: Floats  # (n_features,) NaN where a class has fewer than two values.
    means: Floats  # (2, n_features), or (0, n_features) if they were not asked for.
    low: float  # Over all features, like the next.
    high: float


@subroutine
def _describe(values: Floats, rows: Ints, at: int) -> tuple[Vector, Vector, Vector, Vector]:
    """The mean, sample variance and range of LANES features. The second pass reads the cache."""
    count = sums = squares = splat(0.0)
    low, high, ahead = splat(np.inf), splat(-np.inf), min(at + _AHEAD, values.shape[1] - LANES)
    for row in rows:
        for line in range(0, LANES, 8):
            prefetch(values, (row, ahead + line))
        x = load(values, (row, at))
        count, sums = where(x >= x, count + 1.0, count), where(x >= x, sums + x, sums)
        low, high = minimum(x, low), maximum(x, high)
    mean = minimum(high, maximum(low, sums / count))  # Exact for a constant.
    for row in rows:
        gap = load(values, (row, at)) - mean
        squares = where(gap >= gap, fma(gap, gap, squares), squares)
    return mean, where(count > 1.0, squares / (count - 1.0), np.nan), low, high


@kernel
def _contrast(
    values: Floats, first: Ints, second: Ints, start: int, stop: int, shift: int, out: Contrast
) -> tuple[float, float]:
    """Describe features start:stop, which are at least LANES, and write them `shift` further on."""
    low, high = splat(np.inf), splat(-np.inf)
    for step in range(start, stop, LANES):
        at = min(step, stop - LANES)
        mean_0, variance_0, low_0, high_0 = _describe(values, first, at)
        mean_1, variance_1, low_1, high_1 = _describe(values, second, at)
        between, within = (mean_1 - mean_0) * (mean_1 - mean_0), variance_0 + variance_1
        store(out.fisher, at + shift, where(between > 0.0, between / within, 0.0 * within))
        if len(out.means):
            store(out.means, (0, at + shift), mean_0)
            store(out.means, (1, at + shift), mean_1)
        low, high = minimum(low, minimum(low_0, low_1)), maximum(high, maximum(high_0, high_1))
    return smallest(low), largest(high)


def _contrast_blocks(
    source: Floats | Callable[[slice], Any],
    width: int,
    rows: Ints,
    labels: Ints,
    with_means: bool,
    threads: Threads,
) -> Contrast:
    """`source` is a C-ordered matrix, or a function that gives some of a matrix's columns."""
    sizes = np.bincount(labels)
    if np.count_nonzero(sizes) != 2 or sizes[sizes > 0].min() < 2:
        found = "one class" if np.count_nonzero(sizes) == 1 else f"classes of {sizes.tolist()} rows"
        raise FitError(
            "Fisher ratio and fold change compare two classes of at least two rows each, but the "
            f"training rows hold {found}."
        )
    first, second = (rows[labels == label] for label in np.flatnonzero(sizes))
    n_places = max(width, LANES)
    out = Contrast(np.empty(n_places), np.empty((2 * with_means, n_places)), 0.0, 0.0)
    step = whole_vectors(1 + (_COPIED_CELLS if callable(source) else _TASK_CELLS) // len(rows))
    cuts, ranges = [*range(0, n_places - LANES + 1, step), n_places], []

    def run(start: int, stop: int, worker: Worker) -> None:
        if not callable(source):
            ranges.append(_contrast(read_only(source), first, second, start, stop, 0, out))
            return
        block = np.ascontiguousarray(source(slice(start, stop)), np.float64)
        if width < LANES:
            block = block.take(np.arange(LANES), axis=1, mode="clip")
        ranges.append(_contrast(read_only(block), first, second, 0, stop - start, start, out))

    tasks = [partial(run, *ends) for ends in pairwise(cuts)]
    threads.run([tasks], is_quick=threads.n_threads == 1 or width * len(rows) < 2 * _TASK_CELLS)
    low, high = min(low for low, _ in ranges), max(high for _, high in ranges)
    if low == -np.inf or high == np.inf:
        raise FitError("The features contain infinity.")
    return Contrast(out.fisher[:width], out.means[:, :width], low, high)


def contrast_matrix(
    values: Any, rows: Ints, labels: Ints, with_means: bool, threads: Threads
) -> Contrast:
    """Compare some rows of a numeric array of any type and order, without copying it."""
    width = values.shape[1]
    is_readable = values.dtype == np.float64 and values.flags.c_contiguous and width >= LANES
    source = values if is_readable else lambda columns: values[:, columns]
    return _contrast_blocks(source, width, rows, labels, with_means, threads)


def contrast_fold(fold: Fold, with_means: bool) -> Contrast:
    """Compare a fold's training rows as earlier steps have left them, in its order of columns."""
    fold.require_dense()
    width, labels, threads = len(fold.columns), fold.labels[fold.train], Threads(1)
    is_whole = width == fold.values.shape[1] and fold.in_table_order() is fold
    if is_whole and np.isnan(fold.fill).all() and not fold.shift.any() and (fold.scale == 1).all():
        return contrast_matrix(fold.values, fold.train, labels, with_means, threads)

    def read(columns: slice) -> Floats:
        return replace(fold, columns=fold.columns[columns]).take(fold.train, allow_missing=True)

    return _contrast_blocks(read, width, np.arange(len(labels)), labels, with_means, threads)
