"""Recomputing the residuals from the multipliers, with no use of the solver's running values.

Along C most multipliers stay at 0 or at their bound, which scales with C. So the last full sum is
kept as an anchor a, and K beta = K a + K (beta - a) takes only the rows that differ. No result is
built on another but a full sum, so round-off does not accumulate.
"""

from foldwise_engine.jit import Floats, subroutine
from foldwise_engine.learners.svm.dual import Dual
from foldwise_engine.learners.svm.gram import Kernel
from foldwise_engine.learners.svm.row_cache import RowCache
from foldwise_engine.learners.svm.working_set import Block, Pair, add_to_residuals
from foldwise_engine.simd import LANES, absolute, clear, load, splat, store, total, where


@subroutine
def drop_anchor(block: Block, size: int) -> None:
    """For another kernel or pair of classes."""
    clear(block.anchor, size)
    clear(block.anchor_sums, size)


@subroutine
def list_changes(pair: Pair, beta: Floats, block: Block) -> int:
    """List the rows that differ from the anchor, with its excess, in the block's scratch."""
    rows, factors, anchor, count = block.rows, block.factors, block.anchor, 0
    for t in range(pair.size):
        rows[count], factors[count] = pair.rows[t], anchor[t] - beta[t]
        count += anchor[t] != beta[t]
    return count


@subroutine
def recompute(cache: RowCache, kernel: Kernel, pair: Pair, dual: Dual, block: Block) -> int:
    """Compute the residuals, and return the number of support vectors."""
    beta, residual, size = dual.beta, dual.residual, pair.size
    supports = changes = splat(0.0)
    for t in range(0, size, LANES):
        supports = supports + where(absolute(load(beta, t)) > 0.0, 1.0, 0.0)
        changes = changes + where(absolute(load(beta, t) - load(block.anchor, t)) > 0.0, 1.0, 0.0)
    is_full = 2.0 * total(changes) >= total(supports)
    if is_full:
        drop_anchor(block, size)
    count = list_changes(pair, beta, block)
    clear(residual, size)
    add_to_residuals(cache, kernel, pair, block.rows[:count], block.factors, residual)
    for t in range(0, size, LANES):
        sums = load(block.anchor_sums, t) - load(residual, t)
        store(residual, t, (1.0 if t < pair.split else -1.0) - sums)
        if is_full:
            store(block.anchor, t, load(beta, t))
            store(block.anchor_sums, t, sums)
    return int(total(supports))
