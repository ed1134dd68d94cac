"""What to compute, as plain values. Equal steps are one piece of work."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from foldwise_engine.jit import Floats, Ints

ALL = 2**62  # As a number of features.

ClassWeight = Literal["balanced"] | tuple[float, ...] | None


class Dataset(NamedTuple):
    """The rows to learn from."""

    values: Any  # float64 (n_rows, n_features), C-ordered or CSR; None if only External reads it.
    labels: Ints  # From 0 to n_classes - 1. Of two classes, 1 is the event.
    n_classes: int
    weights: Floats | None = None


class Split(NamedTuple):
    """Row numbers. A bootstrap repeats some in `train`."""

    train: Ints
    test: Ints


@dataclass(frozen=True)
class Impute:
    """Fill gaps from the training rows. A feature that they lack wholly is dropped, unless kept."""

    strategy: Literal["mean", "median", "most_frequent", "constant"] = "mean"
    fill_value: float = 0.0
    keep_empty: bool = False


@dataclass(frozen=True)
class DropConstant:
    """Drop features with one value among the training rows, such as an unseen level's indicator."""


@dataclass(frozen=True)
class Standardise:
    centre: bool = True
    scale: bool = True


@dataclass(frozen=True)
class ScaleRange:
    low: float = 0.0
    high: float = 1.0


@dataclass(frozen=True)
class ScaleMagnitude:
    """Divide by the largest absolute value."""


@dataclass(frozen=True)
class ScaleRobustly:
    """Subtract the median, and divide by the distance between two quantiles."""

    centre: bool = True
    scale: bool = True
    quantiles: tuple[float, float] = (0.25, 0.75)


@dataclass(frozen=True)
class Top:
    """Keep the k features with the highest scores; of equal ones, the later.

    `score` takes the training matrix and its row numbers. The default is the ANOVA F-score.
    """

    k: int
    score: Callable[[Any, Ints], Floats] | None = None


@dataclass(frozen=True)
class External:
    """A step that the caller runs. These come before all others.

    `transform` takes the last one's (training, test) output, or None, and returns its own.
    """

    transform: Callable[[tuple[Any, Any] | None, Split], tuple[Any, Any]]


Scaler = Standardise | ScaleRange | ScaleMagnitude | ScaleRobustly
Step = Impute | DropConstant | Scaler | Top | External


class SVM(NamedTuple):
    """The settings of a C-SVC, with scikit-learn's names and meanings."""

    kernel: Literal["linear", "poly", "rbf", "sigmoid", "precomputed"] = "rbf"
    C: float = 1.0
    gamma: float | Literal["scale", "auto"] = "scale"
    degree: int = 3
    coef0: float = 0.0
    tol: float = 1e-3
    max_iter: int = -1
    class_weight: ClassWeight = None
    cache_size: float = 200.0
    break_ties: bool = False


class Candidate(NamedTuple):
    steps: tuple[Step, ...]
    learner: SVM


class Plan(NamedTuple):
    """Fit every candidate on every split."""

    candidates: Sequence[Candidate]
    splits: Sequence[Split]
