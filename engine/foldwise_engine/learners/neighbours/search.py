"""Choosing a search. All give the same shortlists, so the choice affects only the time."""

from collections.abc import Iterator

import numpy as np

from foldwise_engine.jit import Floats
from foldwise_engine.learners.neighbours.distances import TOO_FAR
from foldwise_engine.learners.neighbours.scan import Scan
from foldwise_engine.learners.neighbours.screen import Screen
from foldwise_engine.learners.neighbours.shortlist import Shortlists
from foldwise_engine.learners.neighbours.sorting import Sorting
from foldwise_engine.learners.neighbours.tree import Tree, grow_tree
from foldwise_engine.results import FitError
from foldwise_engine.simd import LANES, whole_vectors
from foldwise_engine.workers import Worker

Search = Scan | Screen | Sorting | Tree

_CHUNK_CELLS = 1 << 20  # The most shortlist entries that a thread holds.
_CHUNK_QUERIES = 512


def suits_tree(n_rows: int, width: int) -> bool:
    """Whether boxes are likely to rule most rows out."""
    return width <= 15 and n_rows >= max(2000, 2**width)


def _suits_screen(rows: Floats) -> bool:
    """Whether it will settle most queries. Its error grows with width, and ties defeat it."""
    if not 64 <= rows.shape[1] <= 8000:
        return False
    sample = rows[:: 1 + len(rows) // 64]
    gaps = sample[1:] - sample[0]
    return len(set(np.einsum("ij,ij->i", gaps, gaps))) > len(gaps) / 2


def choose_search(
    scan: Scan, n_queries: int, k: int, worker: Worker, tree: Tree | None = None
) -> Search:
    """Something faster than the scan, if these queries repay the cost of preparing it."""
    n_rows, width = scan.rows.shape
    if len(scan.widths) > 1:
        return scan
    if k >= 100 and k * k >= (40 if tree or suits_tree(n_rows, width) else 4) * n_rows:
        return Sorting(scan)
    if tree or n_queries < 200:
        return tree or scan
    scan = scan._replace(rows=np.asarray(scan.rows, np.float64))
    if suits_tree(n_rows, width):
        return grow_tree(scan.rows, scan.labels, scan.power, worker)
    if scan.power == 2 and n_rows >= 100 * max(k, LANES) and _suits_screen(scan.rows):
        return Screen(scan)
    return scan


def _n_widths(search: Search) -> int:
    return len(search.widths) if isinstance(search, Scan) else 1


def cut_queries(search: Search, n_queries: int, k: int, n_threads: int = 1) -> Iterator[slice]:
    """Chunks that bound the memory in use, and that threads can share evenly."""
    size = min(max(_CHUNK_CELLS // (k * _n_widths(search)), LANES), _CHUNK_QUERIES)
    n_chunks = n_threads * -(-n_queries // (size * n_threads))
    size = whole_vectors(-(-n_queries // n_chunks)) if n_queries else 1
    return (slice(start, start + size) for start in range(0, n_queries, size))


def find_nearest(
    search: Search, queries: Floats, k: int, n_spill_classes: int, worker: Worker
) -> Shortlists:
    """The k nearest rows to each query. There must be k rows."""
    lists = Shortlists.empty(_n_widths(search) * len(queries), k, n_spill_classes)
    search.fill(queries, lists, worker)
    worker.check_cancelled()
    if lists.keys[:, -1].max() == np.inf:
        raise FitError(TOO_FAR)
    return lists
