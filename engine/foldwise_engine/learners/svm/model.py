"""One fitted SVM: a batch of one job on a fold with no test rows, kept for later prediction."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from foldwise_engine.data import ALL, Dataset
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Flags, Floats, Ints, kernel, read_only
from foldwise_engine.learners.svm.batch import solve
from foldwise_engine.learners.svm.gram import Kernel, Points
from foldwise_engine.learners.svm.jobs import PRECOMPUTED, Settings, make_chains
from foldwise_engine.learners.svm.layout import given_points, make_points, pad_segments
from foldwise_engine.learners.svm.linear import project_rows
from foldwise_engine.learners.svm.row_cache import CHUNK
from foldwise_engine.learners.svm.rules import LINEAR
from foldwise_engine.learners.svm.scoring import WINDOW, Tile, add_scores
from foldwise_engine.simd import LANES, aligned, whole_vectors
from foldwise_engine.workers import Threads, Worker

_QUICK_ROWS, _QUICK_CELLS = 400, 8e5  # The solver's bound ends such a fit within a second.


class FittedSVM(NamedTuple):
    """Signs are LIBSVM's: a pair's score is positive for its first class."""

    kernel: Kernel
    is_precomputed: bool
    centre: Floats | None  # Subtracted from features before a linear kernel is applied.
    support: Ints  # Training rows, by class.
    n_support: Ints  # (n_classes,)
    multipliers: Floats  # (n_classes - 1, n_support_vectors)
    intercepts: Floats  # (n_pairs,), like the rest.
    is_flat: Flags
    status: Ints
    steps: Ints


def fit_svm(data: Dataset, svm: Settings, n_threads: int = 1) -> FittedSVM:
    """Fit on all rows. Every class must be among them."""
    (chain,) = make_chains([(0, ALL, svm)], len(data.labels))
    fold, (n_rows, width) = Fold.of(data), data.values.shape
    fit = partial(solve, fold, chain, n_threads=n_threads)
    is_quick = n_rows <= _QUICK_ROWS and n_rows * width <= _QUICK_CELLS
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
    points: Points,
    function: Kernel,
    class_starts: Ints,
    multipliers: Floats,
    tile: Tile,
    out: Floats,
    cancel: Ints,
) -> None:
    add_scores(points, function, class_starts, multipliers, tile, out, cancel)


def _score_linear(
    model: FittedSVM, centre: Floats, vectors: Floats, values: Floats, threads: Threads
) -> Floats:
    scores, normal = np.empty((len(model.intercepts), len(values))), aligned(len(centre) + LANES)
    given = vectors, centre, np.cumsum([0, *model.n_support]), model.multipliers, values
    arrays: Any = [read_only(np.ascontiguousarray(array)) for array in given]
    is_quick = len(scores) * (vectors.size + values.size) < 1e8
    threads.call(lambda worker: project_rows(normal, scores, worker.cancel, *arrays), is_quick)
    return model.kernel.gamma * scores


def _score_by_kernel(model: FittedSVM, vectors: Any, values: Any, threads: Threads) -> Floats:
    n_rows, n_support = values.shape[0], len(model.support)
    scores = np.zeros((len(model.intercepts), n_rows))
    step = min(WINDOW, whole_vectors(-(-n_rows // threads.n_threads)))
    class_starts = np.cumsum([0, *model.n_support])
    multipliers = np.array(model.multipliers[None], order="C")  # A copy, which is never read-only.

    def score_chunk(start: int, worker: Worker) -> None:
        stop = min(start + step, n_rows)
        order, starts, _ = pad_segments([np.arange(start, stop)])
        if model.is_precomputed:
            points = given_points(values.T[np.ix_(model.support, order)], starts)
        else:
            columns = values[start:stop] if isinstance(values, np.ndarray) else values[order]
            points = make_points(vectors, columns, starts, worker.buffers)
        room = worker.buffers.floats("tile", CHUNK, len(order) | 8)
        tile = Tile(room, np.empty((3, CHUNK), np.int64), np.empty(CHUNK))
        out = np.zeros((1, len(scores), len(order)))
        _sum_support(points, model.kernel, class_starts, multipliers, tile, out, worker.cancel)
        scores[:, start:stop] = out[0, :, : stop - start]

    if n_support:
        tasks = [partial(score_chunk, start) for start in range(0, n_rows, step)]
        threads.run([tasks], is_quick=n_rows * n_support * (model.kernel.width + 16) < 1e7)
    return scores


def score_pairs(model: FittedSVM, support_vectors: Any, values: Any, threads: Threads) -> Floats:
    """Score rows, dense or sparse like the support vectors, for each pair: (n_pairs, n_rows)."""
    if model.kernel.kind == LINEAR and model.centre is not None:
        scores = _score_linear(model, model.centre, support_vectors, values, threads)
    else:
        scores = _score_by_kernel(model, support_vectors, values, threads)
    scores[model.is_flat] = 0.0
    return scores + model.intercepts[:, None]
