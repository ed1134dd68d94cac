"""The host's side of a batch: taking it apart into pairs of classes, and finishing them."""

from itertools import accumulate, combinations, pairwise
from typing import NamedTuple

import numpy as np

from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats, Ints
from foldwise_engine.learners.svm.batch import lay_out, solve_points, to_fits, weigh_rows
from foldwise_engine.learners.svm.gram import Kernel
from foldwise_engine.learners.svm.jobs import PRECOMPUTED, Chain, are_convex, resolve
from foldwise_engine.learners.svm.layout import make_points
from foldwise_engine.results import Fits
from foldwise_engine.simd import LANES
from foldwise_engine.status import CONVERGED, OVERFLOW
from foldwise_engine.workers import Worker


class Pair(NamedTuple):
    """A chain's jobs on two classes. Rows keep the CPU's padding, so either side can solve it."""

    table: Floats  # (1 + width, n_columns) Signed weights, then features. Test columns come last.
    split: int  # Where the second class begins.
    size: int  # Where the test columns begin.
    jobs: np.ndarray
    edges: Ints  # (n_walks + 1,) Each walk's first job.

    @property
    def n_walks(self) -> int:
        return len(self.edges) - 1

    @property
    def n_scores(self) -> int:
        return len(self.jobs) * (self.table.shape[1] - self.size)

    @property
    def host_bytes(self) -> int:
        return self.table.nbytes + self.jobs.nbytes + 8 * self.n_scores


class Attempt(NamedTuple):
    """What the device made of a pair."""

    scores: Floats  # (n_jobs, n_test_columns) Undefined for jobs that it did not certify.
    handed: list[tuple[int, int, Floats]]  # Runs of such jobs, and the first one's multipliers.


class Staged(NamedTuple):
    """A batch on one fold, ready for the device."""

    chain: Chain
    pairs: list[Pair]
    classes: Ints  # Those among the training rows.
    n_classes: int
    n_test: int


def suits_device(chain: Chain) -> bool:
    """Where a kernel is not convex the optimum depends on the route, which must be the CPU's."""
    return chain.geometry != PRECOMPUTED and are_convex(chain.jobs)


def find_walks(chain: Chain) -> Ints:
    """The edges of the runs of jobs that share a kernel."""
    kernels = chain.jobs[list(Kernel._fields)]
    return np.flatnonzero(np.r_[True, kernels[1:] != kernels[:-1], True])


def stage(chain: Chain, edges: Ints, fold: Fold, worker: Worker) -> Staged:
    jobs = resolve(chain.jobs, fold)
    width = int(jobs["width"].max())
    # As for a single kernel, which keeps no measures.
    problem = lay_out(fold, chain._replace(max_width=width, n_kernels=1), worker)
    weights, panels = weigh_rows(fold, chain.class_weight, problem), problem.points.panels
    *by_class, test = (slice(*ends) for ends in pairwise(problem.points.starts.tolist()))
    pairs = []
    for first, second in combinations(by_class, 2):
        parts = [panels[each.start // LANES : each.stop // LANES] for each in (first, second, test)]
        split, size, n_columns = accumulate(LANES * len(part) for part in parts)
        table = np.empty((1 + width, n_columns))
        table[0, :split], table[0, split:size] = weights[first], -weights[second]
        features = table[1:].reshape(width, -1, LANES).transpose(1, 0, 2)  # A view, as panels.
        np.concatenate(parts, out=features)
        pairs.append(Pair(table, split, size, jobs, edges))
    return Staged(chain, pairs, problem.classes, fold.n_classes, len(fold.test))


def _finish_pair(pair: Pair, attempt: Attempt, worker: Worker) -> tuple[Floats, Ints]:
    """Return every job's scores and status, once the CPU has solved those that were handed over."""
    scores = attempt.scores
    status = np.where(np.isfinite(np.einsum("jt,jt->j", scores, scores)), CONVERGED, OVERFLOW)
    if attempt.handed:
        chosen = [job for begin, end, _ in attempt.handed for job in range(begin, end)]
        jobs, given = pair.jobs[chosen], np.empty((len(chosen), 1, pair.size))
        seeds, place = np.arange(len(chosen)) - 1, 0
        for begin, end, multipliers in attempt.handed:
            seeds[place], given[place] = place, multipliers
            place += end - begin
        jobs["seed"] = seeds
        features = np.ascontiguousarray(pair.table[1:].T)
        starts = np.array([0, pair.split, pair.size, len(features)])
        # Kernels share their measures, if those fit in their half of the worker's memory.
        keep = len(attempt.handed) > 1 and 16 * pair.size * len(features) < worker.memory
        points = make_points(features[: pair.size], features, starts, worker.buffers, keep)
        out = solve_points(points, jobs, np.abs(pair.table[0, : pair.size]), worker, given)
        scores[chosen], status[chosen] = out.scores[:, 0], out.status[:, 0]
    return scores, status


def finish(staged: Staged, attempts: list[Attempt], worker: Worker) -> Fits:
    done = [_finish_pair(*both, worker) for both in zip(staged.pairs, attempts, strict=True)]
    scores, status = (np.stack(parts, axis=1) for parts in zip(*done, strict=True))
    scores = scores[:, :, : staged.n_test]
    return to_fits(staged.chain, staged.classes, staged.n_classes, scores, status)
