"""Dose-response models as learners, so that they are fitted and judged on the study's splits."""

import hashlib
import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from foldwise.dose import DVH, LKB, CellKillTCP, CriticalVolumeNTCP, PoissonTCP
from foldwise.errors import InputError
from foldwise.tables import Table
from foldwise.tables.join import id_key
from foldwise.tables.wording import count, listing
from foldwise_engine.data import Split
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Ints
from foldwise_engine.plan import Batch, Candidate
from foldwise_engine.procedures.search import Searched, Study
from foldwise_engine.results import Fits
from foldwise_engine.status import CONVERGED
from foldwise_engine.workers import Worker

_CONTROL = {
    "Poisson TCP": PoissonTCP(),
    "Poisson TCP (74.5 Gy, 3.4)": PoissonTCP(d50=74.5, gamma50=3.4, fixed="all"),
    "Poisson TCP (84.5 Gy, 1.5)": PoissonTCP(d50=84.5, gamma50=1.5, fixed="all"),
    "Cell-kill EUD": CellKillTCP(),
}
_COMPLICATION = {"LKB": LKB(), "Critical volume": CriticalVolumeNTCP()}
_MODELS: dict[Any, Any] = {"failure": _CONTROL, "control": _CONTROL, "complication": _COMPLICATION}


class _DoseLearner(NamedTuple):
    model: Any
    dvhs: list[DVH]  # For each row.
    is_reversed: bool  # The event is the failure of what the model predicts.
    output: Literal["logit"] = "logit"

    def fit(self, rows: Ints, labels: Ints) -> Any:
        return clone(self.model).fit(
            [self.dvhs[at] for at in rows], labels[rows] ^ self.is_reversed
        )

    @staticmethod
    def make_batches(members: Sequence[tuple[int, int, Any]], n_rows: int) -> Iterator[Batch]:
        for candidate, _, learner in members:
            yield Batch(np.array([candidate]), partial(_run, learner))


def _run(learner: _DoseLearner, fold: Fold, worker: Worker) -> Fits:
    fitted = learner.fit(fold.train, fold.labels)
    scores = fitted.decision_function([learner.dvhs[at] for at in fold.test])[None]
    scores = -scores if learner.is_reversed else scores
    return Fits(scores, (scores > 0).astype(np.int64), np.array([CONVERGED]))


class DoseModels:
    """The models that suit an endpoint, on one DVH for each row of a table."""

    def __init__(self, table: Table, dvhs: Any, endpoint: str | None) -> None:
        if endpoint not in _MODELS:
            raise InputError(
                "The dose models need to know what the event is. Set the endpoint to 'failure' or "
                "'control' of a tumour, or to 'complication'."
            )
        self._dvhs = _match_rows(table, dvhs)
        self._learners = {
            name: _DoseLearner(model, self._dvhs, endpoint == "failure")
            for name, model in _MODELS[endpoint].items()
        }
        self.names = list(self._learners)
        self.candidates = [Candidate((), learner) for learner in self._learners.values()]
        self.parameters: dict[str, dict[str, float]] = {}
        # Fitting all rows now refuses unusable DVHs before the long work starts.
        with warnings.catch_warnings(record=True, action="always") as caught:
            for name, learner in self._learners.items():
                fitted = learner.fit(np.arange(len(table.labels)), table.labels)
                self.parameters[name] = fitted.parameters_
        self.doubts = [str(each.message) for each in caught if each.category is ConvergenceWarning]

    def digest(self) -> str:
        curves = (array.tobytes() for dvh in self._dvhs for array in (dvh.doses, dvh.volumes))
        return hashlib.sha256(b"".join(curves)).hexdigest()[:16]

    def run(self, study: Study, splits: Sequence[Split]) -> Searched:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return study.run(splits, self.candidates)  # `doubts` says it once, for all rows.


def _match_rows(table: Table, dvhs: Any) -> list[DVH]:
    if not isinstance(dvhs, Mapping):
        if len(dvhs) != len(table.labels):
            raise InputError(f"There are {count(len(dvhs), 'DVH')} for {len(table.labels)} rows.")
        return list(dvhs)
    if table.ids is None:
        raise InputError("DVHs are matched to rows by patient ID. Name that column with --id.")
    by_key = {id_key(str(patient)): dvh for patient, dvh in dvhs.items()}
    if len(by_key) < len(dvhs):
        raise InputError("Some DVHs' patient IDs differ only in case or in leading zeros.")
    if lacking := [each for each in table.ids if id_key(each) not in by_key]:
        raise InputError(
            f"There is no DVH for {listing(lacking)}. The DVHs are of {listing(list(dvhs))}. "
            "The models can be compared only if every row has one."
        )
    return [by_key[id_key(each)] for each in table.ids]
