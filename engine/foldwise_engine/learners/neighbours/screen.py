"""Euclidean search of wide rows: a single-precision matrix product rules most of them out.

With n features, the product gives each key to within 2 (n + 8) eps (|x|^2 + |q|^2), whatever order
it sums in (Higham 2002, section 3.1), and so gives a floor under it. The rows with the lowest
floors get their exact keys. If that leaves room for any other row, the query is scanned instead,
so the result is always the scan's.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from foldwise_engine.cancel import is_raised
from foldwise_engine.jit import Floats, Ints, kernel, read_only
from foldwise_engine.learners.neighbours.distances import TIE, add_gap
from foldwise_engine.learners.neighbours.scan import Scan
from foldwise_engine.learners.neighbours.shortlist import FARTHEST, Shortlists, offer
from foldwise_engine.simd import LANES, gather, splat, store
from foldwise_engine.workers import Worker

Singles = NDArray[np.float32]

_EPS = float(np.finfo(np.float32).eps)
_UNDERFLOW = 1e-30  # More than a sum of products can lose to it.
_LONGEST = 1e37  # Squared lengths below this cannot overflow a product.
_STRETCH = 32  # Rows ruled out by one vectorised test.
_TILE_ROWS = 512  # Rows multiplied at a time, so that their products stay in cache.


@kernel
def _round(rows: Floats, centre: Floats, factor: float, out: Singles) -> None:
    for r in range(len(rows)):
        for f in range(len(centre)):
            out[r, f] = factor * (rows[r, f] - centre[f])


@kernel
def _keep_lowest(floors: Singles, first_row: int, labels: Ints, suspects: Shortlists) -> None:
    for line in range(len(floors)):
        bound = np.float32(suspects.keys[line, -1])
        for start in range(0, floors.shape[1], _STRETCH):
            stretch, near = floors[line][start:], 0
            if len(stretch) < _STRETCH:
                near = (1 << len(stretch)) - 1
            else:
                for r in range(_STRETCH):
                    near |= int(stretch[r] < bound) << r
            while near:
                r = trailing_zeros(near)
                near &= near - 1
                if stretch[r] < bound:
                    key, row = np.float64(stretch[r]), first_row + start + r
                    bound = np.float32(offer(suspects, line, key, row, labels))


@kernel
def _settle(
    values: Floats,
    labels: Ints,
    queries: Floats,
    suspects: Floats,
    offsets: Ints,
    held: Floats,
    lists: Shortlists,
    cancel: Ints,
) -> None:
    """Offer each suspect at its exact key. `values` is the matrix of rows, flattened."""
    for line in range(len(queries)):
        query, rows, bound = queries[line], suspects[line], FARTHEST
        for start in range(0, len(rows), LANES):
            if is_raised(cancel):
                return
            for lane in range(LANES):
                offsets[lane] = int(rows[min(start + lane, len(rows) - 1)]) * len(query)
            keys = splat(0.0)
            for f in range(len(query)):
                keys = add_gap(keys, gather(values[f:], offsets, 0) - query[f], 2.0)
            store(held, 0, keys)
            for lane in range(min(LANES, len(rows) - start)):
                if held[lane] <= bound:
                    bound = offer(lists, line, held[lane], int(rows[start + lane]), labels)


class Screen:
    """A query (-2 q, 1) times a row (x, |x|^2) is their key, less |q|^2."""

    def __init__(self, scan: Scan) -> None:
        self._scan, (n_rows, width) = scan, scan.rows.shape
        self._kept = 1 - 2 * (width + 8) * _EPS  # The share of a length that is beyond doubt.
        self._centre = scan.rows[:: 1 + n_rows // 64].mean(axis=0)  # Any central point will do.
        self._rows, lengths = self._round(scan.rows, 1.0)
        self._is_safe = lengths.max() < _LONGEST
        self._rows[:, -1] = self._kept * lengths

    def _round(self, rows: Floats, factor: float) -> tuple[Singles, Floats]:
        """Centred rows with a last column of ones, and their squared lengths before `factor`."""
        singles = np.empty((len(rows), rows.shape[1] + 1), np.float32)
        _round(read_only(rows), self._centre, factor, singles)
        singles[:, -1] = 1.0
        with np.errstate(over="ignore"):
            lengths = np.vecdot(singles[:, :-1], singles[:, :-1])
        return singles, lengths.astype(np.float64) / factor**2

    def fill(self, queries: Floats, lists: Shortlists, worker: Worker) -> None:
        singles, lengths = self._round(queries, -2.0)
        if not (self._is_safe and lengths.max() < _LONGEST):
            return self._scan.fill(queries, lists, worker)
        k, labels = lists.keys.shape[1], read_only(self._scan.labels)
        suspects = Shortlists.empty(len(queries), min(k + k // 4 + 3, len(labels)), 0)
        for start in range(0, len(labels), _TILE_ROWS):
            worker.check_cancelled()
            _keep_lowest(
                singles @ self._rows[start : start + _TILE_ROWS].T, start, labels, suspects
            )
        values, scratch = self._scan.rows.ravel(), (np.empty(LANES, np.int64), np.empty(LANES))
        settled = read_only(values), labels, read_only(queries), suspects.rows
        _settle(*settled, *scratch, lists, worker.cancel)

        floors = suspects.keys[:, -1] + self._kept * lengths - _UNDERFLOW
        self._scan.refill(np.flatnonzero(floors <= lists.keys[:, -1] * TIE), queries, lists, worker)
