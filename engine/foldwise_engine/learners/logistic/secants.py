"""Limited-memory BFGS (Nocedal, 1980): recent steps correct an old Hessian, or a diagonal."""

from typing import NamedTuple

import numpy as np

from foldwise_engine.jit import Floats, Ints, subroutine
from foldwise_engine.simd import LANES, aligned, dot, fma, load, store

_MEMORY = 10


class Secants(NamedTuple):
    """A ring of steps, and of the changes in the gradient that they caused."""

    steps: Floats
    changes: Floats
    products: Floats
    shares: Floats
    size: Ints  # (1,) How many have been recorded since they were last forgotten.


def make_secants(length: int) -> Secants:
    steps, changes = aligned(2, _MEMORY, length)
    return Secants(steps, changes, np.empty(_MEMORY), np.empty(_MEMORY), np.zeros(1, np.int64))


@subroutine
def record(secants: Secants, old: Floats, new: Floats, before: Floats, after: Floats) -> None:
    """Keep a step between two points, given their gradients. What stayed at zero is left out."""
    slot, size = secants.size[0] % _MEMORY, len(old)
    step, change = secants.steps[slot], secants.changes[slot]
    store(step, size, 0.0)
    store(change, size, 0.0)
    for j in range(size):
        step[j] = new[j] - old[j]
        change[j] = after[j] - before[j] if new[j] != 0.0 or old[j] != 0.0 else 0.0
    secants.products[slot] = dot(step, change, size)
    secants.size[0] = secants.size[0] + 1 if secants.products[slot] > 0.0 else 0


@subroutine
def _add(factor: float, line: Floats, vector: Floats, size: int) -> None:
    for t in range(0, size, LANES):
        store(vector, t, fma(factor, load(line, t), load(vector, t)))


@subroutine
def unwind(secants: Secants, vector: Floats, size: int) -> None:
    """The recursion's first loop. Apply the first guess at the inverse next, then `rewind`."""
    for age in range(min(secants.size[0], _MEMORY)):
        slot = (secants.size[0] - 1 - age) % _MEMORY
        secants.shares[slot] = dot(secants.steps[slot], vector, size) / secants.products[slot]
        _add(-secants.shares[slot], secants.changes[slot], vector, size)


@subroutine
def rewind(secants: Secants, vector: Floats, size: int) -> None:
    for number in range(max(secants.size[0] - _MEMORY, 0), secants.size[0]):
        slot = number % _MEMORY
        share = dot(secants.changes[slot], vector, size) / secants.products[slot]
        _add(secants.shares[slot] - share, secants.steps[slot], vector, size)


@subroutine
def apply_diagonal(secants: Secants, inverse: Floats, vector: Floats) -> None:
    """Multiply by a diagonal, scaled to the curvature along the last step."""
    scale = 1.0
    if secants.size[0]:
        slot, length = (secants.size[0] - 1) % _MEMORY, 0.0
        for j in range(len(vector)):
            length += inverse[j] * secants.changes[slot, j] ** 2
        scale = secants.products[slot] / length
    for j in range(len(vector)):
        vector[j] *= scale * inverse[j]
