"""SVM-RFE (Guyon, Weston, Barnhill and Vapnik, Machine Learning 46, 2002).

Fit a linear SVM, drop the features with the smallest squared weights, summed over pairs of classes,
and repeat. Each fit starts from the last, on a kernel matrix from which the dropped features were
subtracted, and ends with the solver's usual certificate. Features are used as they come, unscaled.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from foldwise_engine.data import ALL, Dataset, Split
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats, Ints
from foldwise_engine.learners.svm.batch import SVM, Problem, lay_out, weigh_rows
from foldwise_engine.learners.svm.jobs import Settings, make_chains, resolve
from foldwise_engine.learners.svm.scratch import make_scratch
from foldwise_engine.plan import Batch, Ranking, Selection, Step
from foldwise_engine.results import FitError, Fits, Unsupported
from foldwise_engine.selection.forced import locate_forced
from foldwise_engine.selection.rfe_rounds import Rounds, run_rounds
from foldwise_engine.selection.weakest import Weights
from foldwise_engine.simd import aligned, whole_vectors
from foldwise_engine.status import CONVERGED, OVERFLOW
from foldwise_engine.workers import Worker

LINEAR_SVM = Settings(kernel="linear")
MAX_SPARSE_CELLS = 1 << 26  # A sparse matrix up to this size is made dense.
UNCONVERGED_MESSAGE = (
    "A fit within RFE stopped short of its tolerance. Scale the features, or lower C."
)

_WIDE = 1024  # With more features, packing those that are left pays for an early rebuild.


class Elimination(NamedTuple):
    """Features are places among the fold's columns."""

    ranking: Ints  # Forced features, other survivors, and then the dropped, last to leave first.
    widths: Ints  # (n_rounds + 1,) How many were left before each round, and after the last.
    scores: Floats  # (n_rounds + 1, n_pairs, n_test) At each of those widths, if there are tests.
    is_converged: bool


def list_widths(n_features: int, n_kept: int, step: float) -> Ints:
    """A step below 1 is a share of the features at the start."""
    count = int(max(1, step * n_features) if step < 1 else step)
    return np.append(np.arange(n_features, n_kept, -count), min(n_kept, n_features))


def _densify(fold: Fold) -> Fold:
    rows = np.concatenate([fold.train, fold.test])
    if len(rows) * len(fold.columns) > MAX_SPARSE_CELLS:
        raise Unsupported("the sparse features are too many for RFE to make dense")
    weights = None if fold.weights is None else fold.weights[rows]
    data = Dataset(fold.take(rows).toarray("C"), fold.labels[rows], fold.n_classes, weights)
    return Fold.of(data, Split(*np.split(np.arange(len(rows)), [len(fold.train)])))


def _prepare_weights(problem: Problem, is_forced: np.ndarray) -> Weights:
    panels, width = problem.points.panels, len(is_forced)
    features = aligned(width, problem.points.starts[-1], zeroed=False)
    features.reshape(width, len(panels), -1)[...] = panels.transpose(1, 0, 2)
    training = features[:, : len(problem.points.depths)]
    # Centring can leave round-off in a constant feature, which would then not tie with another.
    training[(training == training[:, :1]).all(axis=1)] = 0.0
    lengths, floors = np.zeros(whole_vectors(width)), np.full(whole_vectors(width), np.inf)
    lengths[:width] = np.sqrt(np.einsum("ij,ij->i", training, training))
    floors[:width][~is_forced] = -np.inf
    return Weights(features, lengths, floors, np.full(width + 1, np.inf))


def eliminate(fold: Fold, svm: Settings, widths: Ints, forced: Ints, worker: Worker) -> Elimination:
    """Drop features down through `widths`, with the fold's weights, and score its test rows."""
    fold = fold if fold.is_dense else _densify(fold)
    (chain,) = make_chains([(0, ALL, svm)], len(fold.train))
    drops = -np.diff(widths, append=widths[-1])
    if len(drops) > 1 and len(fold.test) == 0:
        drops = drops[:-1]  # The last fit would only score.
    left, is_forced = np.arange(len(fold.columns)), np.zeros(len(fold.columns), np.bool_)
    is_forced[forced] = True
    gone, scores, multipliers, worst, done = [], [], None, CONVERGED, 0
    while done < len(drops):
        view = replace(fold, columns=fold.columns[left])
        problem = lay_out(view, chain, worker)
        points, n_classes = problem.points, len(problem.classes)
        n_rows = len(points.depths)
        if multipliers is None:
            bounds, multipliers = (
                weigh_rows(fold, svm.class_weight, problem),
                aligned(2, n_classes - 1, n_rows),
            )
        end = np.count_nonzero(4 * widths > len(left)) if len(left) > _WIDE else len(drops)
        planned = drops[done:end]
        shape = len(planned), n_classes * (n_classes - 1) // 2, points.starts[-1] - n_rows
        status = np.full(len(planned), CONVERGED)
        rounds = Rounds(planned, np.empty_like(left), np.empty(shape), status, *multipliers)
        # Held rows round differently from fresh ones, so their number must not depend on threads.
        scratch = make_scratch(points, svm.cache_size * 2**20, worker.buffers, worker.cancel)
        weights = _prepare_weights(problem, is_forced[left])
        count = run_rounds(resolve(chain.jobs, view), bounds, scratch, weights, rounds)
        worker.check_cancelled()
        worst = max(worst, status.max())
        if worst == OVERFLOW:
            raise FitError("The features are too large for floating point. Scale them before RFE.")
        dropped = rounds.dropped[: planned[:count].sum()]
        gone.append(left[dropped])
        scores.append(rounds.scores[:count, :, : len(fold.test)])
        left, done = np.delete(left, dropped), done + count
    ranking = np.concatenate([forced, left[~is_forced[left]], np.concatenate(gone)[::-1]])
    return Elimination(ranking, widths, np.concatenate(scores), worst == CONVERGED)


def _rank(fold: Fold, svm: Settings, step: float, forced: tuple[int, ...], worker: Worker) -> Ints:
    """All of a fold's columns, best first. The weights of its rows are meant for the learner."""
    fold = replace(fold.in_table_order(), weights=None, test=fold.test[:0])
    places = locate_forced(forced, fold)
    widths = list_widths(len(fold.columns), max(len(places), 1), step)
    result = eliminate(fold, svm, widths, places, worker)
    if not result.is_converged:
        raise FitError(UNCONVERGED_MESSAGE)
    return fold.columns[result.ranking]


@dataclass(frozen=True)
class Eliminate(Ranking):
    """Keep the k features that outlast the rest.

    A round that would go below k drops only its weakest, so one ranking serves every k.
    """

    svm: Settings = LINEAR_SVM
    step: float = 1
    forced: tuple[int, ...] = ()

    def apply(self, fold: Fold, worker: Worker) -> Fold:
        rank = partial(_rank, fold, self.svm, self.step, self.forced, worker)
        return replace(fold, columns=fold.memo.get(replace(self, k=ALL), rank)[: self.k])


@dataclass(frozen=True)
class EliminateToShare(Selection):
    """Keep a share of the features that arrive, rounded down."""

    share: float
    ranking: Eliminate

    def apply(self, fold: Fold, worker: Worker) -> Fold:
        k = int(self.share * len(fold.columns))
        if k < len(locate_forced(self.ranking.forced, fold)):
            raise FitError(f"More features are forced in than the {k} that are to be kept.")
        return replace(self.ranking, k=k).apply(fold, worker)


class EliminatedSVM(NamedTuple):
    """RFE as a classifier: its SVM on the features that it keeps."""

    selection: Eliminate | EliminateToShare
    svm: Settings

    @property
    def output(self) -> Literal["margin"]:
        return "margin"

    @staticmethod
    def make_batches(
        members: Sequence[tuple[int, int, "EliminatedSVM"]], n_rows: int
    ) -> Iterator[Batch]:
        for candidate, width, (selection, svm) in members:
            (batch,) = SVM.make_batches([(candidate, ALL, svm)], n_rows)
            yield Batch(batch.candidates, partial(_select_and_fit, selection, width, batch))


def _select_and_fit(step: Step, width: int, batch: Batch, fold: Fold, worker: Worker) -> Fits:
    if width < len(fold.columns):  # Kept, so that candidates of one width share their ranking.
        fold = fold.memo.get(("first", width), partial(replace, fold, columns=fold.columns[:width]))
    return batch.run(step.apply(fold, worker), worker)
