"""The engine's F-score as a score function."""

from typing import Any

import numpy as np
from scipy import special

from foldwise.features import check_features
from foldwise_engine.data import Dataset
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats
from foldwise_engine.selection.filters import f_scores


def anova_f(X: Any, y: Any) -> tuple[Floats, Floats]:
    """`sklearn.feature_selection.f_classif`, without its loss of digits on offset features."""
    classes, labels = np.unique(np.ravel(y), return_inverse=True)
    scores = f_scores(Fold.of(Dataset(check_features(X, allow_sparse=True), labels, len(classes))))
    return scores, special.fdtrc(len(classes) - 1, len(labels) - len(classes), scores)
