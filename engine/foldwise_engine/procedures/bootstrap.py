"""The .632 and .632+ estimates (Efron and Tibshirani, JASA 92, 1997), for any metric."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foldwise_engine.data import Split
from foldwise_engine.metrics import LABEL_METRICS, Metric, from_counts
from foldwise_engine.procedures.search import Study


class Blend(NamedTuple):
    """A metric on the training rows and out of the bag, and two mixtures of those."""

    apparent: float
    out_of_bag: float
    point632: float
    point632_plus: float


def blend(apparent: float, out_of_bag: float, chance: float) -> Blend:
    """.632+ leans on the out-of-bag value as that falls from the apparent one towards chance."""
    point632, floored = 0.368 * apparent + 0.632 * out_of_bag, max(out_of_bag, chance)
    overfit = (apparent - floored) / (apparent - chance) if apparent > floored else 0.0
    lean = 0.368 * 0.632 * overfit / (1 - 0.368 * overfit)
    return Blend(apparent, out_of_bag, point632, point632 - lean * (apparent - floored))


def blend_metrics(
    study: Study, winner: int, metrics: Sequence[Metric], out_of_bag: Sequence[float]
) -> list[Blend]:
    rows = np.arange(len(study.data.labels))
    judge = (
        study.within("apparent")
        .run([Split(rows, rows)], [study.candidates[winner]])
        .held_out.judge()
    )
    _, calls, sizes = judge.counts
    chances = {"auc": 0.5, "spearman": 0.0, "average_precision": sizes[0, 1] / len(rows)}
    blends = []
    for metric, value in zip(metrics, out_of_bag, strict=True):
        if metric.name in LABEL_METRICS:  # Calls that are independent of the labels.
            chances[metric.name] = from_counts(metric, calls * sizes / len(rows), calls, sizes)[0]
        blends.append(blend(float(judge(metric)[0]), value, float(chances[metric.name])))
    return blends
