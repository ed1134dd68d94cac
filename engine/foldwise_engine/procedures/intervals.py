"""95% intervals from resampling patients' held-out outputs.

Such resampling holds the fitted models still, so it misses that every row also trained the models
that scored the others. That dependence can as much as double the variance, so it is doubled here.
"""

import math
from typing import NamedTuple

import numpy as np

from foldwise_engine.jit import Floats

_Z = 1.959963984540054
_WIDENING = 2.0


class Interval(NamedTuple):
    """An estimate, and the ends of its 95% interval."""

    value: float
    low: float
    high: float


def mean_of_defined(resampled: Floats) -> float:
    defined = resampled[~np.isnan(resampled)]
    return float(defined.mean()) if len(defined) else math.nan


def _variance(resampled: Floats) -> float:
    return _WIDENING * mean_of_defined((resampled - mean_of_defined(resampled)) ** 2)


def symmetric_interval(value: float, resampled: Floats, least: float = -math.inf) -> Interval:
    margin = _Z * math.sqrt(_variance(resampled))
    return Interval(value, max(value - margin, least), value + margin)


def bounded_interval(value: float, resampled: Floats, least: float, n_rarest: int) -> Interval:
    """Wilson's interval for a metric from `least` to 1, at the sample size its variance implies.

    That size is drawn slightly towards the rarest class's, so that a perfect score on few patients
    does not get an interval of no width.
    """
    span = 1.0 - least
    share, typical = (value - least) / span, (mean_of_defined(resampled) - least) / span
    prior = 0.25 / n_rarest
    size = (typical * (1 - typical) + prior) / (_variance(resampled) / span**2 + prior / n_rarest)
    pull = _Z**2 / size
    centre = (share + pull / 2) / (1 + pull)
    margin = math.sqrt(pull * (share * (1 - share) + pull / 4)) / (1 + pull)
    low, high = (least + span * end for end in (centre - margin, centre + margin))
    return Interval(value, min(max(low, least), value), max(min(high, 1.0), value))
