"""External validation: a frozen model, judged on rows that played no part in making it."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from foldwise.errors import InputError
from foldwise.models import Model
from foldwise.tables import Table
from foldwise_engine.calibrator import fit_softmax
from foldwise_engine.jit import Floats, Ints
from foldwise_engine.metrics import PROBABILITY_METRICS, Judge, Metric
from foldwise_engine.procedures.assessment import Intervals, metric_names
from foldwise_engine.procedures.correction import N_RESAMPLES, Corrected
from foldwise_engine.procedures.intervals import Interval, mean_of_defined
from foldwise_engine.splits import count_by_unit, draw_copies

_JUDGED_ENTRIES = 1 << 18


@dataclass(frozen=True)
class Validation:
    """Of the rows that have an outcome. Slope and intercept are None where they are undefined."""

    table: Table
    labels: Ints
    probabilities: Floats  # (n_rows, n_classes)
    resembles_training: bool  # Each class has as many rows as it had in training.
    estimate: Intervals
    slope: Interval | None  # 1 is ideal.
    intercept: Interval | None  # With the slope held at 1; 0 is ideal.

    def describe(self) -> dict[str, Any]:
        classes, unit = self.table.classes, "rows" if self.table.groups is None else "groups"
        sizes = np.bincount(self.labels, minlength=len(classes)).tolist()
        method = f"The frozen model; 95% intervals from {N_RESAMPLES} resamples of {unit}."
        return {
            "rows": len(self.labels),
            "events": sizes[1] if len(sizes) == 2 else None,
            "classes": dict(zip(classes, sizes, strict=True)),
            "rows_without_outcome": len(self.table.labels) - len(self.labels),
            "resembles_training": self.resembles_training,
            "notes": self.table.notes,
            "estimate": {"method": method, **self.estimate},
            "calibration": {"slope": self.slope, "intercept": self.intercept},
        }


def can_validate(table: Table) -> bool:
    return len(np.unique(table.labels[table.labels >= 0])) >= 2


def require_outcomes(table: Table) -> None:
    if not can_validate(table):
        raise InputError(
            f"The test table needs rows of at least two classes in a column '{table.outcome}'. "
            "For rows with no outcome, use 'foldwise predict' after the study."
        )


def validate(model: Model, table: Table, seed: int = 0) -> Validation:
    """Judge a model's probabilities and predicted classes on a table from `read_like`."""
    require_outcomes(table)
    is_known = table.labels >= 0
    labels, chances = table.labels[is_known], model.probabilities(table)[is_known]
    groups = np.arange(len(labels)) if table.groups is None else table.groups[is_known]
    units = np.unique(groups, return_inverse=True)[1]
    estimate = _estimate(labels, chances, model.decide(chances), units, seed)
    line = _calibrate(labels, chances, units) if chances.shape[1] == 2 else (None, None)
    is_alike = np.array_equal(np.bincount(labels), model.arrays["class_sizes"])
    return Validation(table, labels, chances, is_alike, estimate, *line)


def _estimate(labels: Ints, chances: Floats, predicted: Ints, units: Ints, seed: int) -> Intervals:
    n_classes, generator = chances.shape[1], np.random.default_rng(seed)
    scores = chances[:, 1] if n_classes == 2 else chances
    metrics = [Metric(name) for name in (*metric_names(n_classes), *PROBABILITY_METRICS)]

    def rate(weights: Floats) -> Floats:
        each = np.zeros(len(weights), np.int64)  # One copy of the outputs for each weighting.
        judge = Judge(labels, scores[None][each], predicted[None][each], n_classes, weights)
        with np.errstate(invalid="ignore"):
            values = np.array([judge(metric) for metric in metrics])
        return np.where(np.count_nonzero(judge.sizes, axis=1) < 2, np.nan, values)

    n_parts = min(N_RESAMPLES * len(labels) // _JUDGED_ENTRIES + 1, N_RESAMPLES)
    parts = np.array_split(np.arange(N_RESAMPLES), n_parts)
    draws = (np.array([draw_copies(units, generator) for _ in part], float) for part in parts)
    resampled = np.hstack([rate(weights) for weights in draws])
    n_rarest = int(min(filter(None, np.count_nonzero(count_by_unit(labels, units), axis=0))))
    estimate, observed = {}, rate(np.ones((1, len(labels))))[:, 0]
    for metric, value, values in zip(metrics, observed, resampled, strict=True):
        # The engine doubles the variance, for rows that also trained the model. These did not.
        centre = mean_of_defined(values)
        halved = centre + (values - centre) / math.sqrt(2)
        estimate[metric.name] = Corrected(metric, float(value), halved, n_rarest).interval()
    return estimate


def _calibrate(labels: Ints, chances: Floats, units: Ints) -> tuple[Interval | None, Interval]:
    """Regress the outcome on the logit of the probability, with and without a free slope."""
    logs, outcomes = np.log(np.maximum(chances, 1e-300)), np.eye(2)[labels]
    logits, ones = logs[:, 1] - logs[:, 0], np.ones(len(labels))

    def wald(value: float, fitted: Floats, design: Floats) -> Interval:
        """For the first coefficient, by the sandwich, which allows for groups and for misfit."""
        risks = np.exp(-np.logaddexp(0.0, -fitted))
        bread = np.linalg.pinv((design * risks * (1 - risks)) @ design.T)
        influence = np.bincount(units, (bread @ design)[0] * (labels - risks))
        margin = NormalDist().inv_cdf(0.975) * math.hypot(*influence)
        return Interval(value, value - margin, value + margin)

    offset = float(np.diff(fit_softmax(logs, outcomes, fits_slope=False)[1])[0])
    intercept = wald(offset, logits + offset, ones[None])
    others, events = logits[labels == 0], logits[labels == 1]
    if others.max() <= events.min() or events.max() <= others.min():  # No slope is finite.
        return None, intercept
    slope, offsets = fit_softmax(logs, outcomes)
    return wald(slope, slope * logits + np.diff(offsets), np.array([logits, ones])), intercept
