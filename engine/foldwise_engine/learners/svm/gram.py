"""Kernel values between two sets of points.

A kernel is a function of one measure: a squared distance or a dot product. Dense measures are
summed feature by feature in order, so a value has the same bits whether it was computed alone, in
a tile, or by extending the sum for fewer features. Distances subtract first, and so lose no digits
on data far from the origin.
"""

from typing import NamedTuple

from foldwise_engine.cancel import is_raised
from foldwise_engine.jit import Floats, Ints, kernel, subroutine
from foldwise_engine.learners.svm.rules import RBF, extend_measure, kernel_value
from foldwise_engine.simd import (
    LANES,
    fma,
    load,
    maximum,
    mirror_tile,
    splat,
    store,
)

DENSE, SPARSE, GIVEN = range(3)

BAND = 2 * LANES  # Rows that a thread measures at a time.

_TILE_BYTES = 1 << 18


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
    # Then comes a line per segment and feature, which lists the columns that have that feature.
    pointers: Ints
    indices: Ints
    entries: Floats
    norms: Floats  # (n_rows + n_columns,) Squared lengths of sparse points.


@subroutine
def _apply(kernel: Kernel, measures: Floats, out: Floats, start: int, stop: int) -> None:
    """Turn a stretch of one row of measures into kernel values."""
    kind, gamma, coef0, degree, _ = kernel
    for t in range(start, stop, LANES):
        store(out, t, kernel_value(kind, gamma, coef0, degree, load(measures, t)))


@subroutine
def _measure_dense(
    rows: Floats,
    panels: Floats,
    kernel: Kernel,
    depth: int,
    quad: tuple[int, int, int, int],
    out: Floats,
    lines: tuple[int, int, int, int],
    start: int,
    stop: int,
) -> None:
    """Add features from `depth` on to the measures of four rows, with the sums in registers."""
    a, b, c, d = rows[quad[0]], rows[quad[1]], rows[quad[2]], rows[quad[3]]
    kind = kernel.kind
    for t in range(start, stop, LANES):
        panel = t // LANES
        sa = sb = sc = sd = splat(0.0)
        if depth:
            sa, sb = load(out, (lines[0], t)), load(out, (lines[1], t))
            sc, sd = load(out, (lines[2], t)), load(out, (lines[3], t))
        for f in range(max(depth, 0), kernel.width):
            x = load(panels, (panel, f, 0))
            sa, sb = extend_measure(kind, sa, x, a[f]), extend_measure(kind, sb, x, b[f])
            sc, sd = extend_measure(kind, sc, x, c[f]), extend_measure(kind, sd, x, d[f])
        store(out, (lines[0], t), sa)
        store(out, (lines[1], t), sb)
        store(out, (lines[2], t), sc)
        store(out, (lines[3], t), sd)


@subroutine
def _measure_sparse(points: Points, kernel: Kernel, row: int, segment: int, out: Floats) -> None:
    pointers, indices, entries = points.pointers, points.indices, points.entries
    start, stop = points.starts[segment], points.starts[segment + 1]
    n_rows = len(points.depths)
    for t in range(start, stop, LANES):
        store(out, t, 0.0)
    for own in range(pointers[row], pointers[row + 1]):
        line = n_rows + segment * kernel.width + indices[own]
        for other in range(pointers[line], pointers[line + 1]):
            out[indices[other]] += entries[own] * entries[other]
    if kernel.kind == RBF:
        for t in range(start, stop, LANES):
            lengths = load(points.norms, n_rows + t) + points.norms[row]
            store(out, t, maximum(0.0, fma(-2.0, load(out, t), lengths)))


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
    keep = len(points.measures) > 0
    target, lines = (points.measures, rows) if keep else (out, slots)
    depths = points.depths
    first, last = max(points.starts[segment], skip), points.starts[segment + 1]
    stride = max(last - first, LANES)
    if points.storage == DENSE:
        stride = max(1, _TILE_BYTES // (8 * LANES * (kernel.width + 4))) * LANES
    for start in range(first, last, stride):
        stop = min(start + stride, last)
        for r in range(0, count, 4):
            end = min(r + 4, count)
            depth = depths[rows[r], segment] if keep else 0
            for s in range(r, end):
                if keep and (depths[rows[s], segment] != depth or depth > kernel.width):
                    depth = 0
            if points.storage == DENSE and depth < kernel.width:
                b, c, d = min(r + 1, end - 1), min(r + 2, end - 1), end - 1
                quad = rows[r], rows[b], rows[c], rows[d]
                places = lines[r], lines[b], lines[c], lines[d]
                _measure_dense(
                    points.rows, points.panels, kernel, depth, quad, target, places, start, stop
                )
            for s in range(r, end):
                if points.storage == SPARSE and depth < kernel.width:
                    _measure_sparse(points, kernel, rows[s], segment, target[lines[s]])
                _apply(kernel, target[lines[s]], out[slots[s]], start, stop)
    if keep:
        for r in range(count):
            depths[rows[r], segment] = kernel.width


@subroutine
def mirror(matrix: Floats, size: int) -> None:
    """Complete a symmetric matrix from its upper part, which includes the diagonal's vectors."""
    for row in range(0, size, 8):
        for column in range(row - row % LANES + LANES, size, 8):
            mirror_tile(matrix, row, column)


@kernel
def measure_bands(points: Points, function: Kernel, bands: Ints, cancel: Ints) -> None:
    """Keep the upper part of the training rows' dense measures, for some bands of rows."""
    size = len(points.rows)
    for band in bands:
        stride = LANES * max(1, _TILE_BYTES // (8 * LANES * function.width))
        for start in range(band, 0 if is_raised(cancel) else size, stride):
            for r in range(band, min(band + BAND, size), 4):
                quad, stop = (r, r + 1, r + 2, r + 3), min(start + stride, size)
                _measure_dense(
                    points.rows,
                    points.panels,
                    function,
                    0,
                    quad,
                    points.measures,
                    quad,
                    start,
                    stop,
                )


@kernel
def mirror_measures(points: Points) -> None:
    mirror(points.measures, len(points.rows))
