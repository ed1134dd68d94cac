"""Threads that linger after their work, with their scratch memory, in case more follows.

Starting a thread and touching fresh memory would take as long as a small fit.
"""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

from foldwise_engine.buffers import Buffers

Work = Callable[[Buffers], None]
_Inbox = SimpleQueue[tuple[Work, threading.Event]]

_LINGER = 0.2  # Seconds.

_idle: list[_Inbox] = []
if hasattr(os, "register_at_fork"):  # A child has none of the threads.
    os.register_at_fork(after_in_child=_idle.clear)


def _serve(inbox: _Inbox) -> None:
    buffers = Buffers()
    while True:
        try:
            work, done = inbox.get(timeout=_LINGER)
        except Empty:
            with suppress(ValueError):  # Or a caller has just claimed this thread.
                _idle.remove(inbox)
                return
            continue
        work(buffers)
        del work  # It holds the caller's data.
        _idle.append(inbox)
        done.set()


def start(work: Work) -> threading.Event:
    """Run work that raises nothing on a thread of its own. The event is set when it ends."""
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        # A daemon, so that compilation or a caller's slow step cannot hold up an interrupt.
        threading.Thread(target=_serve, args=(inbox,), name="foldwise", daemon=True).start()
    done = threading.Event()
    inbox.put((work, done))
    return done
