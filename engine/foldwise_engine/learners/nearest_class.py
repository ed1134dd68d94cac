"""Classifying by the median or mean distance to each class (Saligan et al. 2014)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats, Ints, read_only
from foldwise_engine.learners.neighbours.batch import require_plain_rows
from foldwise_engine.learners.neighbours.distances import TIE, TOO_FAR, grow_keys, pack
from foldwise_engine.plan import Batch
from foldwise_engine.results import FitError, Fits
from foldwise_engine.simd import LANES
from foldwise_engine.status import CONVERGED
from foldwise_engine.workers import Worker

Average = Literal["median", "mean"]

_MARGIN_STEP = 2.0**-34
_BLOCK_CELLS = 1 << 16  # Distances held at a time, so that they stay in cache.
_BLOCK_STEPS = 1 << 27  # Differences taken between checks for cancellation.


class Classes(NamedTuple):
    """Training rows by class, with each feature multiplied by its scale."""

    panels: Floats
    sizes: Ints  # (n_classes,)
    origin: Floats  # (n_features,) Subtracted before scaling, so that an offset costs no digits.
    scale: Floats
    spread: Floats  # The standard deviation, once scaled.


def group_classes(rows: Floats, labels: Ints, n_classes: int, standardise: bool) -> Classes:
    sizes = np.bincount(labels, minlength=n_classes)
    if np.count_nonzero(sizes) < 2:
        raise FitError("The training rows hold only one class; at least two are needed.")
    origin, scale = rows[0].copy(), np.ones(rows.shape[1])
    rows = rows[np.argsort(labels, kind="stable")] - origin
    with np.errstate(over="ignore", invalid="ignore"):
        spread = rows.std(axis=0, ddof=1)
    if not np.isfinite(spread).all():
        raise FitError(TOO_FAR)
    if standardise:
        rows *= np.divide(1.0, spread, out=scale, where=spread > 0)
    return Classes(pack(rows, 0.0), sizes, origin, scale, spread * scale)


def _average(squares: Floats, n_own: int, average: Average) -> Floats | float:
    """Along the last axis, which is reordered, leaving out `n_own` distances of zero."""
    count = squares.shape[-1] - n_own
    if count == 0:
        return np.inf
    if average == "mean":
        return np.sqrt(squares).sum(axis=-1) / count
    lower, upper = n_own + (count - 1) // 2, n_own + count // 2
    squares.partition(upper)
    if lower < upper:
        squares[..., :upper].partition(lower)
    return (np.sqrt(squares[..., lower]) + np.sqrt(squares[..., upper])) / 2


def measure_classes(
    classes: Classes,
    queries: Floats,
    widths: Ints,
    average: Average,
    worker: Worker,
    own: Ints | None = None,
) -> Floats:
    """The average distance to each class, (n_widths, n_queries, n_classes), at ascending widths.

    `own` counts the rows of each class that are the query itself. A class with no other rows is
    infinitely far. The cost is linear in the queries, the rows and the last width.
    """
    own = np.zeros_like(classes.sizes) if own is None else own
    queries = read_only(np.ascontiguousarray((queries - classes.origin) * classes.scale))
    ends, n_places = np.cumsum(classes.sizes), len(classes.panels) * LANES
    n_fit = min(_BLOCK_CELLS // len(widths), _BLOCK_STEPS // widths[-1]) // n_places
    n_queries = max(n_fit // 4 * 4, 4 * LANES if len(widths) == 1 else 4)
    n_widths = max(_BLOCK_CELLS // (n_queries * n_places), 1)
    out = np.empty((len(widths), len(queries), len(ends)))
    for first in range(0, len(queries), n_queries):
        chunk, depth, carried = slice(first, first + n_queries), 0, np.zeros(1)
        for start in range(0, len(widths), n_widths):
            worker.check_cancelled()
            span = slice(start, start + n_widths)
            block = worker.buffers.floats("squares", *out[span, chunk].shape[:2], n_places)
            block[0] = carried
            grow_keys(read_only(classes.panels), queries[chunk], depth, widths[span], 2.0, block)
            if start + n_widths < len(widths):
                depth, carried = widths[span][-1], block[-1].copy()
            for label, (size, end) in enumerate(zip(classes.sizes, ends, strict=True)):
                squares = block[..., end - size : end]
                out[span, chunk, label] = _average(squares, own[label], average)
    if not np.isfinite(out[-1][:, classes.sizes > own]).all():
        raise FitError(TOO_FAR)
    return out


def pick_nearest(distances: Floats, sizes: Ints) -> Ints:
    """The nearest class along the last axis; of equally near ones the larger, then the lower."""
    by_class = np.moveaxis(distances, -1, 0)
    reach, winners = reduce(np.minimum, by_class) * TIE, np.zeros(distances.shape[:-1], np.int64)
    for label in np.argsort(-sizes, kind="stable")[::-1]:
        winners[by_class[label] <= reach] = label
    return winners


def to_margins(distances: Floats, classes: Classes, widths: Ints) -> Floats:
    """For two classes, how much nearer the second is; for more, the negated distances.

    Along one feature the margin is flat over whole stretches. It is rounded, far below the
    features' spread, so that round-off cannot rank the rows that lie there.
    """
    if distances.shape[-1] > 2:
        return -distances
    first, second = distances[..., 0], distances[..., 1]
    is_level = np.maximum(first, second) <= np.minimum(first, second) * TIE
    step = _MARGIN_STEP * np.maximum.accumulate(classes.spread)[widths - 1, None]
    step[step == 0] = 1.0
    return np.where(is_level, 0.0, np.rint((first - second) / step) * step)


@dataclass(frozen=True)
class NearestClass:
    """The class whose training rows are nearest on average, by Euclidean distance."""

    average: Average = "median"
    standardise: bool = True  # Divide each feature by its training SD over all classes.

    output: ClassVar[Literal["margin"]] = "margin"

    @staticmethod
    def make_batches(
        members: Sequence[tuple[int, int, "NearestClass"]], n_rows: int
    ) -> Iterator[Batch]:
        groups: dict[NearestClass, list[tuple[int, int]]] = {}
        for candidate, width, settings in members:
            groups.setdefault(settings, []).append((candidate, width))
        for settings, group in groups.items():
            candidates, widths = map(np.array, zip(*group, strict=True))
            yield Batch(candidates, partial(settings._run, widths))

    def _run(self, widths: Ints, fold: Fold, worker: Worker) -> Fits:
        require_plain_rows(fold)
        widths, places = np.unique(np.minimum(widths, len(fold.columns)), return_inverse=True)
        rows, queries = fold.take(fold.train, widths[-1]), fold.take(fold.test, widths[-1])
        classes = group_classes(rows, fold.labels[fold.train], fold.n_classes, self.standardise)
        distances = measure_classes(classes, queries, widths, self.average, worker)[places]
        winners = pick_nearest(distances, classes.sizes)
        margins = to_margins(distances, classes, widths[places])
        return Fits(margins, winners, np.full(len(places), CONVERGED))
