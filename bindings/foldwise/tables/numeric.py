"""The numbers in a grid, read a block of cells at a time so that width costs nothing extra."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from foldwise.tables.grid import Grid
from foldwise.tables.spelling import COMMA, MISSING, POINT, Notation

BLOCK_CELLS = 4096  # Small, because one word sends its whole block down the slower path.


@dataclass(frozen=True)
class Numbers:
    """A grid read as numbers. All arrays have its shape."""

    values: NDArray[np.float64]  # NaN for missing cells and words.
    is_word: NDArray[np.bool_]
    is_plain: NDArray[np.bool_]  # A number as Python writes it, not '1,5', '<0.5' or '40%'.
    is_ambiguous: NDArray[np.bool_]  # Such as '1,234', with nothing to show the decimal mark.


def read_numbers(grid: Grid) -> Numbers:
    """Read every cell that holds a number, correctly rounded."""
    cells = grid.cells
    values = _by_block(cells, _read_plain)
    is_plain = ~np.isnan(values)
    is_word = ~is_plain
    is_word[~is_plain] = _by_block(cells[~is_plain], partial(_each, _is_filled))
    is_ambiguous = np.zeros_like(is_word)

    columns = np.flatnonzero(is_word.any(axis=0))
    if any(any(map(_may_be_regional, set(block.tolist()))) for block in _blocks(cells[is_word])):
        columns = np.arange(len(grid.names))  # Beside decimal commas, even '1.234' is in doubt.
    written, is_ambiguous[:, columns] = _read_written(cells[:, columns])
    plain = values[:, columns]
    values[:, columns] = written = np.where(np.isinf(plain), plain, written)
    is_word[:, columns] = (is_word | is_plain)[:, columns] & np.isnan(written)
    is_plain[:, columns] = plain == written
    return Numbers(values, is_word, is_plain, is_ambiguous)


def _read_written(cells: NDArray) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Read each column in the notation that fits more of its cells.

    Where both fit alike, as for '1,234', the other columns decide if they all agree.
    """
    point, comma = (
        _by_block(cells, partial(_each, partial(_read_dressed, notation)))
        for notation in (POINT, COMMA)
    )
    lean = np.isnan(point).sum(axis=0) - np.isnan(comma).sum(axis=0)
    commas, points = (lean > 0).any(), (lean < 0).any()
    values = np.where((lean > 0) | ((lean == 0) & commas & ~points), comma, point)
    in_doubt = (lean == 0) & (commas == points) & ((point < comma) | (point > comma))
    if not commas:
        in_doubt &= np.abs(point) > np.abs(comma)  # With no decimal comma in sight, 1.234 is plain.
    return values, in_doubt


def _read_dressed(notation: Notation, cell: str) -> float:
    """Read '<0.5' as its bound and '40%' as 40."""
    return notation.read(cell.strip().lstrip("<>=≤≥").removesuffix("%"))


def _may_be_regional(cell: str) -> bool:
    point, comma = _read_dressed(POINT, cell), _read_dressed(COMMA, cell)
    return not math.isnan(comma) if math.isnan(point) else "," in cell


def _is_filled(cell: str) -> bool:
    return cell.strip().lower() not in MISSING


def _read_plain(block: NDArray) -> NDArray:
    try:
        values = block.astype(np.float64)
    except ValueError:
        values = np.array([_float_or_nan(cell) for cell in block.tolist()])
    values[np.strings.find(block, "_") >= 0] = np.nan  # Python reads the code '2_1' as 21.
    return values


def _float_or_nan(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return math.nan


def _each(read: Callable[[str], float], block: NDArray) -> NDArray:
    """Read each distinct cell of a block once."""
    cells = block.tolist()
    readings = {cell: read(cell) for cell in set(cells)}
    return np.array([readings[cell] for cell in cells])


def _by_block(cells: NDArray, read: Callable[[NDArray], NDArray]) -> NDArray[np.float64]:
    values = np.empty(cells.shape)
    for block, out in zip(_blocks(cells), _blocks(values), strict=True):
        out[:] = read(block)
    return values


def _blocks(array: NDArray) -> Iterator[NDArray]:
    flat = array.ravel()
    return (flat[start : start + BLOCK_CELLS] for start in range(0, flat.size, BLOCK_CELLS))
