"""Reporting class probabilities as a batch's result."""

import numpy as np

from foldwise_engine.jit import Floats
from foldwise_engine.results import Fits
from foldwise_engine.status import CONVERGED


def fits_from_probabilities(chances: Floats) -> Fits:
    """From (n_candidates, n_test, n_classes) probabilities. A tie goes to the first class."""
    scores = chances if chances.shape[2] > 2 else chances[:, :, -1]
    return Fits(scores, chances.argmax(axis=2), np.full(len(chances), CONVERGED))
