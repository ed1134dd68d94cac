"""Turning rows into columns, a tile at a time."""

import numpy as np

from foldwise_engine.jit import Floats, kernel, read_only, subroutine
from foldwise_engine.simd import LANES, store, transpose_tile

_TILE = 8
_BAND = 64  # Rows that are read side by side.


@subroutine
def _copy(source: Floats, target: Floats) -> None:
    height, width = source.shape
    bottom, right = height - height % _TILE, width - width % _TILE
    for top in range(0, bottom, _BAND):
        for column in range(0, right, _TILE):
            for row in range(top, min(top + _BAND, bottom), _TILE):
                transpose_tile(source, target, row, column)
    for column in range(right if bottom == height else 0, width):
        for row in range(bottom if column < right else 0, height):
            target[column, row] = source[row, column]


@kernel
def transpose(source: Floats, target: Floats) -> None:
    """Write the transpose of a C-ordered matrix to the top left of another."""
    _copy(source, target)


@kernel
def pack_panels(rows: Floats, padding: float, panels: Floats) -> None:
    """Lay rows out as (n_panels, n_features, LANES), with a row in each lane."""
    for number in range(len(panels)):
        members, panel = rows[number * LANES :][:LANES], panels[number]
        for feature in range(len(panel) if len(members) < LANES else 0):
            store(panel, (feature, 0), padding)
        _copy(members, panel)


def in_row_order(matrix: Floats) -> Floats:
    """`np.ascontiguousarray`, but several times faster on the column order of data frames."""
    if matrix.flags.c_contiguous or not matrix.flags.f_contiguous or matrix.dtype != np.float64:
        return np.ascontiguousarray(matrix)
    rows = np.empty(matrix.shape)
    transpose(read_only(matrix.T), rows)
    return rows
