"""Probabilities from scores: softmax(slope * scores + offsets), with a slope of at least 0.

For two classes this is Platt's sigmoid. Rows count equally, which undoes any class weights.
"""

from typing import NamedTuple

import numpy as np

from foldwise_engine.jit import Floats, Ints

_MAX_STEPS = 100
_SUREST = 1e-3  # Trees and neighbours give 0 and 1, whose logits are infinite.


def as_margins(scores: Floats, is_probability: bool) -> Floats:
    """One candidate's scores on an unbounded scale, with a column per class."""
    if scores.ndim == 1:
        scores = np.stack([1 - scores if is_probability else 0 * scores, scores], axis=1)
    if is_probability:
        return np.log(scores + _SUREST)
    # A class that a model never saw scores minus infinity.
    return np.maximum(scores, np.min(scores, initial=0.0, where=np.isfinite(scores)))


def _log_softmax(logits: Floats) -> Floats:
    shifted = logits - logits.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


def fit_softmax(margins: Floats, targets: Floats, fits_slope: bool = True) -> tuple[float, Floats]:
    """Maximise the likelihood by Newton's method with step halving. A fixed slope is 1."""
    centre = margins.mean(axis=0)
    spread = max(float((margins - centre).std()), 1e-300) if fits_slope else 1.0
    x = (margins - centre) / spread
    weights = np.r_[0.0 if fits_slope else 1.0, np.log(targets.mean(axis=0))]

    def assess(trial: Floats) -> tuple[float, Floats]:
        logs = _log_softmax(trial[0] * x + trial[1:])
        return -float((targets * logs).sum()), np.exp(logs)

    loss, chances = assess(weights)
    for _ in range(_MAX_STEPS):
        excess = chances - targets
        deviations = fits_slope * (x - (chances * x).sum(axis=1, keepdims=True))
        gradient = np.r_[(excess * deviations).sum(), excess.sum(axis=0)]
        hessian = np.zeros((len(weights), len(weights)))
        hessian[0, 0] = (chances * deviations**2).sum()
        hessian[0, 1:] = hessian[1:, 0] = (chances * deviations).sum(axis=0)
        hessian[1:, 1:] = np.diag(chances.sum(axis=0)) - chances.T @ chances
        step = np.linalg.lstsq(hessian, gradient, rcond=1e-12)[0]
        if step @ gradient < 1e-14 * len(x):
            break
        while (trial := assess(weights - step))[0] > loss and np.abs(step).max() > 1e-12:
            step /= 2
        weights, (loss, chances) = weights - step, trial
    slope = float(weights[0]) / spread
    return slope, weights[1:] - slope * centre


class Calibrator(NamedTuple):
    slope: float  # 0 where held-out scores do not rise with the outcome: all rows get prevalence.
    offsets: Floats  # (n_classes,)

    @staticmethod
    def fit(margins: Floats, labels: Ints, n_copies: float = 1.0) -> "Calibrator":
        """Fit on held-out margins, in which each row appears `n_copies` times on average."""
        n_classes = margins.shape[1]
        # Platt's softened targets keep the slope finite when the scores separate the classes.
        doubt = 1 / (np.bincount(labels, minlength=n_classes) / n_copies + n_classes)[labels, None]
        targets = doubt + np.eye(n_classes)[labels] * (1 - n_classes * doubt)
        slope, offsets = fit_softmax(margins, targets)
        if slope > 0:
            return Calibrator(slope, offsets)
        return Calibrator(0.0, np.log(targets.mean(axis=0)))

    def __call__(self, margins: Floats) -> Floats:
        """Probabilities: (n_rows, n_classes)."""
        return np.exp(_log_softmax(self.slope * margins + self.offsets))
