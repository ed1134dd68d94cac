"""Lending threads to one fit. They compute its kernel rows, which have the same bits either way."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from foldwise_engine.callback import address_of
from foldwise_engine.crew import share_out
from foldwise_engine.jit import kernel
from foldwise_engine.learners.svm.dual import Dual
from foldwise_engine.learners.svm.gram import DENSE, Points, fill_rows
from foldwise_engine.learners.svm.path import Scratch, kernel_of
from foldwise_engine.learners.svm.row_cache import (
    RowCache,
    fill_share,
    reserve_whole,
)

_WIDE = 64  # With more features, mirroring an entry is far cheaper than computing it.
_DENSE_SHARE = 1 / 8  # Only after computing this much does a fit show whether it needs the rest.
_THREAD_WORK = 8e6  # Entries times features that repay waking a thread: 0.15 ms.
_WHOLE = -1


@kernel
def _fill(
    cache: RowCache, jobs: np.ndarray, segment: int, count: int, share: int, n_shares: int
) -> None:
    """A share of the rows that `fetch` lacks, or of the whole matrix."""
    function = kernel_of(jobs[0])
    if segment == _WHOLE:
        reserve_whole(cache)  # Every thread writes the same.
        fill_share(cache, function, share, n_shares)
        return
    each = -(-count // (4 * n_shares)) * 4
    rows, slots = cache.missing[0][share * each : count], cache.missing[1][share * each : count]
    fill_rows(cache.points, function, rows, slots, min(each, len(rows)), segment, cache.values, 0)


def _effective_width(points: Points) -> float:
    """The number of dense features that would cost as much. A sparse product costs about 40."""
    if points.storage == DENSE:
        return points.rows.shape[1]
    n_rows, n_segments = points.depths.shape
    holders = np.diff(points.pointers[n_rows:]).reshape(n_segments, -1).sum(axis=0)
    return 40.0 * np.square(holders / points.starts[-1]).sum()


def _violates_nearly_everywhere(dual: Dual) -> bool:
    """Whether nine rows in ten are support vectors or inside the margin."""
    beta, residual, lower, upper = dual
    is_free = (lower < beta) & (beta < upper)
    level = residual[is_free].mean() if is_free.any() else 0.0
    is_needed = (beta != 0) | ((residual - level) * (lower + upper) > 0)
    return bool(is_needed.sum() > 0.9 * (lower < upper).sum())


@contextmanager
def helping(scratch: Scratch, jobs: np.ndarray, n_threads: int) -> Iterator[None]:
    """While this lasts, the scratch's cache gets help with the kernel of its one job."""
    cache, points = scratch.cache, scratch.cache.points
    n_rows, width = len(cache.slot_of), _effective_width(points)
    can_be_whole = width > _WIDE and len(cache.row_in) == n_rows
    entries_left = _DENSE_SHARE * n_rows**2 if can_be_whole else np.inf
    per_thread = int(_THREAD_WORK / (width + 16)) + 1  # An exponential costs about 16 features.

    def fill(segment: int, count: int, n_entries: int) -> None:
        n_shares = min(n_threads, count // 4, n_entries // per_thread)
        share_out(partial(_fill, cache, jobs, segment, count), max(n_shares, 1))

    def answer(segment: int, count: int) -> None:
        nonlocal entries_left
        n_entries = count * int(points.starts[segment + 1] - points.starts[segment])
        entries_left -= n_entries
        if entries_left < 0 and _violates_nearly_everywhere(scratch.dual):
            fill(_WHOLE, n_rows, n_rows**2 // 2)
        else:
            fill(segment, count, n_entries)

    # A matrix that is solved in place is needed whole. A small one is not worth the doubt, and
    # with more features than rows, most rows are support vectors.
    is_small = can_be_whole and (n_rows**2 < 16 * per_thread or n_rows < width)
    if (len(scratch.block.members) == 0 or is_small) and n_rows**2 > 4 * per_thread:
        fill(_WHOLE, n_rows, n_rows**2 // 2)
    if len(scratch.block.members) == 0 or not (can_be_whole or n_threads > 1):
        yield
        return
    with address_of(answer, cache.cancel) as address:
        cache.helper[:] = address, 0 if can_be_whole else 2 * per_thread
        yield
