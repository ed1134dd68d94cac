"""Scalers. As in scikit-learn, a feature with no spread keeps its scale."""

from dataclasses import dataclass, replace

import numpy as np

from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats
from foldwise_engine.moments import Moments
from foldwise_engine.plan import Step
from foldwise_engine.prepare.quantiles import quantile, sorted_values
from foldwise_engine.workers import Worker

_EPS = np.finfo(np.float64).eps


def _divided(scale: Floats, spread: Floats, negligible: Floats | float = 10 * _EPS) -> Floats:
    """The scale that makes a raw spread 1."""
    return scale / np.where(spread * scale > negligible, spread * scale, 1.0)


@dataclass(frozen=True)
class _Scaler(Step):
    is_featurewise = True

    def apply(self, fold: Fold, worker: Worker) -> Fold:
        moments = fold.measured()
        with np.errstate(invalid="ignore", divide="ignore"):  # A feature may have no values.
            shift, scale = self._learn(fold, moments)
        has_values = moments.low <= moments.high
        shift = np.where(has_values, shift, fold.shift)
        scale = np.where(has_values, scale, fold.scale)
        return replace(fold, shift=shift, scale=scale, moments=moments)

    def _learn(self, fold: Fold, moments: Moments) -> tuple[Floats, Floats]:
        """The shift and scale that replace the fold's."""
        raise NotImplementedError


@dataclass(frozen=True)
class Standardise(_Scaler):
    centre: bool = True
    scale: bool = True

    def _learn(self, fold: Fold, moments: Moments) -> tuple[Floats, Floats]:
        (mean, _, variance), scale = moments.pooled(), fold.scale
        if self.scale:
            round_off = len(fold.train) * _EPS * np.abs(mean - fold.shift) * scale
            scale = _divided(scale, np.sqrt(variance), round_off)
        return mean if self.centre else fold.shift, scale


@dataclass(frozen=True)
class ScaleRange(_Scaler):
    low: float = 0.0
    high: float = 1.0

    def _learn(self, fold: Fold, moments: Moments) -> tuple[Floats, Floats]:
        scale = _divided(fold.scale, moments.high - moments.low) * (self.high - self.low)
        return moments.low - self.low / scale, scale


@dataclass(frozen=True)
class ScaleMagnitude(_Scaler):
    """Divide by the largest absolute value."""

    def _learn(self, fold: Fold, moments: Moments) -> tuple[Floats, Floats]:
        largest = np.maximum(np.abs(moments.low - fold.shift), np.abs(moments.high - fold.shift))
        return fold.shift, _divided(fold.scale, largest)


@dataclass(frozen=True)
class ScaleRobustly(_Scaler):
    """Subtract the median, and divide by the distance between two quantiles."""

    centre: bool = True
    scale: bool = True
    quantiles: tuple[float, float] = (0.25, 0.75)

    def _learn(self, fold: Fold, moments: Moments) -> tuple[Floats, Floats]:
        ordered = sorted_values(fold, np.arange(len(fold.scale)))
        lower, upper = (quantile(ordered, share) for share in self.quantiles)
        scale = _divided(fold.scale, upper - lower) if self.scale else fold.scale
        return quantile(ordered, 0.5) if self.centre else fold.shift, scale
