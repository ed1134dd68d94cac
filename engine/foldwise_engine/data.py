"""The rows to learn from, and how they are split."""

from typing import Any, Literal, NamedTuple

from foldwise_engine.jit import Floats, Ints

ALL = 2**62  # As a number of features.

ClassWeight = Literal["balanced"] | tuple[float, ...] | None


class Dataset(NamedTuple):
    values: Any  # float64 (n_rows, n_features), C-ordered or CSR.
    labels: Ints  # From 0 to n_classes - 1. Of two classes, 1 is the event.
    n_classes: int
    weights: Floats | None = None
    levels: Ints | None = None  # A nominal feature's number of levels, coded from 0; 0 if numeric.


class Split(NamedTuple):
    """Row numbers. A bootstrap repeats some in `train`."""

    train: Ints
    test: Ints
