"""Minkowski distances, LANES pairs at a time.

A pair's key is its distance before the root is taken. Keys are summed feature by feature in order,
so they have the same bits however they were reached, and a wider key extends a narrower one. They
subtract first, and so lose no digits on data far from the origin.
"""

import math

import numpy as np

from foldwise_engine.exponential import exp2
from foldwise_engine.jit import Floats, Ints, inlined, kernel, read_only, subroutine
from foldwise_engine.simd import (
    LANES,
    Vector,
    absolute,
    aligned,
    fma,
    load,
    maximum,
    splat,
    store,
    where,
)
from foldwise_engine.transposing import pack_panels

Quad = tuple[Vector, Vector, Vector, Vector]

# Distances or votes whose ratio is within this are equal but for the round-off of scaling.
TIE = 1.0 + 1e-10
TOO_FAR = "Distances are too large for floating point. Scale the features."

_HALVINGS = tuple((float(2**step), 2.0**2**step, 0.5**2**step) for step in reversed(range(10)))
_ATANH_TERMS = tuple(2 / math.log(2) / odd for odd in range(19, 0, -2))
_ROOT_2 = math.sqrt(2)


def pack(rows: Floats, padding: float) -> Floats:
    panels = aligned(-(-len(rows) // LANES), rows.shape[1], LANES, zeroed=False)
    pack_panels(read_only(np.ascontiguousarray(rows, np.float64)), padding, panels)
    return panels


def to_distances(keys: Floats, power: float) -> Floats:
    return keys if power in (1, np.inf) else keys ** (1 / power)


@subroutine
def _log2(x: Vector) -> Vector:
    """Bring x into [1, 2) by exact halvings, then sum the series of atanh about the root of 2."""
    exponent, x = where(x < 1.0, -1023.0, 0.0), where(x < 1.0, x * 2.0**1023, x)
    for step, large, small in _HALVINGS:
        exponent, x = where(x < large, exponent, exponent + step), where(x < large, x, x * small)
    ratio, series = (x - _ROOT_2) / (x + _ROOT_2), splat(0.0)
    for term in _ATANH_TERMS:
        series = fma(series, ratio * ratio, term)
    return exponent + fma(series, ratio, 0.5)


@subroutine
def _raise(x: Vector, power: float) -> Vector:
    """x ** power for x >= 0. The C library's would take one value at a time."""
    if power <= 16.0 and power == int(power):
        product = x
        for _ in range(1, int(power)):
            product = product * x
        return product
    exponent = power * _log2(x)
    return where(exponent < -900.0, 0.0, where(exponent < 1023.0, exp2(exponent), np.inf))


@inlined
def add_gap(key: Vector, gap: Vector, power: float) -> Vector:
    """Extend keys by the differences in one feature."""
    if power == 2.0:
        return fma(gap, gap, key)
    if power == 1.0:
        return key + absolute(gap)
    if power == np.inf:
        return maximum(key, absolute(gap))
    return key + _raise(absolute(gap), power)


@inlined
def extend(
    keys: Quad, panel: Floats, rows: Floats, first: int, start: int, stop: int, power: float
) -> Quad:
    """Add features start:stop to the keys between a panel and four rows, from `first` on.

    Past the end of `rows`, the last one repeats.
    """
    last = len(rows) - 1
    a, b = rows[first], rows[min(first + 1, last)]
    c, d = rows[min(first + 2, last)], rows[min(first + 3, last)]
    ka, kb, kc, kd = keys
    start = max(start, 0)  # Spares each read a test for a negative index.
    if power == 2.0:  # Loops of their own keep the usual cases free of branches.
        for f in range(start, stop):
            x = load(panel, (f, 0))
            ka, kb = add_gap(ka, x - a[f], 2.0), add_gap(kb, x - b[f], 2.0)
            kc, kd = add_gap(kc, x - c[f], 2.0), add_gap(kd, x - d[f], 2.0)
    elif power == 1.0:
        for f in range(start, stop):
            x = load(panel, (f, 0))
            ka, kb = add_gap(ka, x - a[f], 1.0), add_gap(kb, x - b[f], 1.0)
            kc, kd = add_gap(kc, x - c[f], 1.0), add_gap(kd, x - d[f], 1.0)
    else:
        for f in range(start, stop):
            x = load(panel, (f, 0))
            ka, kb = add_gap(ka, x - a[f], power), add_gap(kb, x - b[f], power)
            kc, kd = add_gap(kc, x - c[f], power), add_gap(kd, x - d[f], power)
    return ka, kb, kc, kd


@kernel
def grow_keys(
    panels: Floats, queries: Floats, depth: int, widths: Ints, power: float, out: Floats
) -> None:
    """Fill out[width, query, row], starting from the keys of `depth` features in out[0]."""
    last = len(queries) - 1
    for panel in range(len(panels)):
        for first in range(0, len(queries), 4):
            at, start = panel * LANES, depth
            a, b, c, d = first, min(first + 1, last), min(first + 2, last), min(first + 3, last)
            ka, kb = load(out, (0, a, at)), load(out, (0, b, at))
            keys = ka, kb, load(out, (0, c, at)), load(out, (0, d, at))
            for w in range(len(widths)):
                keys = extend(keys, panels[panel], queries, first, start, widths[w], power)
                start = widths[w]
                store(out, (w, a, at), keys[0])
                store(out, (w, b, at), keys[1])
                store(out, (w, c, at), keys[2])
                store(out, (w, d, at), keys[3])
