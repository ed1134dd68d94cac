"""A cross-validated grid search on a table."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from foldwise.errors import InputError
from foldwise.studies.grid import Grid, list_candidates
from foldwise.tables import Table
from foldwise.tables.wording import count
from foldwise_engine.data import Dataset, Split
from foldwise_engine.evaluate import evaluate
from foldwise_engine.held_out import HeldOut, pool
from foldwise_engine.jit import Floats
from foldwise_engine.metrics import LABEL_METRICS, RANK_METRICS, Judge, Metric
from foldwise_engine.plan import Candidate, Plan
from foldwise_engine.results import Fits, SplitResult
from foldwise_engine.splits import stratified_folds
from foldwise_engine.status import CONVERGED
from foldwise_engine.workers import Threads

MAX_FITS = 200_000_000

_TWO_CLASS_METRICS = (*RANK_METRICS, *LABEL_METRICS)
_MULTICLASS_METRICS = ("balanced_accuracy", "accuracy", "mcc")
_SETTINGS = ("top", "kernel", "sigma", "degree", "offset", "cost")


@dataclass(frozen=True)
class SearchResult:
    leaderboard: pd.DataFrame  # A row per candidate, best first.
    best: dict[str, Any]  # Its settings.
    best_features: list[str]  # Those that it chooses on all rows, best first.
    failures: list[str]  # Why some candidates have no score.


class Search:
    """Checks its settings when made, so that mistakes surface before any fitting."""

    def __init__(
        self, table: Table, grid: Grid, *, folds: int, repeats: int, metric: str | None, seed: int
    ) -> None:
        self.table, self.grid = table, grid
        self.folds, self.repeats, self.seed = folds, repeats, seed
        self.metrics = _TWO_CLASS_METRICS if len(table.classes) == 2 else _MULTICLASS_METRICS
        self.metric = metric or self.metrics[0]
        if self.metric not in self.metrics:
            raise InputError(
                f"The metric '{metric}' is not available for {len(table.classes)} classes. "
                f"Choose from {', '.join(self.metrics)}."
            )
        _require_rows_per_class(table, folds)
        self.descriptions, self.candidates = list_candidates(grid, len(table.names))
        self.n_fits = len(self.candidates) * folds * repeats
        if self.n_fits > MAX_FITS:
            raise InputError(
                f"The search has {self.n_fits:,} fits; the limit is {MAX_FITS:,}. "
                "Use fewer repeats or a smaller grid."
            )
        self._data = Dataset(table.values, table.labels, len(table.classes))

    def run(self, threads: Threads, advance: Callable[[int], None]) -> SearchResult:
        data, metrics = self._data, [Metric(name) for name in self.metrics]
        splits = stratified_folds(data.labels, self.folds, self.repeats, self.seed)
        failures: set[str] = set()

        def reduce(number: int, result: SplitResult) -> tuple[Floats, Fits]:
            failures.update(map(str, result.errors.values()))
            # No multiclass metric reads the scores, which would take a copy per class.
            scores = result.scores if data.n_classes == 2 else result.scores[:, :, :0].copy()
            labels = data.labels[splits[number].test]
            judge = Judge(labels, scores, result.predicted, data.n_classes)
            by_metric = np.array([judge(metric) for metric in metrics])
            return by_metric, Fits(scores, result.predicted, result.status)

        reduced = evaluate(data, Plan(self.candidates, splits), threads, reduce, advance)
        by_fold, fits = (
            np.stack([part[0] for part in reduced], axis=-1),
            [part[1] for part in reduced],
        )
        pooled = pool(HeldOut.join(data.labels, data.n_classes, splits, fits), metrics)
        converged = np.all([part.status == CONVERGED for part in fits], axis=0)
        board = self._rank(by_fold, pooled, converged)
        winner = board.index[0]
        if np.isnan(board[self.metric][winner]):
            raise InputError(f"No candidate could be fitted. {' '.join(sorted(failures))}")
        features = self._choose_features(self.candidates[winner], threads)
        return SearchResult(board, self.descriptions[winner], features, sorted(failures))

    def _rank(self, by_fold: Floats, pooled: Floats, converged: Any) -> pd.DataFrame:
        """Certified candidates come first, so that an unconverged one wins only by default."""
        board = pd.DataFrame(self.descriptions, columns=_SETTINGS).astype({"degree": "Int64"})
        board["converged"] = converged
        for name, values, together in zip(self.metrics, by_fold, pooled, strict=True):
            board[name], board[f"{name}_sd"] = values.mean(axis=1), values.std(axis=1)
            board[f"pooled_{name}"] = together.mean(axis=1)
        # Rounding keeps round-off from breaking a tie against the simpler model.
        board = board.iloc[np.lexsort([-board[self.metric].round(12), ~converged])]
        board.insert(0, "rank", np.arange(1, len(board) + 1))
        return board

    def _choose_features(self, candidate: Candidate, threads: Threads) -> list[str]:
        everything = Split(np.arange(len(self.table.labels)), np.empty(0, np.int64))
        (columns,) = evaluate(
            self._data,
            Plan([candidate], [everything]),
            threads,
            lambda _, result: result.choices.of(0),
        )
        return [self.table.names[column] for column in ([] if columns is None else columns)]


def _require_rows_per_class(table: Table, n_folds: int) -> None:
    """Refuse folds that would leave a class untested."""
    sizes = np.bincount(table.labels)
    rarest, size = table.classes[sizes.argmin()], int(sizes.min())
    if size < n_folds:
        way_out = f"Use --folds {size} or fewer" if size > 1 else "Add rows"
        raise InputError(
            f"Class '{rarest}' has {count(size, 'row')}, too few for {n_folds} folds. "
            f"{way_out}, or merge it with another class."
        )
