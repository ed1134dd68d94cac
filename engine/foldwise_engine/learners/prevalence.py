"""The baseline that ignores the features."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np

from foldwise_engine.fold import Fold
from foldwise_engine.plan import Batch
from foldwise_engine.results import Fits
from foldwise_engine.status import CONVERGED
from foldwise_engine.workers import Worker


@dataclass(frozen=True)
class Prevalence:
    """Gives every row the classes' shares of the training rows, and predicts the commonest."""

    output: ClassVar[Literal["probability"]] = "probability"

    @staticmethod
    def make_batches(members: Sequence[tuple[int, int, Any]], n_rows: int) -> Iterator[Batch]:
        yield Batch(np.array([member[0] for member in members]), partial(_run, len(members)))


def _run(n_candidates: int, fold: Fold, worker: Worker) -> Fits:
    shares = np.bincount(fold.labels[fold.train], minlength=fold.n_classes) / len(fold.train)
    fits = Fits.missing(n_candidates, len(fold.test), fold.n_classes)
    fits.scores[:] = shares[1] if fold.n_classes == 2 else shares
    fits.predicted[:], fits.status[:] = shares.argmax(), CONVERGED
    return fits
