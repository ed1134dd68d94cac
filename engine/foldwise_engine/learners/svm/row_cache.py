"""Kernel rows, computed when first needed and kept while there is room.

With room for every row this is the Gram matrix, shared by all pairs of classes. Its size changes
how long a fit takes, never its result.
"""

from typing import NamedTuple

from foldwise_engine.callback import call_back
from foldwise_engine.cancel import is_raised
from foldwise_engine.jit import Flags, Floats, Ints, subroutine
from foldwise_engine.learners.svm.gram import Kernel, Points, fill_rows
from foldwise_engine.learners.svm.linear import add_by_normal, has_normal
from foldwise_engine.simd import LANES, add_rows, transpose_tile

CHUNK = 64  # Rows fetched at a time. A cache holds every row, or at least twice this many.
NARROW = 64  # With no more features, computing a block's entries beats gathering them.
_HAND, _CLOCK, _IS_WHOLE = range(3)


class RowCache(NamedTuple):
    points: Points
    values: Floats  # (n_slots, n_columns)
    is_filled: Flags  # (n_slots, n_segments)
    slot_of: Ints  # (n_rows,) -1 where the row is not held.
    row_in: Ints  # (n_slots,) -1 where the slot is empty.
    last_used: Ints  # (n_slots,)
    slots: Ints  # (CHUNK,) Where `fetch` put its rows.
    missing: Ints  # (2, CHUNK) Rows to compute, and their slots.
    normal: Floats  # Scratch, over the features.
    counters: Ints
    helper: Ints  # (2,) A callback that computes missing rows, or 0; the fewest entries to ask for.
    cancel: Ints


@subroutine
def forget(cache: RowCache) -> None:
    """Empty the cache for another kernel. Slots are then handed out in order."""
    for row in range(len(cache.slot_of)):
        cache.slot_of[row] = -1
    for slot in range(len(cache.row_in)):
        cache.row_in[slot] = cache.last_used[slot] = -1
    cache.counters[_HAND] = cache.counters[_CLOCK] = cache.counters[_IS_WHOLE] = 0


@subroutine
def fetch(cache: RowCache, kernel: Kernel, rows: Ints, segment: int) -> None:
    """Make one segment of up to CHUNK rows available, at values[slots]."""
    cache.counters[_CLOCK] += 1
    now, hand = cache.counters[_CLOCK], cache.counters[_HAND]
    n_missing = 0
    for r in range(len(rows)):
        row = rows[r]
        slot = cache.slot_of[row]
        if slot < 0:
            while cache.last_used[hand] == now:
                hand = (hand + 1) % len(cache.row_in)
            slot = hand
            if cache.row_in[slot] >= 0:
                cache.slot_of[cache.row_in[slot]] = -1
            cache.slot_of[row], cache.row_in[slot] = slot, row
            for other in range(cache.is_filled.shape[1]):
                cache.is_filled[slot, other] = False
            hand = hand + 1 if hand + 1 < len(cache.row_in) else 0
        cache.last_used[slot] = now
        cache.slots[r] = slot
        if not cache.is_filled[slot, segment]:
            cache.is_filled[slot, segment] = True
            cache.missing[0, n_missing], cache.missing[1, n_missing] = row, slot
            n_missing += 1
    cache.counters[_HAND] = hand
    if n_missing == 0 or is_raised(cache.cancel):
        return
    starts, missing_rows, slots = cache.points.starts, cache.missing[0], cache.missing[1]
    n_entries = n_missing * (starts[segment + 1] - starts[segment])
    if cache.helper[0] and n_entries >= cache.helper[1]:
        call_back(cache.helper[0], segment, n_missing)
        for r in range(len(rows)):  # The helper may have laid out the whole matrix instead.
            cache.slots[r] = cache.slot_of[rows[r]]
    else:
        fill_rows(cache.points, kernel, missing_rows, slots, n_missing, segment, cache.values, 0)


@subroutine
def is_whole(cache: RowCache) -> bool:
    return cache.counters[_IS_WHOLE] != 0


@subroutine
def reserve_whole(cache: RowCache) -> None:
    """Give an empty cache that has room to the training rows' own matrix, for `fill_share`."""
    n_classes = len(cache.points.starts) - 2
    for row in range(len(cache.slot_of)):
        cache.slot_of[row] = cache.row_in[row] = row
        for segment in range(n_classes + 1):
            cache.is_filled[row, segment] = segment < n_classes
    cache.counters[_IS_WHOLE] = 1


@subroutine
def fill_share(cache: RowCache, function: Kernel, share: int, n_shares: int) -> None:
    """Compute some bands of rows from the diagonal on, and mirror each while it is in cache."""
    size, n_classes = len(cache.slot_of), len(cache.points.starts) - 2
    # Wide points do not stay in the processor's cache, so more rows share each pass over them.
    height = CHUNK if cache.points.rows.shape[1] > CHUNK and size > 8 * CHUNK else LANES
    for top in range(0, size, height):
        turn = top // height % (2 * n_shares)  # Bands shorten, so turns go there and back.
        if min(turn, 2 * n_shares - 1 - turn) != share or is_raised(cache.cancel):
            continue
        rows = cache.row_in[top : top + height]
        for segment in range(n_classes):
            fill_rows(cache.points, function, rows, rows, len(rows), segment, cache.values, top)
        for column in range(top + height, size, 8):
            for row in range(top, top + height, 8):
                transpose_tile(cache.values, cache.values, row, column)


@subroutine
def accumulate(
    cache: RowCache,
    kernel: Kernel,
    rows: Ints,
    factors: Floats,
    segment: int,
    out: Floats,
    offset: int,
) -> None:
    """Add a weighted sum of kernel rows, over one segment, to out[offset:]."""
    start, stop = cache.points.starts[segment], cache.points.starts[segment + 1]
    # Blocks need no whole rows of narrow points, so these would be computed for this sum alone.
    is_unheld = cache.points.rows.shape[1] <= NARROW and not is_whole(cache)
    if has_normal(cache.points, kernel) and (is_unheld or 2 * kernel.width < len(rows)):
        add_by_normal(cache.points, kernel, rows, factors, segment, out, offset, cache.normal)
        return
    if is_whole(cache):
        add_rows(cache.values, rows, factors, len(rows), start, stop, out, offset)
        return
    for first in range(0, len(rows), CHUNK):
        chunk, hand = rows[first : first + CHUNK], cache.counters[_HAND]
        # A long sweep would evict each row before its next use, so it recycles a few slots.
        is_recycling = 2 * len(rows) > len(cache.row_in) and cache.row_in[hand] >= 0
        fetch(cache, kernel, chunk, segment)
        if is_recycling:
            cache.counters[_HAND] = hand
        add_rows(cache.values, cache.slots, factors[first:], len(chunk), start, stop, out, offset)
