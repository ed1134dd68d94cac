"""Slow, obvious versions of what the engine computes."""

import numpy as np
from scipy.spatial.distance import cdist


def kernel_matrix(A, B, kernel, gamma=1.0, coef0=0.0, degree=3, **_):
    if kernel == "rbf":
        return np.exp(-gamma * cdist(A, B, "sqeuclidean"))
    if kernel == "linear":
        return A @ B.T
    inner = gamma * A @ B.T + coef0
    return inner**degree if kernel == "poly" else np.tanh(inner)


def multipliers(model, n_rows):
    """A fitted two-class SVC's signed multipliers, for every row."""
    beta = np.zeros(n_rows)
    beta[model.support_] = model.dual_coef_[0]
    return beta


def violation(K, y, beta, bounds):
    """The KKT violation of signed multipliers, which must be feasible."""
    signs = 2.0 * y - 1
    lower, upper = np.minimum(signs * bounds, 0), np.maximum(signs * bounds, 0)
    assert ((lower <= beta) & (beta <= upper)).all()
    assert abs(beta.sum()) <= 1e-9 * np.abs(beta).max()
    residual = signs - K @ beta
    return residual[beta < upper].max() - residual[beta > lower].min()


def dual_objective(K, beta):
    """Lower is better."""
    return 0.5 * beta @ K @ beta - np.abs(beta).sum()


def make_rows(seed, n_rows=80, n_features=4, n_classes=2, signal=1.0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n_rows) % n_classes)
    centres = signal * rng.normal(size=(n_classes, n_features))
    return rng.normal(size=(n_rows, n_features)) + centres[y], y
