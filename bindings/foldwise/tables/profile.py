"""What the audit needs to know about every column and row, from one pass over the values."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldwise_engine.jit import Floats, Ints, kernel, subroutine


class Profile(NamedTuple):
    """The first four are (n_classes, n_columns), and pass over missing values."""

    low: Floats
    high: Floats
    n: Floats
    total: Floats
    squares: Floats
    column_hashes: NDArray[np.uint64]
    row_hashes: NDArray[np.uint64]


def measure(values: Floats, labels: Ints, n_classes: int) -> Profile:
    n_rows, n_columns = values.shape
    low, high, n, total = (np.full((n_classes, n_columns), x) for x in (np.inf, -np.inf, 0.0, 0.0))
    hashes = np.zeros(n_columns, np.uint64), np.zeros(n_rows, np.uint64)
    profile = Profile(low, high, n, total, np.zeros(n_columns), *hashes)
    _accumulate(values, labels, *profile)
    return profile


@subroutine
def _mix(bits: np.uint64) -> np.uint64:
    for _ in range(2):
        bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return bits


@kernel
def _accumulate(
    values: Floats,
    labels: Ints,
    low: Floats,
    high: Floats,
    n: Floats,
    total: Floats,
    squares: Floats,
    column_hashes: NDArray[np.uint64],
    row_hashes: NDArray[np.uint64],
) -> None:
    for row, label in enumerate(labels):
        row_hash = np.uint64(0)
        for column in range(values.shape[1]):
            value = values[row, column] + 0.0  # Makes -0 hash as 0 does.
            bits = np.uint64(1)
            if not np.isnan(value):
                bits = np.float64(value).view(np.uint64)
                low[label, column] = min(low[label, column], value)
                high[label, column] = max(high[label, column], value)
                n[label, column] += 1
                total[label, column] += value
                squares[column] += value * value
            column_hashes[column] = _mix(column_hashes[column] ^ bits)
            row_hash += _mix(_mix(np.uint64(column)) ^ bits)
        row_hashes[row] = row_hash
