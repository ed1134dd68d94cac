"""Comparing every query with every row, at several widths in one pass.

Queries sit in the lanes and rows stream past them, so the rows are never copied and no matrix of
distances is stored.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from foldwise_engine.cancel import is_raised
from foldwise_engine.jit import Floats, Ints, kernel, read_only
from foldwise_engine.learners.neighbours.distances import extend, pack
from foldwise_engine.learners.neighbours.shortlist import FARTHEST, Shortlists, offer
from foldwise_engine.simd import LANES, lane_bits, load, minimum, splat, store
from foldwise_engine.workers import Worker

_TILE_CELLS = 1 << 14  # Values that stay in cache while every query passes over them.


@kernel
def _scan(
    rows: Floats,
    labels: Ints,
    widths: Ints,
    power: float,
    queries: Floats,
    bounds: Floats,
    held: Floats,
    lists: Shortlists,
    cancel: Ints,
) -> None:
    n_queries, tile = len(lists.keys) // len(widths), 4 * (1 + _TILE_CELLS // (4 * widths[-1]))
    spills = lists.spill.shape[1] > 0
    for start in range(0, len(rows), tile):
        for panel in range(len(queries)):
            if is_raised(cancel):
                return
            for first in range(start, min(start + tile, len(rows)), 4):
                keys, depth = (splat(0.0), splat(0.0), splat(0.0), splat(0.0)), 0
                for w in range(len(widths)):
                    keys = extend(keys, queries[panel], rows, first, depth, widths[w], power)
                    depth, bound = widths[w], load(bounds, (panel, w, 0))
                    least = minimum(minimum(keys[0], keys[1]), minimum(keys[2], keys[3]))
                    if not lane_bits(bound >= least):
                        continue
                    near = 0
                    for r in range(min(4, len(rows) - first)):
                        store(held, r * LANES, keys[r])
                        near |= lane_bits(bound >= keys[r]) << r * LANES
                    while near:
                        place = trailing_zeros(near)
                        near &= near - 1
                        lane = place % LANES
                        if held[place] <= bounds[panel, w, lane]:
                            line, row = w * n_queries + panel * LANES + lane, first + place // LANES
                            reach = offer(lists, line, held[place], row, labels)
                            # Rows come in order, so a later one that ties can only spill.
                            bounds[panel, w, lane] = reach if spills else np.nextafter(reach, -1.0)


class Scan(NamedTuple):
    """Its shortlists have a line per query for the first width, then for the next, and so on."""

    rows: Floats  # Single precision will do, and spares a few queries the cost of converting it.
    labels: Ints
    widths: Ints  # Ascending.
    power: float

    def fill(self, queries: Floats, lists: Shortlists, worker: Worker) -> None:
        bounds = pack(np.full((len(queries), len(self.widths)), FARTHEST), -1.0)
        searched = read_only(self.rows), read_only(self.labels), np.array(self.widths), self.power
        _scan(*searched, pack(queries, 0.0), bounds, np.empty(4 * LANES), lists, worker.cancel)

    def refill(self, lines: Ints, queries: Floats, lists: Shortlists, worker: Worker) -> None:
        """Replace the lines that a faster search could not vouch for."""
        if len(lines):
            scanned = Shortlists.empty(len(lines), lists.keys.shape[1], lists.spill.shape[1])
            self.fill(queries[lines], scanned, worker)
            lists.keys[lines], lists.rows[lines], lists.spill[lines] = scanned
