"""The numbers in a grid, in whichever notation each column uses."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foldwise.tables.cells import STORED, has_comma, n_decimals
from foldwise.tables.grid import Grid
from foldwise.tables.spelling import COMMA, MISSING, POINT

BLOCK_COLUMNS = 2048
FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}  # From East Asian keyboards.
INFINITE = {sign + word for sign in ("", "+", "-") for word in ("inf", "infinity")}


@dataclass(frozen=True)
class Numbers:
    """A grid read as numbers. All arrays have its shape."""

    values: NDArray[np.float64]  # NaN for missing cells and words.
    is_word: NDArray[np.bool_]
    is_plain: NDArray[np.bool_]  # A number as Python writes it, not '1,5', '<0.5' or '40%'.
    is_ambiguous: NDArray[np.bool_]  # Such as '1,234', with nothing to show the decimal mark.


def read_numbers(grid: Grid) -> Numbers:
    """Read every cell that holds a number, correctly rounded."""
    values, codes = _in_row_order(grid.cells.numbers), grid.cells.codes
    is_plain, is_word = codes < 0, codes > 0
    places = np.nonzero(is_word) if is_word.any() else (np.arange(0),) * 2
    used, which = np.unique(codes[places], return_inverse=True)
    words = grid.cells.words[used].tolist()
    point, comma, plain, is_filled = np.array([_read_word(w) for w in words]).reshape(-1, 4).T

    is_ambiguous = np.zeros(codes.shape, dtype=bool)
    is_comma = has_comma(codes)
    if is_comma.any() or (~np.isnan(comma) & (comma != point)).any():
        other = _in_other_notation(values, codes)
        as_point, as_comma = np.where(is_comma, other, values), np.where(is_comma, values, other)
        as_point[places], as_comma[places] = point[which], comma[which]
        values, is_ambiguous = _choose_notation(as_point, as_comma)
        is_word = is_plain & np.isnan(values)
        is_plain &= ~is_comma & (values == as_point)
    else:
        values[places] = point[which]
    is_word[places] = np.isnan(values[places]) & (is_filled[which] > 0)
    is_plain[places] = values[places] == plain[which]
    return Numbers(values, is_word, is_plain, is_ambiguous)


def _in_row_order(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    """Copy in blocks that stay in the cache, which is several times faster for a turned table."""
    values = np.empty(numbers.shape)
    for start in range(0, numbers.shape[1], BLOCK_COLUMNS):
        values[:, start : start + BLOCK_COLUMNS] = numbers[:, start : start + BLOCK_COLUMNS]
    return values


def _read_word(word: str) -> tuple[float, float, float, bool]:
    """Return its number with a decimal point, with a comma, and undressed; and if it is filled."""
    if word.lower() in INFINITE:
        return float(word), float(word), float(word), True
    # '<0.5' is read as its bound, and '40%' as 40.
    bare = word.translate(FULL_WIDTH).lstrip("<>=≤≥").removesuffix("%")
    point = POINT.read(bare)
    plain = point if bare == word and "," not in word else math.nan
    return point, COMMA.read(bare), plain, word.lower() not in MISSING


def _in_other_notation(values: NDArray[np.float64], codes: NDArray[np.int32]) -> NDArray:
    """Read each number's mark as setting thousands apart, where it could be."""
    other = np.where((codes == -1) | (codes == STORED), values, np.nan)
    could = (n_decimals(codes) == 3) & (np.abs(values) >= 1) & (np.abs(values) < 1000)
    other[could] = np.round(values[could] * 1000)
    return other


def _choose_notation(
    point: NDArray[np.float64], comma: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Read each column in the notation that fits more of its cells.

    Where both fit alike, as for '1,234', the other columns decide if they all agree.
    """
    lean = np.isnan(point).sum(axis=0) - np.isnan(comma).sum(axis=0)
    commas, points = (lean > 0).any(), (lean < 0).any()
    values = np.where((lean > 0) | ((lean == 0) & commas & ~points), comma, point)
    in_doubt = (lean == 0) & (commas == points) & ((point < comma) | (point > comma))
    if not commas:
        in_doubt &= np.abs(point) > np.abs(comma)  # With no decimal comma in sight, 1.234 is plain.
    return values, in_doubt
