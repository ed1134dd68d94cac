"""Split delimited bytes into cells and read their numbers, in one compiled pass.

pandas pays for every column, which dominates on wide tables, pads a cut-off row without saying
so, and misses the last bit of many numbers. Here a number is correctly rounded or left as a word.
"""

from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from foldwise.tables.cells import FREE
from foldwise_engine.jit import Flags, Floats, Ints, kernel, subroutine

Bytes = NDArray[np.uint8]

TAB, LF, CR, SPACE, QUOTE, PLUS, COMMA, MINUS, POINT, ZERO, UPPER_E, LOWER_E = b'\t\n\r "+,-.0Ee'
NO_BYTE = -1
MAX_POWER = 280  # Beyond it, the parts of a product would overflow or underflow.
_POWERS = [Fraction(10) ** power for power in range(-MAX_POWER, MAX_POWER + 1)]
HEADS = np.array([float(power) for power in _POWERS])
TAILS = np.array([float(power - Fraction(float(power))) for power in _POWERS])


@subroutine
def _byte(text: Bytes, i: int) -> int:
    return int(np.int64(text[np.uint64(i)])) if i < text.size else LF


@subroutine
def _halves(x: float) -> tuple[float, float]:
    """Split a float into two whose products with other halves are exact (Dekker, 1971)."""
    spread = x * (2.0**27 + 1)
    high = spread - (spread - x)
    return high, x - high


@subroutine
def _scale(digits: np.uint64, power: int) -> float:
    """Round digits * 10**power, or give NaN where twice a float's precision cannot decide."""
    if abs(power) > MAX_POWER:
        return np.nan
    head = float(digits)
    if head < 2.0**53 and -22 <= power <= 0:  # Both operands are exact.
        return head / HEADS[MAX_POWER - power]
    tail = float(np.int64(digits - np.uint64(head)))
    factor = HEADS[MAX_POWER + power]
    product = head * factor
    (a, b), (c, d) = _halves(head), _halves(factor)
    rest = a * c - product + a * d + b * c + b * d
    rest += head * TAILS[MAX_POWER + power] + tail * factor
    doubt = product * 2.0**-95
    return product + rest if product + (rest - doubt) == product + (rest + doubt) else np.nan


@subroutine
def _digits(text: Bytes, i: int, digits: np.uint64) -> tuple[np.uint64, int]:
    """Append a run of digits, stopping short of overflow. Also return where it ends."""
    while True:
        digit = np.uint64(_byte(text, i) - ZERO)
        if digit > np.uint64(9) or digits >= np.uint64(10**18):
            return digits, i
        digits = digits * np.uint64(10) + digit
        i += 1


@subroutine
def _number(text: Bytes, i: int, comma: int) -> tuple[float, int, int]:
    """Return the number that starts at i, or NaN; its code in `Cells`; and where it ends."""
    sign = _byte(text, i)
    start = i + ((sign == MINUS) | (sign == PLUS))
    digits, i = _digits(text, start, np.uint64(0))
    n_whole, decimals, power, mark = i - start, 0, 0, _byte(text, i)
    if (mark == POINT) | (mark == comma):
        digits, end = _digits(text, i + 1, digits)
        decimals, i = end - i - 1, end
    elif n_whole > 15 or (n_whole > 1 and text[start] == ZERO):
        return np.nan, 0, i  # An identifier, perhaps, whose every digit matters.
    if n_whole + decimals == 0:
        return np.nan, 0, i
    shown = decimals if n_whole + decimals <= 15 else FREE
    if (_byte(text, i) == LOWER_E) | (_byte(text, i) == UPPER_E):
        direction = _byte(text, i + 1)
        start = i + 1 + ((direction == MINUS) | (direction == PLUS))
        exponent, i = _digits(text, start, np.uint64(0))
        if not 0 < i - start < 5:
            return np.nan, 0, i
        power, shown = int(np.int64(exponent)) * (-1 if direction == MINUS else 1), FREE
    value = _scale(digits, power - decimals)
    return value * (1 - 2 * (sign == MINUS)), -1 - 2 * shown - (mark == comma), i


@subroutine
def _ends_cell(byte: int, separator: int) -> bool:
    return (byte == separator) | (byte == LF) | (byte == CR)


@subroutine
def _copy_cell(
    data: Bytes, i: int, separator: int, words: Bytes, stop: int
) -> tuple[int, int, bool]:
    """Append a cell to `words`; return where both end, and whether its quotes were broken."""
    is_broken = is_quoted = _byte(data, i) == QUOTE
    i += is_quoted
    while is_broken and i < data.size:
        if data[i] == QUOTE:
            i += 1
            is_broken = _byte(data, i) == QUOTE  # Doubled, it stands for itself.
        if is_broken:
            words[stop] = data[i]
            i, stop = i + 1, stop + 1
    while not _ends_cell(_byte(data, i), separator):
        is_broken |= is_quoted and data[i] != SPACE
        words[stop] = data[i]
        i, stop = i + 1, stop + 1
    return i, stop, is_broken


@subroutine
def _recall(words: Bytes, start: int, stop: int, code: int, recent: Ints) -> int:
    """Return the code of an equal, recent word, or else remember this word under `code`."""
    slot = 0
    for i in range(start, stop):
        slot = (slot * 31 + words[i]) & 0xFFFFFF
    slot %= len(recent)
    earlier = recent[slot, 0]
    for i in range(stop + 1 - start):
        if words[earlier + i] != words[start + i]:
            recent[slot, 0], recent[slot, 1] = start, code
            return code
    return recent[slot, 1]


@kernel
def count_ends(data: Bytes, separator: int) -> int:
    """Bound the number of cells."""
    n = 1
    for i in range(data.size):
        n += _ends_cell(data[i], separator)
    return n


@kernel
def scan(
    data: Bytes,
    separator: int,
    numbers: Floats,
    codes: NDArray[np.int32],
    words: Bytes,
    recent: Ints,
    widths: Ints,
    is_broken: Flags,
) -> tuple[int, int]:
    """Fill `numbers` and `codes` cell by cell, and `widths` and `is_broken` row by row.

    `words` gets the other cells' text, each closed by a zero byte. It starts as zeros, as do
    `recent` and the rows' arrays. Returns the number of rows and of bytes in `words`.
    """
    comma = NO_BYTE if separator == COMMA else COMMA
    i = cell = row = 0
    n_words = start = 1  # The first word is the empty one.
    while i < data.size or widths[row]:
        while _byte(data, i) == SPACE:
            i += 1
        value, code, end = _number(data, i, comma)
        if np.isnan(value) or not _ends_cell(_byte(data, end), separator):
            end, stop, broken = _copy_cell(data, i, separator, words, start)
            is_broken[row] |= broken
            while words[stop - 1] == SPACE:
                stop -= 1
            words[stop] = 0
            value, code, last = _number(words, start, COMMA)
            if np.isnan(value) or last != stop:
                value, code = np.nan, _recall(words, start, stop, n_words, recent)
                if code == n_words:
                    n_words, start = n_words + 1, stop + 1
        numbers[cell], codes[cell] = value, code
        cell, i = cell + 1, end + 1
        widths[row] += 1
        if _byte(data, end) != separator:
            i += _byte(data, end) == CR and _byte(data, i) == LF
            row += 1
    return row, start
