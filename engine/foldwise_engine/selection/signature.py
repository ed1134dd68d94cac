"""The signature classifier of Saligan et al. (2014): filter, rank, shorten and vote."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats, Ints
from foldwise_engine.learners.nearest_class import (
    Average,
    Classes,
    group_classes,
    measure_classes,
    pick_nearest,
)
from foldwise_engine.learners.neighbours.batch import require_plain_rows
from foldwise_engine.plan import Batch
from foldwise_engine.results import FitError, Fits
from foldwise_engine.selection.contrast import Contrast, contrast_fold
from foldwise_engine.selection.expression import Filtered, Tails
from foldwise_engine.selection.forced import locate_forced
from foldwise_engine.status import CONVERGED
from foldwise_engine.workers import Worker

_NUDGE = 2.0**-40  # Moves a level vote's probability to the side that won it.
_CURVE_CELLS = 1 << 21  # Prefixes times rows that are classified at a time.


class Votes(NamedTuple):
    shares: Floats  # (n_rows,) Of the prefixes that voted for the event.
    winners: Ints  # A level vote goes to the whole signature.

    def probabilities(self) -> Floats:
        """The shares, with 0.5 moved by a hair so that the likelier class is the winner."""
        return np.where(self.shares == 0.5, 0.5 + _NUDGE * (2 * self.winners - 1), self.shares)


class FittedSignature(NamedTuple):
    """It holds the training rows' values of the signature."""

    filtered: Filtered
    ranking: Ints  # As columns of the table.
    curve: Floats  # Leave-one-out accuracy of ranking[: k + 1]. The ranking saw every row.
    shortest: int  # The shortest prefix that votes: the forced features are never left out.
    length: int  # That of the signature.
    is_fallback: bool  # Nothing passed the filter, so the best Fisher ratio stands alone.
    classes: Classes
    average: Average

    @property
    def signature(self) -> Ints:
        return self.ranking[: self.length]

    def vote(self, queries: Floats, worker: Worker) -> Votes:
        """Classify rows that hold the signature's features, in its order."""
        widths = np.arange(self.shortest, self.length + 1)
        distances = measure_classes(self.classes, queries, widths, self.average, worker)
        ballots = pick_nearest(distances, self.classes.sizes)
        shares = ballots.mean(axis=0)
        return Votes(shares, np.where(shares == 0.5, ballots[-1], shares > 0.5))


def _leave_one_out(rows: Floats, fold: Fold, average: Average, worker: Worker) -> Floats:
    """The accuracy of every prefix. A row's bootstrap copies are left out with it."""
    labels, widths = fold.labels[fold.train], np.arange(1, rows.shape[1] + 1)
    classes, hits = group_classes(rows, labels, 2, standardise=True), np.zeros(len(widths))
    copies, step = np.bincount(fold.source_rows)[fold.source_rows], 4 + _CURVE_CELLS // len(widths)
    for label, count in set(zip(labels.tolist(), copies.tolist(), strict=True)):
        queries, own = rows[(labels == label) & (copies == count)], count * (np.arange(2) == label)
        for start in range(0, len(queries), step):
            chunk = queries[start : start + step]
            distances = measure_classes(classes, chunk, widths, average, worker, own)
            hits += (pick_nearest(distances, classes.sizes - own) == label).sum(axis=1)
    return hits / len(rows)


@dataclass(frozen=True)
class Signature:
    """The majority vote of a ranking's prefixes, up to the shortest that classifies best."""

    tails: Tails = field(default_factory=Tails)
    average: Average = "median"
    max_features: int | None = None  # Where the ranking is cut, unless more features are forced.

    output: ClassVar[Literal["probability"]] = "probability"

    def fit(self, fold: Fold, worker: Worker) -> FittedSignature:
        """Learn from the fold's training rows."""
        fold = fold.in_table_order()
        return self._fit(fold, _contrast_classes(fold), worker)

    def _fit(self, fold: Fold, contrast: Contrast, worker: Worker) -> FittedSignature:
        filtered = self.tails.filter(contrast, locate_forced(self.tails.force, fold))
        places, shortest = filtered.ranking, max(filtered.n_forced, 1)
        if len(places) == 0:
            places = np.array([np.fmax(filtered.fisher, -1.0).argmax()])
        ranking = fold.columns[places[: max(self.max_features or len(places), shortest)]]
        rows = replace(fold, columns=ranking).take(fold.train)
        curve = _leave_one_out(rows, fold, self.average, worker)
        length = shortest + int(curve[shortest - 1 :].argmax())
        classes = group_classes(rows[:, :length], fold.labels[fold.train], 2, standardise=True)
        is_fallback = len(filtered.ranking) == 0
        return FittedSignature(
            filtered, ranking, curve, shortest, length, is_fallback, classes, self.average
        )

    @staticmethod
    def make_batches(
        members: Sequence[tuple[int, int, "Signature"]], n_rows: int
    ) -> Iterator[Batch]:
        for candidate, width, settings in members:
            yield Batch(np.array([candidate]), partial(settings._run, width))

    def _run(self, width: int, fold: Fold, worker: Worker) -> Fits:
        prefix = replace(fold, columns=fold.columns[:width]).in_table_order()
        key = "contrast", len(prefix.columns)
        model = self._fit(prefix, fold.memo.get(key, partial(_contrast_classes, prefix)), worker)
        votes = model.vote(replace(fold, columns=model.signature).take(fold.test), worker)
        return Fits(votes.probabilities()[None], votes.winners[None], np.full(1, CONVERGED))


def _contrast_classes(fold: Fold) -> Contrast:
    require_plain_rows(fold)
    if fold.n_classes > 2:
        raise FitError(f"Only binary classification is supported, not {fold.n_classes} classes.")
    return contrast_fold(fold, with_means=True)
