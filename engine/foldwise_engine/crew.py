"""Threads that linger after their work, with their scratch memory, in case more follows.

Starting a thread and touching fresh memory would take as long as a small fit.
"""

import itertools
import os
import threading
from collections.abc import Callable
from functools import partial
from queue import Empty, SimpleQueue

from foldwise_engine.buffers import Buffers

Work = Callable[[Buffers], None]
_Inbox = SimpleQueue[tuple[Work, threading.Event]]

_LINGER = 0.2  # Seconds.
_CALLERS_BYTES = 16 << 20  # What is kept between pieces of work on a caller's own thread.

# Whoever pops an entry owns it, so neither needs a lock.
_idle: dict[int, _Inbox] = {}
_spare: list[Buffers] = []
_numbers = itertools.count()
if hasattr(os, "register_at_fork"):  # A child has none of the threads.
    os.register_at_fork(after_in_child=_idle.clear)


def _serve(number: int, inbox: _Inbox) -> None:
    buffers = Buffers()
    while True:
        try:
            work, done = inbox.get(timeout=_LINGER)
        except Empty:
            if _idle.pop(number, None):
                return
            continue  # A caller has just claimed this thread.
        work(buffers)
        del work  # It holds the caller's data.
        _idle[number] = inbox
        done.set()


def _claim() -> _Inbox:
    # The oldest first, so that a repeated call finds the buffers that it used before.
    for number in sorted(_idle.copy()):
        if inbox := _idle.pop(number, None):
            return inbox
    fresh = _Inbox()
    # A daemon, so that compilation or a caller's slow step cannot hold up an interrupt.
    threading.Thread(None, _serve, "foldwise", (next(_numbers), fresh), daemon=True).start()
    return fresh


def start(work: Work) -> threading.Event:
    """Run work that raises nothing on a thread of its own. The event is set when it ends."""
    done = threading.Event()
    _claim().put((work, done))
    return done


def run_here(work: Work) -> None:
    try:
        buffers = _spare.pop()
    except IndexError:
        buffers = Buffers()
    work(buffers)
    buffers.release_above(_CALLERS_BYTES)
    _spare.append(buffers)


def share_out(work: Callable[[int, int], object], n_shares: int) -> None:
    """Call work(share, n_shares) for every share at once, the first on this thread."""
    errors: list[BaseException] = []

    def take(share: int, _: Buffers | None = None) -> None:
        try:
            work(share, n_shares)
        except BaseException as error:
            errors.append(error)

    endings = [start(partial(take, share)) for share in range(1, n_shares)]
    take(0)
    for ending in endings:
        ending.wait()
    if errors:
        raise errors[0]
