"""A cross-validated grid search on a table."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np

from foldwise.errors import InputError
from foldwise.studies.assessment import Assessment, Experiment, Problem, Protocol, find_family
from foldwise.studies.grid import Grid, list_candidates
from foldwise.studies.summary import describe_assessment, describe_inputs
from foldwise.tables import Table
from foldwise_engine.checkpoint import Checkpoint
from foldwise_engine.data import Dataset, Split
from foldwise_engine.evaluate import evaluate
from foldwise_engine.executor import Executor
from foldwise_engine.plan import Plan


class Search:
    """Checks its settings when made, so that mistakes surface before any fitting."""

    def __init__(
        self,
        table: Table,
        grid: Grid,
        protocol: Protocol,
        comparisons: Sequence[tuple[str, str]],
        executor: Executor,
    ) -> None:
        self.table, self._executor = table, executor
        settings, candidates = list_candidates(grid, table)
        data = Dataset(table.values, table.labels, len(table.classes))
        problem = Problem(data, table.groups, table.classes, table.names, candidates, settings)
        self.experiment = Experiment(problem, protocol, executor)
        self._comparisons = {pair: [_read_family(side) for side in pair] for pair in comparisons}
        for families in self._comparisons.values():
            for family in families:
                find_family(settings, family)
        options = {"grid": msgspec.to_builtins(grid), "compare": comparisons}
        self.inputs = describe_inputs(table, self.experiment, options)

    def run(
        self, checkpoint: Checkpoint | None, advance: Callable[[int], None]
    ) -> tuple[Assessment, dict[str, Any]]:
        """Return the assessment, and the contents of summary.json."""
        result = self.experiment.run(checkpoint, advance)
        summary = self.inputs | describe_assessment(result)
        summary["best"]["features"] = self._choose_features(result.best_index)
        summary["comparisons"] = [
            {"first": first, "second": second, "difference": result.compare(*families)}
            for (first, second), families in self._comparisons.items()
        ]
        return result, summary

    def _choose_features(self, candidate: int) -> list[str] | None:
        """Those that a candidate selects on all rows; None if it uses them all."""
        problem = self.experiment.problem
        everything = Split(np.arange(len(self.table.labels)), np.empty(0, np.int64))
        plan = Plan([problem.candidates[candidate]], [everything])
        (columns,) = evaluate(problem.data, plan, self._executor, lambda _, fit: fit.choices.of(0))
        return None if columns is None else [self.table.names[column] for column in columns]


def _read_family(text: str) -> dict[str, Any]:
    """Settings such as 'kernel=rbf,top=3'."""
    family: dict[str, Any] = {}
    for part in text.lower().split(","):
        key, _, value = (side.strip() for side in part.partition("="))
        if not (key and value):
            raise InputError(f"--compare '{text}' must look like kernel=rbf or kernel=rbf,top=3.")
        family[key] = value
        with suppress(ValueError):
            family[key] = float(value)
    return family
