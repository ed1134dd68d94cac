"""k nearest neighbours as a learner: one search serves every k, weighting and width."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Literal

import numpy as np

from foldwise_engine.fold import Fold
from foldwise_engine.learners.neighbours.scan import Scan
from foldwise_engine.learners.neighbours.search import choose_search, cut_queries, find_nearest
from foldwise_engine.learners.neighbours.voting import order_classes, vote
from foldwise_engine.plan import Batch
from foldwise_engine.results import FitError, Fits, Unsupported
from foldwise_engine.status import CONVERGED
from foldwise_engine.workers import Worker


@dataclass(frozen=True)
class Neighbours:
    """The vote of the k nearest training rows, by Minkowski distance.

    By default ties go as in scikit-learn: to the earlier row, and then to the lower class. With
    `share_ties`, neither row order nor label coding matters. Rows as far as the k-th share the
    places left, and level votes are recounted with one neighbour fewer until they differ, or else
    go to the larger class.
    """

    k: int = 5
    weights: Literal["uniform", "distance"] = "uniform"
    power: float = 2.0  # From 1 to infinity.
    share_ties: bool = False

    output: ClassVar[Literal["probability"]] = "probability"

    @staticmethod
    def make_batches(
        members: Sequence[tuple[int, int, "Neighbours"]], n_rows: int
    ) -> Iterator[Batch]:
        groups: dict[tuple[float, bool], list[tuple[int, int, Neighbours]]] = {}
        for member in members:
            groups.setdefault((member[2].power, member[2].share_ties), []).append(member)
        for group in groups.values():
            # A batch fails as one, so each k that a split may be too small for gets its own.
            parts: dict[int, list[int]] = {}
            for place, (_, _, settings) in enumerate(group):
                parts.setdefault(settings.k if 3 * settings.k > n_rows else 0, []).append(place)
            for places in parts.values():
                candidates = np.array([group[place][0] for place in places])
                yield Batch(candidates, partial(_run_part, group, places))


Group = list[tuple[int, int, Neighbours]]


def require_plain_rows(fold: Fold) -> None:
    fold.require_dense()
    if fold.weights is not None:
        raise Unsupported("classifiers that go by distance take no sample weights")


def _run_part(group: Group, places: list[int], fold: Fold, worker: Worker) -> Fits:
    ks, n_rows = [group[place][2].k for place in places], len(fold.train)
    if max(ks) > n_rows:
        failure = FitError if min(ks) > n_rows else Unsupported
        raise failure(f"Expected n_neighbors <= n_samples_fit, but {max(ks)} > {n_rows}.")
    if len(places) == len(group):
        return _run_group(group, fold, worker)
    fits = fold.memo.get(("neighbours", *group), partial(_run_group, group, fold, worker))
    return Fits(fits.scores[places], fits.predicted[places], fits.status[places])


def _run_group(group: Group, fold: Fold, worker: Worker) -> Fits:
    """A k beyond the training rows is capped; `_run_part` never hands its outputs on."""
    require_plain_rows(fold)
    ballots: dict[int, dict[str, list[int]]] = {}
    for place, (_, width, settings) in enumerate(group):
        by_weights = ballots.setdefault(min(width, len(fold.columns)), {})
        by_weights.setdefault(settings.weights, []).append(place)
    widths, n_classes = sorted(ballots), fold.n_classes
    rows, queries = fold.take(fold.train, widths[-1]), fold.take(fold.test, widths[-1])
    labels, power, share_ties = fold.labels[fold.train], float(settings.power), settings.share_ties
    ks = np.array([min(settings.k, len(rows)) for _, _, settings in group])
    precedences = [
        order_classes(rows[:, :width], labels, n_classes) if share_ties else np.arange(n_classes)
        for width in widths
    ]

    shape, k = (len(group), len(queries)), int(ks.max())
    shares = np.empty((*shape, n_classes if n_classes > 2 else 1))
    winners = np.empty(shape, np.int64)
    search = choose_search(Scan(rows, labels, np.array(widths), power), len(queries), k, worker)
    for chunk in cut_queries(search, len(queries), k):
        found = find_nearest(search, queries[chunk], k, n_classes if share_ties else 0, worker)
        size = len(queries[chunk])
        for at, (width, precedence) in enumerate(zip(widths, precedences, strict=True)):
            lists = found.part(at * size, (at + 1) * size)
            for weights, places in ballots[width].items():
                weight_power = power if weights == "distance" else None
                shares[places, chunk], winners[places, chunk] = vote(
                    lists, labels, ks[places], weight_power, precedence, shares.shape[2]
                )
    scores = shares if n_classes > 2 else shares[:, :, 0]
    return Fits(scores, winners, np.full(len(group), CONVERGED))
