"""What each kind of saved classifier provides."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from foldwise.models.layout import Arrays, Layout
from foldwise_engine.data import Dataset
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats, Ints
from foldwise_engine.workers import Threads


class Fitted(NamedTuple):
    columns: Ints  # The table's columns that it reads, in the order of its parameters.
    parameters: Mapping[str, Any]
    converged: bool = True


class Kind(NamedTuple):
    title: str
    is_probability: bool  # Whether its scores are shares, and not margins or logits.
    layout: Layout
    fit: Callable[[Any, Fold, Threads], Fitted]  # From a learner and its prepared training rows.
    score: Callable[[Arrays, Floats, int, Threads], Floats]  # Also given the number of classes.
    check: Callable[[Arrays, int], None] = lambda arrays, n_classes: None  # Beyond the layout.


def training_rows(fold: Fold) -> Dataset:
    return Dataset(fold.take(fold.train), fold.labels[fold.train], fold.n_classes)


def as_scores(chances: Floats) -> Floats:
    """Of two classes, the event's column alone."""
    return chances if chances.shape[1] > 2 else np.ascontiguousarray(chances[:, 1])
