"""Computing a whole kernel matrix on several threads, before the solver asks for its rows."""

from functools import partial

import numpy as np

from foldwise_engine.jit import kernel
from foldwise_engine.learners.svm.gram import DENSE
from foldwise_engine.learners.svm.path import kernel_of
from foldwise_engine.learners.svm.row_cache import RowCache, fill_share, reserve_whole
from foldwise_engine.workers import Threads, Worker

_WIDE = 64  # With more features, most rows are needed, and computing them is most of a fit.
_THREAD_WORK = 1e7  # Entries times features that are worth a thread.


@kernel
def _fill(cache: RowCache, jobs: np.ndarray, share: int, n_shares: int) -> None:
    reserve_whole(cache)  # Every thread writes the same.
    fill_share(cache, kernel_of(jobs[0]), share, n_shares)


def fill_if_wide(cache: RowCache, jobs: np.ndarray, n_threads: int) -> None:
    """Fill an empty cache with the first job's matrix, if symmetry and threads should repay it."""
    points, n_rows, width = cache.points, len(cache.slot_of), int(jobs["width"][0])
    n_shares = int(min(n_threads, n_rows**2 * width // _THREAD_WORK))
    has_room = len(cache.row_in) == n_rows and len(points.measures) == 0

    def fill(share: int, _: Worker) -> None:
        _fill(cache, jobs, share, n_shares)

    if points.storage == DENSE and width > _WIDE and n_shares and has_room:
        Threads(n_shares).run([[partial(fill, share) for share in range(n_shares)]], n_shares == 1)
