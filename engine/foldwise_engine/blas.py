"""Holding BLAS to one thread while workers run: it would crowd them, and vary the last bits."""

import os
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController


@lru_cache(maxsize=1)
def _find_libraries(n_modules: int) -> ThreadpoolController:
    """The search is slow, so it is repeated only when an import may have loaded another."""
    return ThreadpoolController().select(user_api="blas")


def limit_here() -> AbstractContextManager[Any]:
    """For a worker: some libraries keep a limit for each thread."""
    return _find_libraries(len(sys.modules)).limit(limits=1)


class _Limit:
    """Other libraries keep one for the process. The first caller sets it, and the last lifts it."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock, self._holders, self._restore = threading.Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if self._holders == 0:
                # threadpoolctl lets only the thread that set this limit lift it.
                keeper, limit = self._restore.enter_context(ThreadPoolExecutor(1)), ExitStack()
                keeper.submit(lambda: limit.enter_context(limit_here())).result()
                self._restore.callback(keeper.submit, limit.close)
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if self._holders == 0:
                    self._restore.close()


one_blas_thread = _Limit()
if hasattr(os, "register_at_fork"):  # A child has none of the threads that held the limit.
    os.register_at_fork(after_in_child=one_blas_thread.reset)
