"""A fitted naive Bayes model, and the evidence that it finds in new rows."""

from typing import NamedTuple

import numpy as np

from foldwise_engine.jit import Floats, Ints, kernel, read_only, subroutine
from foldwise_engine.learners.bayes.normal import by_subtraction, log_chances, log_peak, try_series
from foldwise_engine.simd import (
    LANES,
    aligned,
    lane_numbers,
    largest,
    load,
    load_some,
    maximum,
    minimum,
    nearest_whole,
    smallest,
    splat,
    store,
    where,
    whole_vectors,
)
from foldwise_engine.workers import Worker

_CHUNK = 4096  # Rows scored at a time.
_FEW_ROWS = 64  # With fewer, vectors over the rows would be short or part empty.


class FittedBayes(NamedTuple):
    log_priors: Floats  # (n_classes,): minus infinity for a class with no training rows.
    steps: Floats  # (n_features,): the multiples to which values are rounded. NaN if nominal.
    means: Floats  # (n_features, n_classes), like the next.
    spreads: Floats
    level_starts: Ints  # (n_features + 1,): where each feature's levels are in the next.
    level_logs: Floats  # (n_levels, n_classes)


@subroutine
def _extent(values: Floats, count: int) -> tuple[float, float]:
    """The least and greatest of the first `count` values, NaN aside."""
    low, high = splat(np.inf), splat(-np.inf)
    for start in range(0, count, LANES):
        vector = where(lane_numbers() < count - start, load(values, start), np.nan)
        low, high = minimum(vector, low), maximum(vector, high)
    return smallest(low), largest(high)


@kernel
def _add_evidence(
    model: FittedBayes, values: Floats, start: int, stop: int, scratch: Floats, out: Floats
) -> None:
    """Add the log-likelihoods of some features to `out`, which is (n_classes, n_rows)."""
    n_rows = len(values)
    places = scratch[0][:n_rows]
    for f in range(start, stop):
        first_level, step = model.level_starts[f], model.steps[f]
        if np.isnan(step):
            for row in range(n_rows):
                if not np.isnan(values[row, f]):
                    for label in range(len(out)):
                        out[label, row] += model.level_logs[
                            first_level + int(values[row, f]), label
                        ]
            continue
        for row in range(n_rows):
            places[row] = values[row, f]
        for row in range(n_rows):
            places[row] = np.rint(places[row] / step)
        low, high = _extent(scratch[0], n_rows)
        # Where rows crowd onto a few multiples, each multiple is evaluated once. The last is NaN.
        is_crowded = 0.0 <= high - low < 0.5 * n_rows - 2.0 and max(high, -low) < 2.0**52
        n_points = int(high - low) + 2 if is_crowded else n_rows
        points, logs = scratch[1], scratch[2]
        for i in range(n_points):
            points[i] = (low + i if is_crowded else places[i]) * step
        if is_crowded:
            points[n_points - 1] = np.nan
            for row in range(n_rows):
                places[row] = n_points - 1.0 if np.isnan(places[row]) else places[row] - low
        for label in range(len(out)):
            log_chances(
                points, n_points, step, model.means[f, label], model.spreads[f, label], logs
            )
            sums = out[label]
            if is_crowded:
                for row in range(n_rows):
                    sums[row] += logs[np.uint64(np.int64(places[row]))]
            else:
                for row in range(n_rows):
                    sums[row] += logs[row]


@kernel
def _add_evidence_across(
    model: FittedBayes, values: Floats, start: int, stop: int, scratch: Floats, out: Floats
) -> None:
    """The same sums for a few rows, with numeric features in the lanes."""
    means, spreads, peaks, gaps, logs = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    for first in range(start, stop, LANES):
        count = min(LANES, stop - first)
        steps = load_some(model.steps, first, count)
        for label in range(len(out)):
            for lane in range(count):
                f = first + lane
                means[lane], spreads[lane] = model.means[f, label], model.spreads[f, label]
                peaks[lane] = log_peak(model.steps[f], spreads[lane])
            mean, spread, peak = load(means, 0), load(spreads, 0), load(peaks, 0)
            for row in range(len(values)):
                gap = nearest_whole(load_some(values, (row, first), count) / steps) * steps - mean
                store(gaps, row * LANES, gap)
                store(logs, row * LANES, try_series(gap, steps, spread, peak))
            for lane in range(count):
                for row in range(len(values)):
                    at = np.uint64(row * LANES + lane)
                    log = logs[at]
                    if log > 0.0:
                        log = by_subtraction(gaps[at], model.steps[first + lane], spreads[lane])
                    out[label, row] += log


def joint_logs(model: FittedBayes, values: Floats, widths: Ints, worker: Worker) -> Floats:
    """The log of prior times likelihood at ascending widths: (n_widths, n_classes, n_rows)."""
    model, values = FittedBayes(*map(read_only, model)), read_only(values)
    logs = np.empty((len(widths), len(model.log_priors), len(values)))
    if len(values) < _FEW_ROWS and len(model.level_logs) == 0:
        add, scratch = _add_evidence_across, aligned(5, max(len(values), 1) * LANES)
    else:
        add, scratch = _add_evidence, aligned(3, whole_vectors(min(len(values), _CHUNK)))
    for start in range(0, len(values), _CHUNK):
        worker.check_cancelled()
        rows, done = slice(start, start + _CHUNK), 0
        sums = model.log_priors[:, None].repeat(len(values[rows]), axis=1)
        for place, width in enumerate(widths.tolist()):
            add(model, values[rows], done, width, scratch, sums)
            logs[place, :, rows], done = sums, width
    return logs


def normalise(logs: Floats) -> Floats:
    """From (..., n_classes, n_rows) joint log-likelihoods to (..., n_rows, n_classes) chances."""
    relative = np.exp(logs - logs.max(axis=-2, keepdims=True))
    return (relative / relative.sum(axis=-2, keepdims=True)).swapaxes(-1, -2)
