"""Large scratch arrays that a worker reuses, because fresh memory costs a page fault per page."""

import math
from collections.abc import Hashable

from foldwise_engine.jit import Floats
from foldwise_engine.simd import aligned


class Buffers:
    """Named scratch memory for one thread."""

    def __init__(self) -> None:
        self._held: dict[Hashable, Floats] = {}

    def floats(self, name: Hashable, *shape: int) -> Floats:
        """An uninitialised array, valid until the next request under the same name."""
        size = math.prod(shape)
        if len(self._held.get(name, ())) < size or name not in self._held:
            self._held[name] = aligned(size + size // 8, zeroed=False)
        return self._held[name][:size].reshape(shape)

    def release_above(self, limit: float) -> None:
        """Let go of everything if it comes to more than `limit` bytes."""
        if sum(held.nbytes for held in self._held.values()) > limit:
            self._held.clear()
