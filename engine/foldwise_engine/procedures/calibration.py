"""Calibrating a search's winner, and judging the calibration on patients that it has not seen."""

from typing import NamedTuple

import numpy as np

from foldwise_engine.calibrator import Calibrator, as_margins, fit_softmax
from foldwise_engine.jit import Flags, Floats, Ints
from foldwise_engine.metrics import PROBABILITY_METRICS, losses
from foldwise_engine.procedures.correction import N_RESAMPLES, Corrector
from foldwise_engine.procedures.intervals import Interval, symmetric_interval
from foldwise_engine.procedures.search import CALIBRATION, Study
from foldwise_engine.splits import count_by_unit, deal_units, draw_copies

THRESHOLDS = np.arange(1, 100) / 100

_MAX_PARTS = 10


class DecisionCurve(NamedTuple):
    """Net benefit of acting on those whose risk reaches each threshold. On no one, it is 0."""

    thresholds: Floats
    model: Floats
    treat_all: Floats


class Calibration(NamedTuple):
    """Slope, intercept and the decision curve need two classes, and are otherwise None."""

    calibrator: Calibrator  # For the winner's margins, fitted on all its held-out scores.
    probabilities: Floats  # Cross-fitted, for each held-out entry: (n_entries, n_classes).
    brier: Interval
    log_loss: Interval
    slope: float | None  # 1 is ideal. None too where the calibrator is flat.
    intercept: float | None  # With the slope held at 1; 0 is ideal.
    decision_curve: DecisionCurve | None


def net_benefit(is_event: Flags, risks: Floats) -> DecisionCurve:
    odds = THRESHOLDS / (1 - THRESHOLDS)
    true, false = (
        (len(group) - np.searchsorted(np.sort(group), THRESHOLDS)) / len(risks)
        for group in (risks[is_event], risks[~is_event])
    )
    prevalence = is_event.mean()
    return DecisionCurve(THRESHOLDS, true - odds * false, prevalence - odds * (1 - prevalence))


def calibrate(study: Study, corrector: Corrector, contenders: Ints, winner: int) -> Calibration:
    """Patients are dealt into parts. The others pick the winner and fit the calibrator for each."""
    held_out, labels, units = corrector.held_out, study.data.labels, study.units
    generator = np.random.default_rng([study.seed, CALIBRATION])
    n_parts = min(_MAX_PARTS, np.count_nonzero(count_by_unit(labels, units), axis=0).min())
    part_of = deal_units(labels, units, n_parts, generator)
    others = 1.0 * (part_of != np.arange(n_parts)[:, None])
    winners = study.executor.call(lambda worker: corrector.pick(contenders, others, worker))
    n_copies = len(held_out.rows) / len(np.unique(held_out.rows))

    def fit(candidate: int, entries: Flags | slice) -> tuple[Calibrator, Floats]:
        is_probability = study.candidates[candidate].learner.output == "probability"
        margins = as_margins(held_out.scores[candidate], is_probability)
        return Calibrator.fit(margins[entries], held_out.labels[entries], n_copies), margins

    chances = np.empty((len(held_out.rows), held_out.n_classes))
    for part, candidate in enumerate(winners):
        is_own = part_of[held_out.rows] == part
        calibrator, margins = fit(candidate, ~is_own)
        chances[is_own] = calibrator(margins[is_own])
    calibrator, _ = fit(winner, slice(None))

    by_entry = [losses(name, held_out.labels, chances[None])[0] for name in PROBABILITY_METRICS]
    by_row = np.array([np.bincount(held_out.rows, each, len(labels)) for each in (*by_entry, None)])
    sums = np.array([by_row @ draw_copies(units, generator) for _ in range(N_RESAMPLES)]).T
    log_loss, brier = (
        symmetric_interval(float(each.mean()), resampled / np.maximum(sums[-1], 1), least=0.0)
        for each, resampled in zip(by_entry, sums, strict=False)
    )
    if held_out.n_classes > 2:
        return Calibration(calibrator, chances, brier, log_loss, None, None, None)

    logs, outcomes = np.log(np.maximum(chances, 1e-300)), np.eye(2)[held_out.labels]
    slope = fit_softmax(logs, outcomes)[0] if calibrator.slope > 0 else None
    intercept = float(np.diff(fit_softmax(logs, outcomes, fits_slope=False)[1])[0])
    curve = net_benefit(held_out.labels == 1, chances[:, 1])
    return Calibration(calibrator, chances, brier, log_loss, slope, intercept, curve)
