"""Work that several threads need, done by the first to ask."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class Memo:
    def __init__(self) -> None:
        self._locks: dict[Hashable, threading.Lock] = {}
        self._outcomes: dict[Hashable, tuple[Any, Exception | None]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Memo, ()  # Another process starts with an empty one.

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return what `compute` returned for this key, or raise what it raised."""
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._outcomes:
                try:
                    self._outcomes[key] = compute(), None
                except Exception as error:
                    self._outcomes[key] = None, error
            value, failure = self._outcomes[key]
        if failure is not None:
            raise failure
        return value

    def forget(self, key: Hashable) -> None:
        self._outcomes.pop(key, None)
