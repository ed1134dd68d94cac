"""Ridge coefficients lie in the span of the rows, so a wide problem shrinks to a square one."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from foldwise_engine.jit import Floats
from foldwise_engine.results import FitError

Restore = Callable[[Floats], Floats]

_EPS = np.finfo(np.float64).eps
_SAFE_PIVOT = 1e-3  # Above this share of the first, the Gram matrix keeps ten digits.


def project(features: Floats, is_centred: bool, gain: float) -> tuple[Floats, Restore]:
    """Return the rows in an orthonormal basis of their span, and the way back for coefficients.

    The Gram matrix is the quick way. It will do if it is well conditioned, or if its round-off
    cannot show in the scores, which multiply it by at most `gain`: C times a row's weight.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        gram = features @ features.T
    if not np.isfinite(gram).all():
        raise FitError("The features are too large for floating point. Scale them.")
    lower, order, rank, _ = linalg.lapack.dpstrf(gram, lower=True)
    full = len(features) - is_centred
    is_sound = rank >= full and lower[full - 1, full - 1] >= _SAFE_PIVOT * lower[0, 0]
    is_harmless = 0 < _EPS * len(gram) * gram.max() * gain < 1e-8
    if not (is_sound or is_harmless):
        return _project_stably(features)
    rank = min(rank, full)
    lower, order = np.tril(lower[:, :rank]), order - 1

    def restore(coefs: Floats) -> Floats:
        shares = np.zeros((len(coefs), len(features)))
        shares[:, order[:rank]] = linalg.solve_triangular(
            lower[:rank], coefs.T, trans="T", lower=True
        ).T
        return shares @ features

    return lower[np.argsort(order)], restore


def _project_stably(features: Floats) -> tuple[Floats, Restore]:
    """Pivoted QR, largest features first, is accurate whatever their units (Cox and Higham)."""
    by_size = np.argsort(-np.abs(features).max(axis=0), kind="stable")
    basis, upper, order = linalg.qr(
        features.take(by_size, axis=1).T, mode="economic", pivoting=True, overwrite_a=True
    )
    return upper.T[np.argsort(order)], lambda coefs: (coefs @ basis.T)[:, np.argsort(by_size)]
