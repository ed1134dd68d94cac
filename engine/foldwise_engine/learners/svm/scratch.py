"""Sizing the solver's working memory."""

from itertools import pairwise

import numpy as np

from foldwise_engine.buffers import Buffers
from foldwise_engine.jit import Ints
from foldwise_engine.learners.svm.active_set import MAX_MEMBERS, Basis
from foldwise_engine.learners.svm.dual import Dual
from foldwise_engine.learners.svm.gram import Points
from foldwise_engine.learners.svm.hybrid import N_TOTALS
from foldwise_engine.learners.svm.path import Scratch
from foldwise_engine.learners.svm.row_cache import CHUNK, RowCache
from foldwise_engine.learners.svm.working_set import MAX_BLOCK, Block
from foldwise_engine.simd import LANES, aligned

_IN_PLACE_ROWS = 512  # Two classes with no more rows than this are solved on the whole matrix.


def _ints(*shape: int) -> Ints:
    return np.zeros(shape, np.int64)


def _odd_stride(length: int) -> int:
    """A longer row length with an odd number of cache lines, so that rows spread over the cache."""
    return (length + LANES) | 8


def make_cache(points: Points, n_slots: int, buffers: Buffers, cancel: Ints) -> RowCache:
    n_rows, n_segments = points.depths.shape
    return RowCache(
        points,
        values=buffers.floats("rows", n_slots, int(points.starts[-1]) | 8),
        is_filled=np.zeros((n_slots, n_segments), np.bool_),
        slot_of=_ints(n_rows),
        row_in=_ints(n_slots),
        last_used=_ints(n_slots),
        slots=_ints(CHUNK),
        missing=_ints(2, CHUNK),
        counters=_ints(2),
        cancel=cancel,
    )


def least_bytes(n_rows: int) -> float:
    """The most that the solver needs with the smallest row cache."""
    sides = min(n_rows, MAX_BLOCK), min(n_rows, MAX_MEMBERS)
    return 8.0 * (sum(side**2 for side in sides) + n_rows * (min(n_rows, _IN_PLACE_ROWS) + 32))


def make_scratch(points: Points, cache_bytes: float, buffers: Buffers, cancel: Ints) -> Scratch:
    starts = points.starts.tolist()
    n_rows, n_classes = starts[-2], len(starts) - 2
    size = sum(sorted(b - a for a, b in pairwise(starts[:-1]))[-2:])
    is_in_place = n_classes == 2 and n_rows <= _IN_PLACE_ROWS
    n_slots = int(min(n_rows, max(cache_bytes // (8 * starts[-1]), _IN_PLACE_ROWS)))
    capacity = 0 if is_in_place else min(size, MAX_BLOCK)
    n_members = min(size + 2, MAX_MEMBERS)
    vectors = aligned(17, size + 2 * LANES)
    block = Block(
        gram=buffers.floats("block", capacity, _odd_stride(capacity)),
        dual=Dual(*vectors[:4]),
        size=_ints(1),
        members=_ints(capacity),
        new_places=_ints(capacity + 1),
        wanted=vectors[16],
        keys=vectors[4],
        rows=_ints(size + CHUNK + LANES),
        factors=vectors[5],
    )
    basis = Basis(
        _ints(1),
        _ints(n_members),
        buffers.floats("directions", n_members, _odd_stride(min(size, MAX_MEMBERS))),
        np.arange(n_members),
        *vectors[6:11],
    )
    cache = make_cache(points, n_slots, buffers, cancel)
    return Scratch(
        cache, Dual(*vectors[11:15]), block, basis, vectors[15], np.zeros(N_TOTALS), _ints(size)
    )
