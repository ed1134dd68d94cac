"""One fitted SVM: a batch of one job on a fold with no test rows, kept for later prediction."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from foldwise_engine.data import ALL, Dataset
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Flags, Floats, Ints, kernel
from foldwise_engine.learners.svm.batch import Problem, prepare, solve
from foldwise_engine.learners.svm.gram import BAND, Kernel, Points, measure_bands, mirror_measures
from foldwise_engine.learners.svm.jobs import PRECOMPUTED, Settings, make_chains
from foldwise_engine.learners.svm.layout import given_points, make_points, pad_segments
from foldwise_engine.learners.svm.path import Solutions
from foldwise_engine.learners.svm.row_cache import CHUNK, RowCache, accumulate, forget
from foldwise_engine.learners.svm.scratch import make_cache
from foldwise_engine.simd import whole_vectors
from foldwise_engine.workers import Threads, Worker

_WIDE = 100
_QUICK_ROWS, _QUICK_WORK = 400, 2e7  # The solver's bound ends such a fit within a second.
_PREDICT_ROWS = 512  # Rows scored at a time: with CHUNK support vectors, they stay in cache.


class FittedSVM(NamedTuple):
    """Signs are LIBSVM's: a pair's score is positive for its first class."""

    kernel: Kernel
    is_precomputed: bool
    centre: Floats | None  # Subtracted from features before the kernel is applied.
    support: Ints  # Training rows, by class.
    n_support: Ints  # (n_classes,)
    multipliers: Floats  # (n_classes - 1, n_support_vectors)
    intercepts: Floats  # (n_pairs,), like the rest.
    is_flat: Flags
    status: Ints
    steps: Ints


def _measure_together(points: Points, function: Kernel, n_threads: int, worker: Worker) -> None:
    """With many features, the measures are most of a fit's work, and threads can share them."""
    bands = np.arange(0, len(points.rows), BAND)

    def measure_share(share: int, _: Worker) -> None:
        # Bands shorten, so each thread takes them from both ends in turn.
        turn = np.arange(len(bands)) % (2 * n_threads)
        own = bands[np.minimum(turn, 2 * n_threads - 1 - turn) == share]
        measure_bands(points, function, own, worker.cancel)

    Threads(n_threads).run([[partial(measure_share, share) for share in range(n_threads)]])
    mirror_measures(points)
    points.depths[:] = function.width


def fit_svm(data: Dataset, svm: Settings, n_threads: int = 1) -> FittedSVM:
    """Fit on all rows. Every class must be among them."""
    (chain,) = make_chains([(0, ALL, svm)], len(data.labels))
    fold, (n_rows, width) = Fold.of(data), data.values.shape
    is_wide = fold.is_dense and width >= _WIDE and n_rows**2 * width > _QUICK_WORK

    def fit(worker: Worker) -> tuple[Problem, np.ndarray, Solutions]:
        if is_wide and chain.geometry != PRECOMPUTED:
            points = prepare(fold, chain._replace(n_kernels=2), worker).points  # As if shared.
            if len(points.measures):
                _measure_together(
                    points,
                    Kernel(int(chain.jobs["kind"][0]), 0.0, 0.0, 1, width),
                    n_threads,
                    worker,
                )
        return solve(fold, chain, worker)

    is_quick = n_rows <= _QUICK_ROWS and n_rows**2 * width <= _QUICK_WORK
    problem, (job,), out = Threads(1, memory=2 * svm.cache_size * 2**20).call(fit, is_quick)
    multipliers = out.multipliers[0][:, problem.places]
    is_support = multipliers.any(axis=0)
    support = problem.rows[is_support]
    return FittedSVM(
        Kernel(*(job[field].item() for field in Kernel._fields)),
        chain.geometry == PRECOMPUTED,
        problem.centre,
        support,
        np.bincount(data.labels[support], minlength=data.n_classes),
        np.ascontiguousarray(multipliers[:, is_support]),
        out.intercepts[0],
        out.is_flat[0],
        out.status[0],
        out.steps[0],
    )


@kernel
def _sum_support(
    cache: RowCache, function: Kernel, ends: Ints, multipliers: Floats, rows: Ints, out: Floats
) -> None:
    """Add each support vector's kernel row to the score of every pair that it belongs to."""
    n_classes = len(ends)
    forget(cache)
    for own in range(n_classes):
        for start in range(ends[own - 1] if own else 0, ends[own], CHUNK):
            chunk = rows[start : min(start + CHUNK, ends[own])]
            for against in range(n_classes - 1):
                first, second = (against, own) if against < own else (own, against + 1)
                pair = first * (2 * n_classes - first - 3) // 2 + second - 1
                accumulate(cache, function, chunk, multipliers[against][start:], 0, out[pair], 0)


def score_pairs(model: FittedSVM, support_vectors: Any, values: Any, threads: Threads) -> Floats:
    """Score rows, dense or sparse like the support vectors, for each pair: (n_pairs, n_rows)."""
    n_rows, n_support = values.shape[0], len(model.support)
    scores = np.zeros((len(model.intercepts), n_rows))
    step = min(_PREDICT_ROWS, whole_vectors(-(-n_rows // threads.n_threads)))
    if model.centre is not None:
        support_vectors = support_vectors - model.centre

    def score_chunk(start: int, worker: Worker) -> None:
        stop = min(start + step, n_rows)
        order, starts, _ = pad_segments([np.arange(start, stop)])
        if model.is_precomputed:
            points = given_points(values.T[np.ix_(model.support, order)], starts)
        else:
            columns = values[order] if model.centre is None else values[order] - model.centre
            points = make_points(support_vectors, columns, starts, worker.buffers)
        cache = make_cache(points, 2 * CHUNK, worker.buffers, worker.cancel)
        out = np.zeros((len(scores), len(order)))
        ends, rows = np.cumsum(model.n_support), np.arange(n_support)
        _sum_support(cache, model.kernel, ends, np.array(model.multipliers), rows, out)
        scores[:, start:stop] = out[:, : stop - start]

    if n_support:
        tasks = [partial(score_chunk, start) for start in range(0, n_rows, step)]
        threads.run([tasks], is_quick=n_rows * n_support * (model.kernel.width + 16) < 1e7)
    scores[model.is_flat] = 0.0
    return scores + model.intercepts[:, None]
