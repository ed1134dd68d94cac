"""One metric for every candidate under many weightings of the rows: the bootstrap's inner loop."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldwise_engine.cancel import is_raised
from foldwise_engine.held_out import HeldOut
from foldwise_engine.jit import Floats, Ints, kernel
from foldwise_engine.metrics import (
    PROBABILITY_METRICS,
    RANK_METRICS,
    Metric,
    centre_within,
    from_counts,
    losses,
    sort_within,
)
from foldwise_engine.probabilities import to_probabilities
from foldwise_engine.simd import LANES, aligned, fma, load, maximum, splat, store, whole_vectors
from foldwise_engine.workers import Worker

# Takes candidates and weights (n_weightings, n_rows), and gives (n_candidates, n_weightings).
Reweigh = Callable[[Ints, Floats, Worker], Floats]

Codes = NDArray[np.int32]

_IS_EVENT, _ENDS_TIE, _ENDS_BLOCK, _FLAG_BITS = 1, 2, 4, 3
_CHUNK = 64  # Candidates prepared at a time.


@kernel
def _encode(
    rows: Ints, is_event: Ints, scores: Floats, order: Ints, starts: Ints, out: Codes
) -> None:
    """List each candidate's rows from the highest score down, block by block, with flags."""
    for candidate in range(len(scores)):
        score, ranked, written = scores[candidate], order[candidate], 0
        for block in range(len(starts) - 1):
            for place in range(starts[block + 1] - 1, starts[block] - 1, -1):
                entry, is_last = ranked[place], place == starts[block]
                ends_tie = is_last or score[ranked[place - 1]] != score[entry]
                flags = is_event[entry] * _IS_EVENT + ends_tie * _ENDS_TIE + is_last * _ENDS_BLOCK
                out[candidate, written] = (rows[entry] << _FLAG_BITS) + flags
                written += 1


@kernel
def _walk(
    codes: Codes, family: Ints, weights: Floats, wants_precision: bool, out: Floats, cancel: Ints
) -> None:
    """AUC or average precision as in `metrics`, with a weighting in each lane of a vector."""
    for candidate in range(len(family)):
        for panel in range(0 if is_raised(cancel) else len(weights)):
            events = others = tied_events = tied_others = gain = pairs = splat(0.0)
            for code in codes[family[candidate]]:
                weight = load(weights, (panel, code >> _FLAG_BITS, 0))
                as_event = weight * (code & _IS_EVENT)
                tied_events, tied_others = tied_events + as_event, tied_others + (weight - as_event)
                if code & _ENDS_TIE:
                    events, others = events + tied_events, others + tied_others
                    if wants_precision:
                        gain = fma(tied_events, events / maximum(events + others, 1e-300), gain)
                    else:
                        gain = fma(tied_others, fma(-0.5, tied_events, events), gain)
                    tied_events = tied_others = splat(0.0)
                    if code & _ENDS_BLOCK:
                        pairs = pairs + (events if wants_precision else events * others)
                        events = others = splat(0.0)
            store(out, (candidate, panel * LANES), gain / pairs)


def _by_rank(
    codes: Codes, wants_precision: bool, family: Ints, weights: Floats, worker: Worker
) -> Floats:
    count, n_rows = weights.shape
    panels = aligned(whole_vectors(count) // LANES, n_rows, LANES)
    panels.transpose(0, 2, 1)[np.divmod(np.arange(count), LANES)] = weights
    out = np.empty((len(family), whole_vectors(count)))
    _walk(codes, family, panels, wants_precision, out, worker.cancel)
    return out[:, :count]


def _by_label(
    calls: Floats, truth: Floats, metric: Metric, family: Ints, weights: Floats, _: Worker
) -> Floats:
    """`calls` and `truth` count each row's entries by class, so that weighting is a product."""
    calls, by_row = calls[:, family], weights.T.astype(calls.dtype)
    called = [part @ by_row for part in calls]
    hits = [part @ (by_row * (own > 0)[:, None]) for part, own in zip(calls, truth, strict=True)]
    counts = (np.stack(by_class, axis=-1, dtype=np.float64) for by_class in (hits, called))
    return from_counts(metric, next(counts), next(counts), weights @ truth.T)


def _sum_by_row(held_out: HeldOut, n_rows: int, values: Floats) -> Floats:
    return np.array([np.bincount(held_out.rows, each, n_rows) for each in values])


def prepare(held_out: HeldOut, n_rows: int, metric: Metric) -> Reweigh:
    """Do what no weighting changes. AUC stands in for Spearman's rs, which rises with it."""
    n_candidates, n_entries = held_out.predicted.shape
    chunks = [slice(at, at + _CHUNK) for at in range(0, n_candidates, _CHUNK)]
    if metric.name in RANK_METRICS:
        codes, wants_precision = (
            np.empty((n_candidates, n_entries), np.int32),
            metric.name == "average_precision",
        )
        is_event = (held_out.labels == metric.event).astype(np.int64)
        for chunk in chunks:
            scores, starts = (
                (1.0 if metric.event else -1.0) * held_out.scores[chunk],
                held_out.blocks(),
            )
            if wants_precision:
                scores, starts = (
                    centre_within(scores, starts, np.ones((1, n_entries))),
                    starts[[0, -1]],
                )
            _encode(
                held_out.rows, is_event, scores, sort_within(scores, starts), starts, codes[chunk]
            )
        return partial(_by_rank, codes, wants_precision)

    classes = np.arange(held_out.n_classes)
    truth = _sum_by_row(held_out, n_rows, 1.0 * (held_out.labels == classes[:, None]))
    if metric.name in PROBABILITY_METRICS:
        chances = to_probabilities(held_out.scores, held_out.is_logit)
        summed = _sum_by_row(held_out, n_rows, losses(metric.name, held_out.labels, chances))
        return lambda family, weights, _: summed[family] @ weights.T / (weights @ truth.sum(axis=0))
    # Single precision holds counts exactly up to 2**24.
    kind = np.float32 if n_entries < 1 << 22 else np.float64
    calls: Any = np.empty((len(classes), n_candidates, n_rows), kind)
    for label in classes:
        calls[label] = _sum_by_row(held_out, n_rows, held_out.predicted == label)
    return partial(_by_label, calls, truth, metric)
