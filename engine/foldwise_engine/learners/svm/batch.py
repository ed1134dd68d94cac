"""Solving a batch on one fold. This is the step that the CUDA backend replaces."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from foldwise_engine.crew import share_out
from foldwise_engine.data import ClassWeight
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats, Ints
from foldwise_engine.learners.svm.gram import Points
from foldwise_engine.learners.svm.helpers import helping
from foldwise_engine.learners.svm.jobs import (
    CENTRED_PRODUCTS,
    PRECOMPUTED,
    Chain,
    Settings,
    are_convex,
    make_chains,
    reads_variance,
    resolve,
    split_by_width,
)
from foldwise_engine.learners.svm.layout import given_points, make_points, pad_segments
from foldwise_engine.learners.svm.path import Solutions, solve_jobs
from foldwise_engine.learners.svm.scratch import least_bytes, make_scratch
from foldwise_engine.learners.svm.voting import vote
from foldwise_engine.learners.weights import weigh_classes
from foldwise_engine.plan import Batch
from foldwise_engine.results import FitError, Fits
from foldwise_engine.workers import Worker

_SMALL_MATRIX = 4 << 20  # Bytes that stay in the processor's cache.
_SAMPLE = 32  # Rows whose mean is the centre.
_LARGE = 500_000  # Values, a pass over which repays waking a thread.
_WIDE = 64  # Features beyond which reading a measure from memory beats computing it again.


class Problem(NamedTuple):
    """A fold's rows, laid out for the solver."""

    points: Points
    classes: Ints  # Those among the training rows.
    rows: Ints  # The training rows that have a positive weight, by class.
    places: Ints  # Where they are among the solver's rows, which include padding.
    centre: Floats | None  # What was subtracted from the features.


def lay_out(fold: Fold, chain: Chain, worker: Worker, owner: str = "") -> Problem:
    """The result lies in the worker's buffers, until their owner's next layout."""
    classes = np.flatnonzero(np.bincount(fold.labels[fold.train]))
    if len(classes) < 2:
        raise FitError("The training rows hold only one class; an SVM needs at least two.")
    kept = fold.train if fold.weights is None else fold.train[fold.weights[fold.train] > 0]
    labels = fold.labels[kept]
    segments = [kept[labels == label] for label in classes]
    if not all(len(segment) for segment in segments):
        raise FitError("Every training row of one class has a sample_weight of 0.")
    order, starts, real = pad_segments([*segments, fold.test])
    n_rows, places = int(starts[-2]), real[: len(kept)]
    centre = None
    if chain.geometry == PRECOMPUTED:
        points = given_points(fold.values.T[np.ix_(order[:n_rows], order)], starts)
    else:
        shape = len(order), min(chain.max_width, len(fold.columns))
        room: Any = worker.buffers.floats((owner, "features"), *shape) if fold.is_dense else None
        if fold.is_dense and chain.geometry == CENTRED_PRODUCTS:
            # Any point among the rows keeps products small, so a sample saves a pass over them.
            sample = order[: n_rows : n_rows // _SAMPLE + 1]
            centre = fold.take(sample, chain.max_width, out=room[: len(sample)]).mean(axis=0)
        features = fold.take(order, chain.max_width, out=room, centre=centre)
        size = 8 * n_rows * len(order)
        is_worth_keeping = size < _SMALL_MATRIX or features.shape[1] > _WIDE
        # Measures and kernel rows get half of the worker's memory each.
        keep = chain.n_kernels > 1 and is_worth_keeping and 2 * size < worker.memory
        points = make_points(features[:n_rows], features, starts, worker.buffers, keep, owner)
    return Problem(points, classes, order[places], places, centre)


def weigh_rows(fold: Fold, class_weight: ClassWeight, problem: Problem) -> Floats:
    """Each of the solver's rows' share of C, which is 0 for padding."""
    by_class = weigh_classes(class_weight, fold.labels[fold.train], fold.n_classes)
    if not (by_class[problem.classes] > 0).all():
        raise FitError("Every class needs a positive class weight.")
    weights = np.zeros(len(problem.points.depths))
    weights[problem.places] = by_class[fold.labels[problem.rows]]
    if fold.weights is not None:
        weights[problem.places] *= fold.weights[problem.rows]
    return weights


def solve_points(
    points: Points,
    jobs: np.ndarray,
    weights: Floats,
    worker: Worker,
    given: Floats | None = None,
    n_threads: int = 1,
) -> Solutions:
    """Run the jobs. Those that are their own seeds start from their multipliers in `given`."""
    n_rows, n_classes = len(weights), len(points.starts) - 2
    shape = len(jobs), n_classes * (n_classes - 1) // 2
    out = Solutions(
        multipliers=np.empty((len(jobs), n_classes - 1, n_rows)) if given is None else given,
        scores=np.empty((*shape, points.starts[-1] - n_rows)),
        intercepts=np.empty(shape),
        status=np.empty(shape, np.int64),
        steps=np.empty(shape, np.int64),
        is_flat=np.empty(shape, np.bool_),
    )
    scratch = make_scratch(
        points, worker.memory / 2, worker.buffers, worker.cancel, are_convex(jobs)
    )
    is_alone = len(jobs) == 1 and len(points.measures) == 0
    with helping(scratch, jobs, n_threads) if is_alone else nullcontext():
        solve_jobs(jobs, weights, scratch, out)
    worker.check_cancelled()
    return out


def _prepare(fold: Fold, chain: Chain, worker: Worker) -> Problem:
    """The layout, which chains of one geometry share while they follow each other on a worker."""
    key = chain.geometry, chain.max_width
    return worker.recall(fold, key, lambda: lay_out(fold, chain, worker, "recalled"))


def solve(
    fold: Fold, chain: Chain, worker: Worker, n_threads: int = 1
) -> tuple[Problem, np.ndarray, Solutions]:
    """Return the problem, the jobs as they were run, and their solutions."""
    if n_threads > 1 and reads_variance(chain.jobs) and fold.is_dense and fold.values.size > _LARGE:
        passes = partial(_prepare, fold, chain, worker), fold.measured  # Both are remembered.
        share_out(lambda share, _: passes[share](), len(passes))
    jobs, problem = resolve(chain.jobs, fold), _prepare(fold, chain, worker)
    if chain.geometry == PRECOMPUTED:
        jobs["width"] = 0
    weights = weigh_rows(fold, chain.class_weight, problem)
    return problem, jobs, solve_points(problem.points, jobs, weights, worker, n_threads=n_threads)


def to_fits(chain: Chain, classes: Ints, n_classes: int, pair_scores: Floats, status: Ints) -> Fits:
    """From the jobs' scores and status for each pair of `classes` to the candidates' outputs."""
    scores, winners = vote(pair_scores, chain.break_ties)
    if n_classes > len(classes):
        present = np.stack([-scores, scores], axis=-1) if scores.ndim == 2 else scores
        scores = np.full((*winners.shape, n_classes), -np.inf)
        scores[:, :, classes] = present
    jobs = chain.job_of
    return Fits(scores[jobs], classes[winners[jobs]], status.max(axis=1)[jobs])


def _run_chain(chain: Chain, fold: Fold, worker: Worker) -> Fits:
    """Fit the chain's candidates on the fold's training rows, and score its test rows."""
    if not fold.is_dense and (chain.jobs["width"] != chain.max_width).any():
        parts = [_run_chain(part, fold, worker) for part in split_by_width(chain)]
        return Fits(*map(np.concatenate, zip(*parts, strict=True)))
    problem, _, out = solve(fold, chain, worker)
    scores = out.scores[:, :, : len(fold.test)]
    return to_fits(chain, problem.classes, fold.n_classes, scores, out.status)


def chain_of(batch: Batch) -> Chain | None:
    """The chain that a batch solves, or None if it is another learner's."""
    run = batch.run
    return run.args[0] if isinstance(run, partial) and run.func is _run_chain else None


class SVM(Settings):
    """The C-SVC as a learner."""

    __slots__ = ()
    output: Literal["margin"] = "margin"

    @staticmethod
    def make_batches(members: Sequence[tuple[int, int, Settings]], n_rows: int) -> Iterator[Batch]:
        for chain in make_chains(members, n_rows):
            yield Batch(chain.candidates, partial(_run_chain, chain), least_bytes(n_rows))
