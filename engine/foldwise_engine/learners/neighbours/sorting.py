"""A search for hundreds of neighbours, where sorting all keys beats inserting them one by one."""

import numpy as np

from foldwise_engine.jit import Floats, read_only
from foldwise_engine.learners.neighbours.distances import TIE, grow_keys, pack
from foldwise_engine.learners.neighbours.scan import Scan
from foldwise_engine.learners.neighbours.shortlist import Shortlists
from foldwise_engine.simd import LANES
from foldwise_engine.workers import Worker

_BLOCK_CELLS = 1 << 16  # Keys held at a time, so that they stay in cache.


class Sorting:
    def __init__(self, scan: Scan) -> None:
        self._scan, self._panels = scan, read_only(pack(scan.rows, np.inf))

    def fill(self, queries: Floats, lists: Shortlists, worker: Worker) -> None:
        scan, k, n_places = self._scan, lists.keys.shape[1], len(self._panels) * LANES
        step, is_unsure = 4 + _BLOCK_CELLS // n_places // 4 * 4, np.zeros(len(queries), bool)
        widths = np.array(scan.widths)
        for start in range(0, len(queries), step):
            worker.check_cancelled()
            lines = slice(start, start + step)
            block = np.zeros((1, len(queries[lines]), n_places))
            grow_keys(self._panels, read_only(queries[lines]), 0, widths, scan.power, block)
            rows = np.argpartition(block[0], min(k, n_places - 1))[:, : k + 1]
            keys = np.take_along_axis(block[0], rows, axis=1)
            order = np.argsort(keys)
            keys, rows = (np.take_along_axis(each, order, axis=1) for each in (keys, rows))
            # The fast sorts are not stable, so equal keys are put in order of row afterwards.
            runs = np.zeros((len(keys), k), np.int64)
            runs[:, 1:] = np.cumsum(keys[:, 1:k] > keys[:, : k - 1], axis=1) * n_places
            lists.keys[lines], lists.rows[lines] = keys[:, :k], np.sort(runs + rows[:, :k]) - runs
            is_unsure[lines] = (keys[:, k:] <= keys[:, k - 1 : k] * TIE).any(axis=1)
        scan.refill(np.flatnonzero(is_unsure), queries, lists, worker)
