"""What a search shows in the terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numba.core import event
from rich import box
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table as TextTable

from foldwise.studies.search import Search, SearchResult
from foldwise.tables.wording import count

_LEADERS = 10
_NAMED_FEATURES = 10


def _console(stderr: bool = False) -> Console:
    # Users' names are shown as they are, and never read as markup.
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)


def show_data(search: Search) -> None:
    table, console = search.table, _console()
    sizes = np.bincount(table.labels).tolist()
    console.print(f"{count(len(table.labels), 'row')}, {count(table.n_features, 'feature')}.")
    if len(sizes) == 2:
        console.print(
            f"Event: {table.outcome} = '{table.classes[1]}' ({count(sizes[1], 'row')}), "
            f"against '{table.classes[0]}' ({sizes[0]:,})."
        )
    else:
        classes = (f"'{name}' ({size:,})" for name, size in zip(table.classes, sizes, strict=True))
        console.print(f"Classes of {table.outcome}: {', '.join(classes)}.")
    for note in table.notes:
        console.print(f"Note: {note}")
    console.print(
        f"{count(len(search.candidates), 'candidate')} x {search.folds} folds x "
        f"{count(search.repeats, 'repeat')} = {count(search.n_fits, 'fit')}."
    )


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
def progress(n_fits: int) -> Iterator[Callable[[int], None]]:
    """A bar on a terminal, or a line per tenth in a log. Yields the function that advances it."""
    console = _console(stderr=True)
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


def _describe_svm(row: Any) -> str:
    if row["kernel"] == "rbf":
        return f"rbf, sigma {row['sigma']:g}"
    if row["kernel"] == "poly":
        return f"poly, degree {row['degree']}, offset {row['offset']:g}"
    return row["kernel"]


def show_result(search: Search, result: SearchResult) -> None:
    console, board = _console(), result.leaderboard
    others = [name for name in ("auc", "mcc", "accuracy") if name in search.metrics]
    metrics = list(dict.fromkeys([search.metric, *others]))[:3]
    leaders = TextTable("rank", "top", "kernel", "cost", *metrics, box=box.SIMPLE_HEAD)
    for _, row in board.head(_LEADERS).iterrows():
        settings = str(row["top"]), _describe_svm(row), f"{row['cost']:g}"
        rank = f"{row['rank']}{'' if row['converged'] else '*'}"
        leaders.add_row(rank, *settings, *(f"{row[name]:.3f}" for name in metrics))
    console.print(leaders, soft_wrap=False)

    if n_unconverged := int((~board["converged"]).sum()):
        console.print(
            f"* {count(n_unconverged, 'candidate')} failed or did not converge on some fold, and "
            f"rank last. {' '.join(result.failures)}"
        )
    features = result.best_features
    rest = f" and {len(features) - _NAMED_FEATURES:,} more" * (len(features) > _NAMED_FEATURES)
    console.print(
        f"Features of the best, on all rows: {', '.join(features[:_NAMED_FEATURES])}{rest}."
    )
    console.print(
        f"Top {search.metric}: {board[search.metric].iloc[0]:.3f}. This is optimistic: the same "
        "folds chose the candidate and scored it."
    )
