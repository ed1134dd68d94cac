"""What fitting produces."""

from typing import NamedTuple

import numpy as np

from foldwise_engine.jit import Floats, Ints
from foldwise_engine.status import FAILED

OVERFLOW_MESSAGE = (
    "Kernel values are too large for floating point. Scale the features, or lower gamma or degree."
)


class FitError(ValueError):
    """A candidate cannot be fitted on a split. The message says why."""


class Unsupported(FitError):
    """The engine lacks something that a candidate needs, though other software may have it."""


class Fits(NamedTuple):
    """Some candidates' outputs on one split's test rows."""

    scores: Floats  # (n_candidates, n_test), with a last axis over classes if there are over two.
    predicted: Ints  # (n_candidates, n_test)
    status: Ints  # (n_candidates,)

    @staticmethod
    def missing(n_candidates: int, n_test: int, n_classes: int) -> "Fits":
        """What failed fits leave: NaN scores, and -1 for predictions."""
        shape = n_candidates, n_test
        scores = np.full(shape if n_classes <= 2 else (*shape, n_classes), np.nan)
        return Fits(scores, np.full(shape, -1), np.full(n_candidates, FAILED))


class Choices(NamedTuple):
    """The features that selection kept on one split. Candidates on a branch share its ranking."""

    by_branch: list[Ints | None]
    branch_of: list[int]
    widths: list[int]

    def of(self, candidate: int) -> Ints | None:
        """A candidate's features, best first if they were ranked; None if it selected none."""
        columns = self.by_branch[self.branch_of[candidate]]
        return None if columns is None else columns[: self.widths[candidate]]


class SplitResult(NamedTuple):
    """Every candidate's outputs on one split, as in `Fits`, and how they came about."""

    scores: Floats
    predicted: Ints
    status: Ints
    seconds: Floats  # A batch's time, shared equally among its candidates.
    errors: dict[int, Exception]  # By candidate.
    choices: Choices
