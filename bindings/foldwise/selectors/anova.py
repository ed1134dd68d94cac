"""The engine's F-score as a score function."""

from typing import Any

import numpy as np
from scipy import sparse, special

from foldwise_engine.jit import Floats
from foldwise_engine.prepare.moments import measure
from foldwise_engine.selection.filters import f_scores

_BLOCK_CELLS = 1 << 22  # How much of a sparse matrix is made dense at a time.


def anova_f(X: Any, y: Any) -> tuple[Floats, Floats]:
    """`sklearn.feature_selection.f_classif`, without its loss of digits on offset features."""
    classes, labels = np.unique(y, return_inverse=True)
    blocks: Any = [X]
    if sparse.issparse(X):
        by_column, step = X.tocsc(), max(1, _BLOCK_CELLS // len(labels))
        blocks = (by_column[:, at : at + step].toarray() for at in range(0, X.shape[1], step))
    rows, parts = np.arange(len(labels)), []
    for block in blocks:
        values = np.ascontiguousarray(block, np.float64)
        parts.append(f_scores(measure(values, rows, labels.ravel(), len(classes))))
    scores = np.concatenate(parts)
    return scores, special.fdtrc(len(classes) - 1, len(labels) - len(classes), scores)
