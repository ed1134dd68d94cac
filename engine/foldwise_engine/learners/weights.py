"""Class weights."""

import numpy as np

from foldwise_engine.data import ClassWeight
from foldwise_engine.jit import Floats, Ints


def weigh_classes(class_weight: ClassWeight, labels: Ints, n_classes: int) -> Floats:
    """Each class's weight. "balanced" counts training rows, whatever their own weights."""
    if class_weight is None:
        return np.ones(n_classes)
    if class_weight == "balanced":
        counts = np.bincount(labels, minlength=n_classes)
        return len(labels) / (np.count_nonzero(counts) * np.maximum(counts, 1))
    return np.array(class_weight, np.float64)
