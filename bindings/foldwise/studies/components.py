"""Principal components, for a first look at whether the classes lie apart."""

import numpy as np

from foldwise_engine.jit import Floats


def principal_components(values: Floats, n: int) -> tuple[Floats, Floats]:
    """The first n components of the z-scored features, with gaps at their feature's mean.

    Returns the rows' scores, (n_rows, n), and each component's share of the variance, (n,).
    Components beyond the table's rank are zero. Each one's largest score is positive.
    """
    varies = np.fmin.reduce(values, axis=0) < np.fmax.reduce(values, axis=0)
    scores, explained = np.zeros((len(values), n)), np.zeros(n)
    if not varies.any():
        return scores, explained
    kept = values[:, varies]
    kept /= np.nanmax(np.abs(kept), axis=0)  # Squares of extreme values could overflow.
    centred = np.nan_to_num(kept - np.nanmean(kept, axis=0))
    left, singular, _ = np.linalg.svd(centred / centred.std(axis=0), full_matrices=False)
    count = min(n, np.count_nonzero(singular > 1e-12 * singular[0]))
    scores[:, :count] = left[:, :count] * singular[:count]
    explained[:count] = singular[:count] ** 2 / (singular**2).sum()
    return scores * np.sign(scores[np.abs(scores).argmax(axis=0), np.arange(n)]), explained
