"""Kernel values between two sets of points.

A kernel is a function of one measure: a squared distance or a dot product. Dense measures are
summed feature by feature in order, so a value has the same bits whether it was computed alone, in
a tile, or by extending the sum for fewer features. Distances subtract first, and so lose no digits
on data far from the origin.
"""

from typing import NamedTuple

import numpy as np

from foldwise_engine.jit import Floats, Ints, inlined, subroutine
from foldwise_engine.learners.svm.rules import RBF, extend_measure, kernel_value
from foldwise_engine.simd import (
    LANES,
    fma,
    load,
    maximum,
    splat,
    store,
)

DENSE, SPARSE, GIVEN = range(3)

Quad = tuple[int, int, int, int]

_TILE_BYTES = 1 << 18
_TILE_FEATURES = 512


class Kernel(NamedTuple):
    """A kernel function on the first `width` features. LINEAR is gamma times the measure."""

    kind: int
    gamma: float
    coef0: float
    degree: int
    width: int


class Points(NamedTuple):
    """The points behind a kernel matrix's rows and columns. Unused arrays are empty.

    Columns come in segments, each a whole number of vectors long.
    """

    storage: int  # DENSE, SPARSE, or GIVEN where `measures` is all there is.
    starts: Ints  # (n_segments + 1,) The first column of each segment.
    rows: Floats  # (n_rows, n_features)
    panels: Floats  # (n_columns / LANES, n_features, LANES)
    measures: Floats  # (n_rows, n_columns) Kept, if there is room, for the next kernel.
    depths: Ints  # (n_rows, n_segments) How many features `measures` has summed.
    # Sparse points share one compressed matrix. Its first n_rows lines list each row's features.
    # Then comes a line per segment and feature, which lists its columns in order.
    pointers: Ints
    indices: Ints
    entries: Floats
    norms: Floats  # (n_rows + n_columns,) Squared lengths of sparse points.


@inlined
def _apply(
    kernel: Kernel, measures: Floats, lines: Quad, out: Floats, slots: Quad, start: int, stop: int
) -> None:
    """Turn a stretch of four rows of measures into kernel values, perhaps in place."""
    kind, gamma, coef0, degree, _ = kernel
    for t in range(start, stop, LANES):
        a, b = load(measures, (lines[0], t)), load(measures, (lines[1], t))
        c, d = load(measures, (lines[2], t)), load(measures, (lines[3], t))
        store(out, (slots[0], t), kernel_value(kind, gamma, coef0, degree, a))
        store(out, (slots[1], t), kernel_value(kind, gamma, coef0, degree, b))
        store(out, (slots[2], t), kernel_value(kind, gamma, coef0, degree, c))
        store(out, (slots[3], t), kernel_value(kind, gamma, coef0, degree, d))


@inlined
def _measure_dense(
    points: Points,
    kind: int,
    features: tuple[int, int],
    quad: Quad,
    out: Floats,
    lines: Quad,
    start: int,
    stop: int,
) -> None:
    """Add a range of features to the measures of four rows, with the sums in registers."""
    rows, panels = points.rows, points.panels
    a, b, c, d = rows[quad[0]], rows[quad[1]], rows[quad[2]], rows[quad[3]]
    for t in range(start, stop, LANES):
        panel = t // LANES
        sa = sb = sc = sd = splat(0.0)
        if features[0]:
            sa, sb = load(out, (lines[0], t)), load(out, (lines[1], t))
            sc, sd = load(out, (lines[2], t)), load(out, (lines[3], t))
        for f in range(max(features[0], 0), features[1]):
            x = load(panels, (panel, f, 0))
            sa, sb = extend_measure(kind, sa, x, a[f]), extend_measure(kind, sb, x, b[f])
            sc, sd = extend_measure(kind, sc, x, c[f]), extend_measure(kind, sd, x, d[f])
        store(out, (lines[0], t), sa)
        store(out, (lines[1], t), sb)
        store(out, (lines[2], t), sc)
        store(out, (lines[3], t), sd)


@subroutine
def _measure_sparse(
    points: Points, kernel: Kernel, row: int, segment: int, start: int, out: Floats
) -> None:
    pointers, indices, entries = points.pointers, points.indices, points.entries
    n_rows, stop = len(points.depths), points.starts[segment + 1]
    for t in range(start, stop, LANES):
        store(out, t, 0.0)
    for own in range(pointers[row], pointers[row + 1]):
        line = n_rows + segment * kernel.width + indices[own]
        # Unsigned, so that no index is checked for wrapping round.
        other, first, value = np.uint64(pointers[line + 1]), np.uint64(pointers[line]), entries[own]
        while other > first and indices[other - np.uint64(1)] >= start:
            other -= np.uint64(1)
            out[np.uint64(indices[other])] += value * entries[other]
    if kernel.kind == RBF:
        for t in range(start, stop, LANES):
            lengths = load(points.norms, n_rows + t) + points.norms[row]
            store(out, t, maximum(0.0, fma(-2.0, load(out, t), lengths)))


@inlined
def _four(indices: Ints, r: int, count: int) -> Quad:
    """From r on, with the last repeated to make up the number."""
    last = count - 1
    return (
        indices[r],
        indices[min(r + 1, last)],
        indices[min(r + 2, last)],
        indices[min(r + 3, last)],
    )


@inlined
def _depth_of(points: Points, quad: Quad, segment: int, width: int) -> int:
    """How many features are already summed for all four rows."""
    if len(points.measures) == 0:
        return 0
    depths = points.depths
    a, b = depths[quad[0], segment], depths[quad[1], segment]
    c, d = depths[quad[2], segment], depths[quad[3], segment]
    return a if a == b == c == d <= width else 0


@subroutine
def fill_rows(
    points: Points,
    kernel: Kernel,
    rows: Ints,
    slots: Ints,
    count: int,
    segment: int,
    out: Floats,
    skip: int,
) -> None:
    """Write one segment of the kernel row of rows[r] to out[slots[r]], for r < count.

    Columns before `skip` are left out. Kept measures then lack them, so it must not vary for a row.
    """
    keep, width, is_dense = len(points.measures) > 0, kernel.width, points.storage == DENSE
    target = points.measures if keep else out
    first, last = max(points.starts[segment], skip), points.starts[segment + 1]
    # A tile of the panels stays in the processor's cache while all the rows pass.
    reach = max(min(width, _TILE_FEATURES) if is_dense else width, 1)
    stride = _TILE_BYTES // (8 * LANES * (reach + 4)) * LANES if is_dense else last + LANES
    for done in range(0, max(width, 1), reach):
        for start in range(first, last, stride):
            stop, end = min(start + stride, last), min(done + reach, width)
            for r in range(0, count, 4):
                quad, places = _four(rows, r, count), _four(slots, r, count)
                lines = quad if keep else places
                begin = max(_depth_of(points, quad, segment, width), done)
                if begin < end and is_dense:
                    _measure_dense(
                        points, kernel.kind, (begin, end), quad, target, lines, start, stop
                    )
                elif begin < end:
                    for s in range(min(4, count - r)):
                        _measure_sparse(points, kernel, quad[s], segment, start, target[lines[s]])
                if end == width:
                    _apply(kernel, target, lines, out, places, start, stop)
    for r in range(count if keep else 0):
        points.depths[rows[r], segment] = width
