"""The SVM on the formula's variables: its grid, and its four regions of risk."""

from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from foldwise.studies.stepwise.orders import PREPARATION
from foldwise_engine.data import ClassWeight, Dataset, Split
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats, Ints
from foldwise_engine.learners.svm.batch import SVM
from foldwise_engine.plan import Candidate, Learner, Plan, Step
from foldwise_engine.procedures.search import Study, run_search

SIGMAS = (0.5, 1.0, 2.0, 3.0, 4.0, 5.0)
COSTS = (1.0, 10.0, 100.0, 1e3, 1e4, 1e5)
GRID = [{"sigma": sigma, "cost": cost} for sigma, cost in product(SIGMAS, COSTS)]
REGIONS = ("confident low risk", "uncertain low risk", "uncertain high risk", "confident high risk")

_POINTS = 60  # Along each axis of the map.
_MARGIN = 0.05


def list_svms(steps: tuple[Step, ...], weight: ClassWeight) -> list[Candidate]:
    """One for each entry of `GRID`."""
    return [
        Candidate(steps, SVM("rbf", each["cost"], 0.5 / each["sigma"] ** 2, class_weight=weight))
        for each in GRID
    ]


class RiskMap(NamedTuple):
    """An SVM fitted to all rows, over its first one or two variables. Others are at the median."""

    axes: list[Floats]
    surface: Floats  # (points,) or (points of the second axis, points of the first)
    points: Floats  # (n_rows, n_axes)
    fitted: Floats  # Each row's decision value, from all its variables.


def draw_map(study: Study, selected: Fold, svm: Learner) -> RiskMap:
    """The map's points are the test rows of one more split, so they take the usual path."""
    values = selected.values[:, selected.columns]
    values = np.where(np.isnan(values), selected.fill[selected.columns], values)
    points, n_rows = values[:, :2], len(values)
    axes = [
        np.linspace(each.min() - _MARGIN * span, each.max() + _MARGIN * span, _POINTS)
        for each, span in zip(points.T, np.ptp(points, axis=0), strict=True)
    ]
    mesh = np.stack(np.meshgrid(*axes), axis=-1)
    probes = np.tile(np.median(values, axis=0), (_POINTS ** len(axes), 1))
    probes[:, : len(axes)] = mesh.reshape(len(probes), -1)

    labels = np.r_[study.data.labels, np.zeros(len(probes), np.int64)]
    data = Dataset(np.ascontiguousarray(np.vstack([values, probes])), labels, 2)
    plan = Plan([Candidate(PREPARATION, svm)], [Split(np.arange(n_rows), np.arange(len(labels)))])
    (scores,) = run_search(data, plan, study.executor, study.advance).held_out.scores
    return RiskMap(axes, scores[n_rows:].reshape(mesh.shape[:-1]), points, scores[:n_rows])


def count_regions(held_out: Floats, fitted: Floats, labels: Ints) -> pd.DataFrame:
    """Rows and events in each region, by held-out decision values and by the map's own."""
    counts: dict[str, Ints] = {}
    for name, scores in ("held_out", held_out), ("fitted", fitted):
        known = ~np.isnan(scores)
        regions = (1 * (scores > -1) + (scores > 0) + (scores >= 1))[known]
        counts[f"{name}_rows"] = np.bincount(regions, minlength=len(REGIONS))
        counts[f"{name}_events"] = np.bincount(regions[labels[known] == 1], minlength=len(REGIONS))
    return pd.DataFrame({"region": REGIONS, **counts})
