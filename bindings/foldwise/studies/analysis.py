"""What every study of a table does: search some candidates, and give an honest account."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from foldwise.errors import InputError
from foldwise.models.description import describe_model
from foldwise.models.model import Model, freeze
from foldwise.studies.assessment import Assessment, Experiment, Problem, Protocol, find_family
from foldwise.studies.external import Validation, validate
from foldwise.studies.summary import describe_assessment, describe_inputs, take_fingerprint
from foldwise.tables import Table
from foldwise_engine.calibrator import Calibrator, as_margins
from foldwise_engine.checkpoint import Checkpoint
from foldwise_engine.data import Dataset
from foldwise_engine.executor import Executor
from foldwise_engine.fold import Fold
from foldwise_engine.plan import Candidate, Selection, Step
from foldwise_engine.results import FitError
from foldwise_engine.workers import Worker

Advance = Callable[[int], None]


@dataclass
class Results:
    """Everything that a study found."""

    study: str
    table: Table
    assessment: Assessment
    # The model to hand over: the winner, unless the study names another of its candidates. One
    # that was not searched must score rows as the winner does, since it gets that calibrator.
    final: Candidate
    summary: dict[str, Any]  # The contents of summary.json.
    tables: dict[str, pd.DataFrame]  # Each is saved as NAME.csv, without its index.
    remarks: list[str] = field(default_factory=list)  # The study's own lines for the terminal.
    details: Any = None  # What the study's own figures are drawn from.
    model: Model = field(init=False, repr=False)  # `final`, fitted on all rows once a study ends.
    external: Validation | None = None

    def validate(self, test: Table) -> Validation:
        """Judge the frozen model on a table from `read_like`, and record that in the results."""
        self.external = validate(self.model, test, self.assessment.protocol.seed)
        self.summary["external"] = self.external.describe()
        self.summary["fingerprint"] = take_fingerprint(self.summary["fingerprint"], test)
        return self.external


class Analysis:
    """Checks its settings when made, so that mistakes surface before any fitting.

    A study passes its candidates and whatever else decides its results as `options`, adds its own
    fits to `n_fits`, and overrides `extend`.
    """

    name: ClassVar[str] = "search"

    def __init__(
        self,
        table: Table,
        settings: list[dict[str, Any]],
        candidates: Sequence[Candidate],
        protocol: Protocol,
        comparisons: Sequence[tuple[str, str]],
        executor: Executor,
        options: dict[str, Any],
    ) -> None:
        self.table, self.executor = table, executor
        self.data = Dataset(table.values, table.labels, len(table.classes))
        problem = Problem(self.data, table.groups, table.classes, table.names, candidates, settings)
        self.experiment = Experiment(problem, protocol, executor)
        self.n_fits = self.experiment.n_fits
        self._comparisons = {pair: [_read_family(side) for side in pair] for pair in comparisons}
        for families in self._comparisons.values():
            for family in families:
                find_family(settings, family)
        options = {"study": self.name, **options, "compare": comparisons}
        self.inputs = describe_inputs(table, self.experiment, options)
        self._prepared: dict[tuple[Step, ...], Fold] = {}

    def run(
        self, checkpoint: Checkpoint | None = None, advance: Advance = lambda _: None
    ) -> Results:
        assessment = self.experiment.run(checkpoint and checkpoint.within("honest"), advance)
        winner = self.experiment.problem.candidates[assessment.best_index]
        summary = self.inputs | describe_assessment(assessment)
        summary["best"]["features"] = self.chosen_features(winner)
        summary["comparisons"] = [
            {"first": first, "second": second, "difference": assessment.compare(*families)}
            for (first, second), families in self._comparisons.items()
        ]
        tables = {"results": assessment.leaderboard}
        results = Results(self.name, self.table, assessment, winner, summary, tables)
        self.extend(results, checkpoint, advance)
        self._hand_over(results)
        return results

    def _hand_over(self, results: Results) -> None:
        """Freeze the final candidate, with a calibrator fitted on its own held-out scores."""
        final, assessment = results.final, results.assessment
        index, calibrator = assessment.best_index, assessment.calibration.calibrator
        candidates, held_out = self.experiment.problem.candidates, assessment.held_out
        # Learners of different types can be equal as tuples.
        same = (
            at
            for at, other in enumerate(candidates)
            if other == final and type(other.learner) is type(final.learner)
        )
        if final is not candidates[index] and (index := next(same, index)) != assessment.best_index:
            margins = as_margins(held_out.scores[index], final.learner.output == "probability")
            is_scored = held_out.predicted[index] >= 0
            n_copies = len(held_out.rows) / len(np.unique(held_out.rows))
            calibrator = Calibrator.fit(margins[is_scored], held_out.labels[is_scored], n_copies)
        try:
            fold, schema = self.prepare_all_rows(final), self.table.schema
            results.model = freeze(final.learner, fold, schema, calibrator, self.executor)
        except FitError as error:
            raise InputError(f"The final model cannot be fitted on all rows. {error}") from error
        origin = {
            "settings": assessment.settings[index],
            "is_winner": index == assessment.best_index,
        }
        results.summary |= {"model": describe_model(results.model) | origin, "external": None}

    def extend(self, results: Results, checkpoint: Checkpoint | None, advance: Advance) -> None:
        """Add a study's own findings."""

    def prepare_all_rows(self, candidate: Candidate) -> Fold:
        """The table once a candidate's steps have learned from all of it."""

        def prepare(worker: Worker) -> Fold:
            fold = Fold.of(self.data)
            for step in candidate.steps:
                fold = step.apply(fold, worker)
            return fold

        if candidate.steps not in self._prepared:  # Only the last is kept: a wide fold is large.
            self._prepared = {candidate.steps: self.executor.call(prepare)}
        return self._prepared[candidate.steps]

    def chosen_features(self, candidate: Candidate) -> list[str] | None:
        """Those that a candidate selects on all rows; None if it selects none."""
        if not any(isinstance(step, Selection) for step in candidate.steps):
            return None
        return [self.table.names[column] for column in self.prepare_all_rows(candidate).columns]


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
