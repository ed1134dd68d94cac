"""Progress on the standard error stream."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress


class _CompileNotice(event.Listener):
    def __init__(self, console: Console) -> None:
        self._console, self._is_shown = console, False

    def on_start(self, _: Any) -> None:
        if not self._is_shown:
            self._is_shown = True
            self._console.print("Compiling for this processor. Only a first run does this.")

    def on_end(self, _: Any) -> None:
        pass


@contextmanager
def track(n_fits: int) -> Iterator[Callable[[int], None]]:
    """A bar on a terminal, or a line per tenth in a log. Yields the function that advances it."""
    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with (
        Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar,
        event.install_listener("numba:compile", _CompileNotice(console)),
    ):
        task, shown = bar.add_task("Fitting", total=n_fits), 0

        def advance(n_more: int) -> None:
            nonlocal shown
            bar.advance(task, n_more)
            tenths = int(10 * bar.tasks[0].completed / n_fits)
            if not console.is_terminal and tenths > shown:
                shown = tenths
                print(f"Fitting: {10 * tenths}%", file=sys.stderr)

        yield advance
