"""A fold's values laid out by feature, for learners that read one feature at a time."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats, Ints
from foldwise_engine.results import FitError
from foldwise_engine.simd import LANES, whole_vectors
from foldwise_engine.transposing import in_row_order
from foldwise_engine.workers import Threads, Worker

_BLOCK_CELLS = 1 << 16  # Transposed at a time, so that they stay in cache.
_CACHE_LINE = 8  # Doubles.
_CHUNK_ROWS = 8192

BlockTask = Callable[[slice, Worker], None]


def weighed_rows(fold: Fold) -> tuple[Ints, Floats]:
    """The training rows and their weights. A row that weighs nothing is left out."""
    fold.require_dense()
    weights = np.ones(len(fold.train)) if fold.weights is None else fold.weights[fold.train]
    if (weights < 0).any():
        raise FitError("Sample weights must not be negative.")
    if not weights.any():
        raise FitError("No training row has a weight above zero.")
    return fold.train[weights > 0], weights[weights > 0]


def count_levels(fold: Fold, width: int) -> Ints:
    """The number of levels of each of the first `width` features; 0 if it is numeric."""
    columns = fold.first_columns(width)
    return np.zeros(len(columns), np.int64) if fold.levels is None else fold.levels[columns]


def take_block(fold: Fold, rows: Ints, block: slice) -> Floats:
    """Some features of some rows, with NaN where a value is missing."""
    return replace(fold, columns=fold.columns[block]).take(rows, allow_missing=True)


def take_features(fold: Fold, rows: Ints, block: slice) -> Floats:
    """`take_block`, as (n_features, n_rows)."""
    return in_row_order(take_block(fold, rows, block).T)


def for_each_block(task: BlockTask, n_features: int, n_rows: int, on: Threads | Worker) -> None:
    """Run a task on slices that cover the features, with a pool or on the calling worker."""
    step = max(_BLOCK_CELLS // n_rows, min(_CACHE_LINE, n_features // 4), 1)
    step = whole_vectors(step) if step > LANES else step
    blocks = [slice(start, min(start + step, n_features)) for start in range(0, n_features, step)]
    if isinstance(on, Threads):
        on.run([[partial(task, block) for block in blocks]], is_quick=len(blocks) == 1)
        return
    for block in blocks:
        on.check_cancelled()
        task(block, on)


def for_each_chunk(task: BlockTask, n_rows: int, threads: Threads, is_quick: bool) -> None:
    """Run a task on slices that cover the rows."""
    step = min(n_rows // (1 if is_quick else threads.n_threads) + 1, _CHUNK_ROWS)
    threads.run([[partial(task, slice(at, at + step)) for at in range(0, n_rows, step)]], is_quick)
