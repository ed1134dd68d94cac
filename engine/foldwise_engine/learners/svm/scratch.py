"""Sizing the solver's working memory."""

import numpy as np
from numba.extending import register_jitable

from foldwise_engine.buffers import Buffers
from foldwise_engine.jit import Floats, Ints
from foldwise_engine.learners.svm.active_set import MAX_MEMBERS, Basis
from foldwise_engine.learners.svm.dual import Dual
from foldwise_engine.learners.svm.gram import DENSE, Points
from foldwise_engine.learners.svm.hybrid import N_TOTALS
from foldwise_engine.learners.svm.path import Scratch
from foldwise_engine.learners.svm.row_cache import CHUNK, NARROW, RowCache
from foldwise_engine.learners.svm.working_set import MAX_BLOCK, MAX_NONCONVEX_BLOCK, Block
from foldwise_engine.simd import LANES, aligned

Shape = tuple[int, int]

_IN_PLACE_ROWS = 512  # Two classes with no more rows than this are solved on the whole matrix.
_N_VECTORS = 20

# The functions under `register_jitable` run as Python for a search, and compiled in callers' code.


def least_bytes(n_rows: int) -> float:
    """The most that the solver needs with the smallest row cache."""
    sides = min(n_rows, MAX_NONCONVEX_BLOCK), min(n_rows, MAX_MEMBERS)
    return 8.0 * (sum(side**2 for side in sides) + n_rows * (min(n_rows, _IN_PLACE_ROWS) + 32))


@register_jitable
def buffer_shapes(
    starts: Ints, cache_bytes: float, max_block: int
) -> tuple[Shape, Shape, Shape, Shape]:
    """Of the kernel rows, the block, the basis's directions and the vectors.

    Rows get an odd number of cache lines, so that they spread over the processor's cache.
    """
    n_rows, n_columns, sizes = int(starts[-2]), int(starts[-1]), starts[1:-1] - starts[:-2]
    size = largest = 0  # Of the two largest classes together, and of the largest.
    for each in sizes:
        size, largest = max(size, largest + int(each)), max(largest, int(each))
    is_in_place = len(sizes) == 2 and n_rows <= _IN_PLACE_ROWS
    n_slots = int(min(n_rows, max(cache_bytes // (8 * n_columns), _IN_PLACE_ROWS)))
    capacity = 0 if is_in_place else min(size, max_block)
    return (
        (n_slots, n_columns | 8),
        (capacity, (capacity + LANES) | 8),
        (min(size + 2, MAX_MEMBERS), (min(size, MAX_MEMBERS) + LANES) | 8),
        (_N_VECTORS, max(size, CHUNK) + 2 * LANES),
    )


@register_jitable
def _ints(count: int) -> Ints:
    return np.zeros(count, np.int64)


@register_jitable
def _assemble_cache(points: Points, values: Floats, cancel: Ints) -> RowCache:
    n_slots, (n_rows, n_segments) = len(values), points.depths.shape
    return RowCache(
        points,
        values,
        is_filled=np.zeros((n_slots, n_segments), np.bool_),
        slot_of=np.full(n_rows, -1),
        row_in=np.full(n_slots, -1),
        last_used=_ints(n_slots),
        slots=_ints(CHUNK),
        missing=np.zeros((2, CHUNK), np.int64),
        normal=np.empty(min(points.rows.shape[1], max(n_rows, NARROW)) + LANES),
        counters=_ints(3),
        helper=_ints(2),
        cancel=cancel,
    )


@register_jitable
def assemble_scratch(
    points: Points, rows: Floats, gram: Floats, directions: Floats, v: Floats, cancel: Ints
) -> Scratch:
    """From buffers of the shapes that `buffer_shapes` gives. `v` holds the vectors, zeroed."""
    size, capacity, n_members = v.shape[1], len(gram), len(directions)
    width = points.rows.shape[1]
    is_narrow = points.storage == DENSE and width <= NARROW
    block = Block(
        gram,
        Dual(v[0], v[1], v[2], v[3]),
        size=_ints(1),
        members=_ints(capacity),
        panels=np.zeros((-(-capacity // LANES) if is_narrow else 0, width, LANES)),
        motion=v[17],
        anchor=v[18],
        anchor_sums=v[19],
        new_places=_ints(capacity + 1),
        wanted=v[4],
        keys=v[5],
        rows=_ints(size + CHUNK),
        factors=v[6],
    )
    counting = np.arange(n_members)
    basis = Basis(
        _ints(1), _ints(n_members + LANES), directions, counting, v[7], v[8], v[9], v[10], v[11]
    )
    cache, dual = _assemble_cache(points, rows, cancel), Dual(v[12], v[13], v[14], v[15])
    return Scratch(
        cache,
        dual,
        block,
        basis,
        v[16],
        np.zeros(N_TOTALS),
        _ints(size),
        np.zeros((3, CHUNK), np.int64),
    )


def make_scratch(
    points: Points, cache_bytes: float, buffers: Buffers, cancel: Ints, is_convex: bool = True
) -> Scratch:
    max_block = MAX_BLOCK if is_convex else MAX_NONCONVEX_BLOCK
    rows, block, directions, vectors = buffer_shapes(points.starts, cache_bytes, max_block)
    return assemble_scratch(
        points,
        buffers.floats("rows", *rows),
        buffers.floats("block", *block),
        buffers.floats("directions", *directions),
        aligned(*vectors),
        cancel,
    )
