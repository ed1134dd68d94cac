"""Finding the features with the smallest SVM weights, without computing most of the weights.

A feature's weight is w = x'beta, so it moves by at most |x| times the distance that beta moves.
Each feature keeps a floor under its last known |w|, and is looked at again only once the path of
beta is long enough to have brought it among the smallest. The result is that of computing them all.
"""

import math
from typing import NamedTuple

from foldwise_engine.jit import Floats, Ints, subroutine
from foldwise_engine.simd import LANES, dot, fma, load, smallest

_SPLITTER = 2.0**23 + 1  # Veltkamp's, for rounding to 30 bits.


class Weights(NamedTuple):
    features: Floats  # (n_features, n_columns) Laid out like the kernel matrix's columns.
    lengths: Floats  # (n_features,) |x|. Padded to whole vectors, like the next.
    floors: Floats  # |w| >= floor - length * distance. Infinite for one that cannot leave.
    sizes: Floats  # (n_features + 1,) |w| when last computed, then infinity.


@subroutine
def _measure(x: Floats, multipliers: Floats, starts: Ints) -> float:
    """The length of a feature's weights over all pairs of classes."""
    squares = 0.0
    for first in range(len(multipliers)):
        for second in range(first + 1, len(multipliers) + 1):
            a, b = starts[first], starts[second]
            weight = dot(x[a:], multipliers[second - 1][a:], starts[first + 1] - a)
            weight += dot(x[b:], multipliers[first][b:], starts[second + 1] - b)
            squares += weight * weight
    return math.sqrt(squares)


@subroutine
def _without_round_off(size: float, noise: float) -> float:
    """Weights that are equal, or zero, in exact arithmetic must tie."""
    spread = _SPLITTER * size
    return spread - (spread - size) if size > noise else 0.0


@subroutine
def _outlasts(sizes: Floats, a: int, b: int) -> bool:
    return sizes[a] > sizes[b] or (sizes[a] == sizes[b] and a > b)


@subroutine
def _replace_top(heap: Ints, sizes: Floats, feature: int) -> None:
    """The top of the heap is the feature that would leave last."""
    at = 0
    while 2 * at + 1 < len(heap):
        child = 2 * at + 1
        child += child + 1 < len(heap) and _outlasts(sizes, heap[child + 1], heap[child])
        if not _outlasts(sizes, heap[child], feature):
            break
        heap[at], at = heap[child], child
    heap[at] = feature


@subroutine
def find_weakest(
    weights: Weights, multipliers: Floats, starts: Ints, distance: float, noise: float, out: Ints
) -> None:
    """Fill `out` with the features that leave next, in order; of equal ones, the earlier first.

    `distance` is the length of the path so far, and `noise` the round-off in beta.
    """
    features, lengths, floors, sizes = weights
    for at in range(len(out)):
        out[at] = len(features)  # A stand-in of infinite size.
    bar = math.inf
    for start in range(0, len(features), LANES):
        if smallest(fma(-distance, load(lengths, start), load(floors, start))) >= bar:
            continue
        for feature in range(start, start + LANES):
            if floors[feature] - distance * lengths[feature] < bar:
                size = _measure(features[feature], multipliers, starts)
                floors[feature] = size + distance * lengths[feature]
                sizes[feature] = _without_round_off(size, noise * lengths[feature])
                if sizes[feature] < bar:
                    _replace_top(out, sizes, feature)
                    bar = sizes[out[0]]
    for end in range(len(out) - 1, -1, -1):
        last, out[end] = out[end], out[0]
        floors[out[end]] = math.inf
        if end:
            _replace_top(out[:end], sizes, last)
