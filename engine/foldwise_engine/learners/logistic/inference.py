"""Fisher's information, and the Wald tests that follow from it.

Here the first class is the reference: coefficients are log odds ratios against it.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from foldwise_engine.jit import Floats
from foldwise_engine.learners.logistic.design import Design

_SINGULAR = 1e-12  # An eigenvalue of the scaled information that leaves too few digits.


class Wald(NamedTuple):
    standard_errors: Floats
    z: Floats
    p: Floats
    low: Floats  # The ends of the coefficient's interval.
    high: Floats


def log_chances(panels: Floats, contrasts: Floats) -> Floats:
    """Every class's log probability, as (n_blocks, n_classes, block)."""
    scores = np.concatenate([np.zeros_like(panels[:, :1]), contrasts @ panels], axis=1)
    scores -= scores.max(axis=1, keepdims=True)
    return scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))


def information(panels: Floats, weights: Floats, chances: Floats) -> Floats:
    """The Hessian of the loss by the contrasts, class by class."""
    count, width = chances.shape[1] - 1, panels.shape[1]
    matrix = np.zeros((count, width, count, width))
    for a in range(count):
        for b in range(a, count):
            variances = weights * chances[:, a + 1] * ((a == b) - chances[:, b + 1])
            for panel, roots in zip(panels, np.sqrt(np.abs(variances)), strict=True):
                scaled = panel * roots
                matrix[a, :, b] += (1 if a == b else -1) * (scaled @ scaled.T)
            matrix[b, :, a] = matrix[a, :, b]
    return matrix.reshape(count * width, -1)


def covariance(design: Design, centre: Floats, coefs: Floats) -> Floats | None:
    """Of the contrasts in the features' own units, intercept first; None if they are collinear.

    `coefs` is (n_outputs, n_columns), for the centred columns.
    """
    contrasts = coefs if len(coefs) == 1 else coefs[1:] - coefs[0]
    used = slice(0 if design.spreads[0] else 1, None)
    chances = np.exp(log_chances(design.panels, contrasts))
    matrix = information(design.panels[:, used], design.weights, chances)
    scales = np.sqrt(np.diag(matrix))
    if not scales.all():
        return None
    values, vectors = np.linalg.eigh(matrix / scales / scales[:, None])
    if values[0] < _SINGULAR:
        return None
    uncentre = np.eye(1 + len(centre))
    uncentre[0, 1:] = -centre
    root = (vectors / scales[:, None] / np.sqrt(values)).reshape(len(contrasts), -1, len(values))
    root = (uncentre[used, used] @ root).reshape(len(values), -1)
    return root @ root.T


def wald_tests(estimates: Floats, covariance: Floats, level: float) -> Wald:
    """Two-sided tests that each estimate is zero, with intervals at a confidence level."""
    errors = np.sqrt(np.diag(covariance))
    z, margin = estimates / errors, special.ndtri(0.5 + level / 2) * errors
    return Wald(errors, z, 2 * special.ndtr(-np.abs(z)), estimates - margin, estimates + margin)
