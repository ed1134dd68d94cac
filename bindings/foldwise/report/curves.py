"""The numbers behind every report's figures, as tables."""

from itertools import pairwise
from statistics import NormalDist

import numpy as np
import pandas as pd

from foldwise.studies.analysis import Results
from foldwise.studies.assessment import Assessment
from foldwise_engine.jit import Floats, Ints
from foldwise_engine.procedures.assessment import Intervals
from foldwise_engine.procedures.stability import Stability

_MOST_BINS, _FEWEST_BINS, _ROWS_PER_BIN = 10, 3, 25
_Z = NormalDist().inv_cdf(0.975)


def _roc_of_block(labels: Ints, scores: Floats) -> tuple[Floats, Floats]:
    """Counts of false and of true positives, down the distinct scores."""
    ranks = np.unique(-scores, return_inverse=True)[1]
    false, true = (np.r_[0, np.bincount(ranks, labels == label).cumsum()] for label in (0, 1))
    return false, true


def roc_curve(labels: Ints, scores: Floats, starts: Ints) -> pd.DataFrame:
    """The mean of each block's curve, weighted by its pairs, so that its area is the AUC.

    As in that metric, scores from different fitted models are never ranked against each other.
    """
    blocks = (_roc_of_block(labels[a:b], scores[a:b]) for a, b in pairwise(starts.tolist()))
    curves = [(x / x[-1], y / y[-1], x[-1] * y[-1]) for x, y in blocks if x[-1] and y[-1]]
    rates = np.unique(np.concatenate([x for x, _, _ in curves]))
    # A curve may rise vertically, so each rate has a height on arriving and one on leaving.
    heights = sum(
        pairs * np.c_[np.interp(-rates, -x[::-1], y[::-1]), np.interp(rates, x, y)]
        for x, y, pairs in curves
    ) / sum(pairs for _, _, pairs in curves)
    points = {"false_positive_rate": rates.repeat(2), "sensitivity": np.ravel(heights)}
    return pd.DataFrame(points).drop_duplicates()


def _wilson(shares: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    pull = _Z**2 / sizes
    centre, margin = shares + pull / 2, np.sqrt(pull * (shares * (1 - shares) + pull / 4))
    return (centre - margin) / (1 + pull), (centre + margin) / (1 + pull)


def calibration_curve(
    labels: Ints, chances: Floats, classes: list[str], n_rows: int
) -> pd.DataFrame:
    """Predicted and observed shares in equally full bins: for the event, or else for each class."""
    n_bins, frames = int(np.clip(n_rows // _ROWS_PER_BIN, _FEWEST_BINS, _MOST_BINS)), []
    for label in range(len(classes) == 2, len(classes)):
        risks = chances[:, label]
        bins = np.searchsorted(np.quantile(risks, np.arange(1, n_bins) / n_bins), risks)
        by_bin = pd.DataFrame({"predicted": risks, "observed": labels == label}).groupby(bins)
        frame = by_bin.mean().assign(rows=by_bin.size() * n_rows / len(labels))
        frame["low"], frame["high"] = _wilson(frame["observed"], frame["rows"])
        frame.insert(0, "class", classes[label])
        frames.append(frame)
    return pd.concat(frames)


def _list_intervals(intervals: Intervals) -> pd.DataFrame:
    rows = [(name, *interval) for name, interval in intervals.items()]
    return pd.DataFrame(rows, columns=["metric", "value", "low", "high"])


def best_selecting(assessment: Assessment) -> tuple[int, Stability] | None:
    """The best candidate that selects features, and its choices."""
    found = ((index, assessment.stability(index)) for index in assessment.leaderboard.index)
    return next(((index, stability) for index, stability in found if stability), None)


def common_tables(results: Results) -> dict[str, pd.DataFrame]:
    """By the names of their files. Those that do not apply are absent."""
    assessment, classes = results.assessment, results.table.classes
    held_out, calibration = assessment.held_out, assessment.calibration
    metrics, n_rows = _list_intervals(assessment.estimate), len(results.table.labels)
    tables = {
        "metrics": metrics.assign(optimistic=metrics["metric"].map(assessment.naive)),
        "calibration": calibration_curve(
            held_out.labels, calibration.probabilities, classes, n_rows
        ),
    }
    if calibration.decision_curve:
        scores = held_out.scores[assessment.best_index]
        tables["roc"] = roc_curve(held_out.labels, scores, held_out.blocks())
        tables["decision_curve"] = pd.DataFrame(calibration.decision_curve._asdict())
    else:
        counts = np.zeros((len(classes), len(classes)))
        np.add.at(counts, (held_out.labels, held_out.predicted[assessment.best_index]), 1)
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        tables["confusion"] = pd.DataFrame(shares, columns=[f"called {name}" for name in classes])
        tables["confusion"].insert(0, "class", classes)
    if selecting := best_selecting(assessment):
        chosen = list(selecting[1].features.items())
        tables["stability"] = pd.DataFrame(chosen, columns=["feature", "share"])
    if external := results.external:
        labels, chances, n_rows = external.labels, external.probabilities, len(external.labels)
        tables["external_metrics"] = _list_intervals(external.estimate)
        tables["external_calibration"] = calibration_curve(labels, chances, classes, n_rows)
        if len(classes) == 2:
            tables["external_roc"] = roc_curve(labels, chances[:, 1], np.array([0, n_rows]))
    return tables
