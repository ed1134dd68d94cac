"""Holding BLAS to one thread while workers run: it would crowd them, and vary the last bits."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController


@lru_cache(maxsize=1)
def _find_libraries(n_modules: int) -> ThreadpoolController:
    """The search is slow, so it is repeated only when an import may have loaded another."""
    return ThreadpoolController().select(user_api="blas")


class _Limit:
    """Some libraries keep a limit for each thread, so every worker sets it.

    Others keep one for the process, so the last worker to leave lifts it.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock, self._holders = threading.Lock(), 0
        self._former: dict[str, tuple[Any, int]] = {}

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            for library in _find_libraries(len(sys.modules)).lib_controllers:
                self._former.setdefault(library.filepath, (library, library.num_threads))
                library.set_num_threads(1)
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                while self._holders == 0 and self._former:
                    library, n_threads = self._former.popitem()[1]
                    library.set_num_threads(n_threads)


one_blas_thread = _Limit()
if hasattr(os, "register_at_fork"):  # A child has none of the threads that held the limit.
    os.register_at_fork(after_in_child=one_blas_thread.reset)
