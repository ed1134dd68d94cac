"""Ridge coefficients lie in the span of the rows, so a wide problem shrinks to a square one."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from foldwise_engine.jit import Floats
from foldwise_engine.results import FitError

_SAFE_PIVOT = 1e-3  # Above this share of the first, the Gram matrix keeps ten digits.


def project(features: Floats, is_centred: bool) -> tuple[Floats, Callable[[Floats], Floats]]:
    """Return the rows in an orthonormal basis of their span, and the way back for coefficients."""
    with np.errstate(over="ignore", invalid="ignore"):
        gram = features @ features.T
    if not np.isfinite(gram).all():
        raise FitError("The features are too large for floating point. Scale them.")
    lower, order, rank, _ = linalg.lapack.dpstrf(gram, lower=True)
    full = len(features) - is_centred
    if rank < full or lower[full - 1, full - 1] < _SAFE_PIVOT * lower[0, 0]:
        return _project_stably(features)
    lower, order = np.tril(lower[:, :full]), order - 1

    def restore(coefs: Floats) -> Floats:
        shares = np.zeros((len(coefs), len(features)))
        shares[:, order[:full]] = linalg.solve_triangular(
            lower[:full], coefs.T, trans="T", lower=True
        ).T
        return shares @ features

    return lower[np.argsort(order)], restore


def _project_stably(features: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
    """Pivoted QR, largest features first, is accurate whatever their units (Cox and Higham)."""
    by_size = np.argsort(-np.abs(features).max(axis=0), kind="stable")
    basis, upper, order = linalg.qr(
        features.take(by_size, axis=1).T, mode="economic", pivoting=True, overwrite_a=True
    )
    return upper.T[np.argsort(order)], lambda coefs: (coefs @ basis.T)[:, np.argsort(by_size)]
