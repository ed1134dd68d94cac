"""Taking features out of a linear SVM's state, so that the solver resumes where it was.

Without a feature x, the kernel matrix is K - x x'.
"""

import math

from foldwise_engine.cancel import is_raised
from foldwise_engine.jit import Floats, Ints, subroutine
from foldwise_engine.learners.svm.active_set import Basis
from foldwise_engine.learners.svm.hybrid import HANDOVER, SMO_WORK
from foldwise_engine.learners.svm.path import Scratch
from foldwise_engine.learners.svm.row_cache import RowCache
from foldwise_engine.simd import LANES, add_rows, clear, dot, fma, load, store

_AT_ONCE = 32  # Features that stay in the processor's cache while the matrix streams past.
_LEAST_CURVATURE = 1e-3  # The share that a direction must keep, or its round-off would blow up.


@subroutine
def downdate_rows(cache: RowCache, features: Floats, leaving: Ints, factors: Floats) -> None:
    """Correct the kernel rows that are held, and blank the features for rows yet to be computed."""
    starts = cache.points.starts
    for first in range(0, len(leaving), _AT_ONCE):
        some = leaving[first : first + _AT_ONCE]
        for slot, row in enumerate(cache.row_in):
            if row < 0 or is_raised(cache.cancel):
                continue
            for r, feature in enumerate(some):
                factors[r] = -features[feature, row]
            for segment in range(len(starts) - 1):
                if cache.is_filled[slot, segment]:
                    start, stop = starts[segment], starts[segment + 1]
                    values = cache.values[slot]
                    add_rows(features, some, factors, len(some), start, stop, values, start)
    for row in cache.points.rows:
        for feature in leaving:
            row[feature] = 0.0


@subroutine
def _add_multiple(factor: float, source: Floats, target: Floats, size: int) -> None:
    for t in range(0, size, LANES):
        store(target, t, fma(factor, load(source, t), load(target, t)))


@subroutine
def _downdate_basis(basis: Basis, x: Floats) -> None:
    """Keep the directions Z conjugate. With u = Z x, Z K Z' has become I - u u'."""
    m, directions, u = basis.size[0], basis.directions, basis.weights
    clear(basis.gathered, m)
    for r in range(m):
        basis.gathered[r] = x[basis.members[r]]
    kept = 1.0
    for r in range(m - 1):
        u[r] = dot(directions[r], basis.gathered, m)
        kept -= u[r] * u[r]
    if kept < _LEAST_CURVATURE:
        basis.size[0] = 0
        return
    clear(basis.direction, m)
    add_rows(directions, basis.counting, u, max(m - 1, 0), 0, m, basis.direction, 0)
    stretch = 1.0 / (kept + math.sqrt(kept))
    for r in range(m - 1):
        _add_multiple(stretch * u[r], basis.direction, directions[r], m)


@subroutine
def forget_block(scratch: Scratch) -> None:
    scratch.block.size[0] = scratch.basis.size[0] = 0
    scratch.totals[HANDOVER] = scratch.totals[SMO_WORK] = 0.0


@subroutine
def downdate_block(scratch: Scratch, features: Floats, leaving: Ints) -> None:
    """Correct the working set and the finisher's basis of a problem with two classes."""
    block, size = scratch.block, scratch.block.size[0]
    if len(leaving) > _AT_ONCE:  # Starting afresh is cheaper.
        forget_block(scratch)
        return
    for feature in leaving:
        x = features[feature]
        if size:
            clear(block.keys, size)
            for place in range(size):
                block.keys[place] = x[block.members[place]]
            x = block.keys
            for place in range(size):
                _add_multiple(-x[place], x, block.gram[place], size)
        _downdate_basis(scratch.basis, x)
