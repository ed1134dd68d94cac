"""What to compute. Steps and learners are hashable values, and equal ones are one piece of work."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

from foldwise_engine.data import Split
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Ints
from foldwise_engine.results import Fits
from foldwise_engine.workers import Worker


@dataclass(frozen=True)
class Step:
    """Something learned from a fold's training rows, and applied to all of its rows."""

    # It treats each feature alone and drops none, so it commutes with taking the top k.
    is_featurewise: ClassVar[bool] = False

    def apply(self, fold: Fold, worker: Worker) -> Fold:
        raise NotImplementedError


@dataclass(frozen=True)
class Selection(Step):
    """A step that chooses features. The choice is recorded for each split."""


@dataclass(frozen=True)
class Ranking(Selection):
    """Keeps k features, best first. A smaller k keeps a prefix, so one run serves every k."""

    k: int


@dataclass(frozen=True)
class External(Step):
    """A step that the caller runs. These come before all others.

    `transform` takes the last one's (training, test) output or None, the split, and all rows'
    labels, which a permutation changes. It returns its own output.
    """

    transform: Callable[[tuple[Any, Any] | None, Split, Ints], tuple[Any, Any]]


class Batch(NamedTuple):
    """Candidates that are fitted together. Only the plan decides which, so results repeat."""

    candidates: Ints
    run: Callable[[Fold, Worker], Fits]  # Returns their outputs, in that order.
    scratch_bytes: float = 0.0  # The most it needs besides its features and `Worker.memory`.


class Learner(Protocol):
    """A classifier's settings."""

    @property
    def output(self) -> Literal["margin", "logit", "probability"]:
        """What its scores are. A margin gives no probability."""

    @staticmethod
    def make_batches(members: Sequence[tuple[int, int, Any]], n_rows: int) -> Iterable[Batch]:
        """Group (candidate, width, settings) triples of this type that follow the same steps.

        Each uses the first `width` features of the fold, or all if there are fewer.
        """


class Candidate(NamedTuple):
    steps: tuple[Step, ...]
    learner: Learner


class Plan(NamedTuple):
    """Fit every candidate on every split."""

    candidates: Sequence[Candidate]
    splits: Sequence[Split]
