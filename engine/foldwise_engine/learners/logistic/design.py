"""The training rows, centred and laid out for the solver."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from foldwise_engine.data import ClassWeight
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats, Ints, kernel, read_only
from foldwise_engine.learners.weights import weigh_classes
from foldwise_engine.results import FitError
from foldwise_engine.simd import aligned, whole_vectors
from foldwise_engine.transposing import transpose

_BLOCK = 496  # Rows in a panel. A power of two would make its lines collide in the cache.
_CENTRING_ROWS = _BLOCK  # The centre only conditions the problem, so a sample's mean will do.


class Sample(NamedTuple):
    """The training rows that have weight, and the classes among them."""

    rows: Ints
    labels: Ints  # Places in `classes`.
    weights: Floats
    classes: Ints


class Design(NamedTuple):
    """Rows in blocks that fit the cache, padded with rows of no weight.

    Column 0 is the intercept's: ones, or zeros if there is none. Feature j is column j + 1.
    """

    panels: Floats  # (n_blocks, n_columns, block)
    targets: Floats  # (n_blocks, n_outputs, block) 1 where the row is of the output's class.
    weights: Floats  # (n_blocks, block)
    spreads: Floats  # (n_columns,) Root mean squares.
    null_intercepts: Floats  # (n_outputs,) The best fit that uses no feature.
    null_loss: float
    weight: float  # Of all rows.


def draw_sample(fold: Fold, class_weight: ClassWeight) -> Sample:
    """Unlike the SVM's, "balanced" here counts rows by their weights, as in scikit-learn."""
    fold.require_dense()
    labels = fold.labels[fold.train]
    weights = np.ones(len(labels)) if fold.weights is None else fold.weights[fold.train]
    if class_weight == "balanced":
        sizes = np.bincount(labels, weights)
        by_class = sizes.sum() / (np.count_nonzero(sizes) * np.where(sizes > 0, sizes, 1.0))
    else:
        by_class = weigh_classes(class_weight, labels, fold.n_classes)
    if weights.min(initial=0) < 0 or by_class.min(initial=0) < 0:
        raise FitError("Logistic regression cannot take a negative sample or class weight.")
    weights = weights * by_class[labels]
    kept = weights > 0
    is_present = np.bincount(labels[kept]) > 0
    if is_present.sum() < 2:
        raise FitError("Logistic regression needs two classes, but only one class has any weight.")
    places = np.cumsum(is_present) - 1
    return Sample(fold.train[kept], places[labels[kept]], weights[kept], np.flatnonzero(is_present))


@kernel
def _sum_from_first(features: Floats, sums: Floats) -> None:
    for row in features:
        for f in range(len(sums)):
            sums[f] += row[f] - features[0, f]


def mean_row(features: Floats) -> Floats:
    """Exact for a constant feature, which must centre to zeros."""
    sums = np.zeros(features.shape[1])
    _sum_from_first(features, sums)
    return features[0] + sums / len(features)


@kernel
def _centre(features: Floats, centre: Floats, squares: Floats) -> None:
    for values in features:
        for f in range(len(values)):
            values[f] -= centre[f]
            squares[f] += values[f] * values[f]


def _null_fit(sample: Sample, fit_intercept: bool) -> tuple[Floats, float]:
    sizes = np.bincount(sample.labels, sample.weights)
    logits = np.log(sizes / sizes[0]) * fit_intercept
    logits[np.abs(logits) < 1e-12] = 0.0  # Round-off must not choose between balanced classes.
    loss = sizes @ (np.logaddexp.reduce(logits) - logits)
    return logits[1:] if len(sizes) == 2 else logits, float(loss)


def lay_out(
    sample: Sample, take: Callable[[Ints], Floats], fit_intercept: bool
) -> tuple[Design, Floats]:
    """Return the design, and the centre that was subtracted. `take` copies the features of rows."""
    n_rows, n_classes = len(sample.rows), len(sample.classes)
    n_blocks = -(-n_rows // _BLOCK)
    block = whole_vectors(-(-n_rows // n_blocks))
    few = take(np.ascontiguousarray(sample.rows[:: -(-n_rows // _CENTRING_ROWS)]))
    centre = mean_row(few) * fit_intercept

    def blocked(values: Floats) -> Floats:
        padded = np.zeros(n_blocks * block)
        padded[:n_rows] = values
        return padded.reshape(n_blocks, block)

    panels = aligned(n_blocks, 1 + len(centre), block, zeroed=False)
    panels[:, 0] = blocked(np.full(n_rows, fit_intercept))
    squares = np.zeros(1 + len(centre))
    squares[0] = n_rows * fit_intercept
    for number, panel in enumerate(panels):
        features = few if n_blocks == 1 else take(sample.rows[number * block :][:block])
        _centre(features, centre, squares[1:])
        transpose(read_only(features), panel[1:])
        panel[1:, len(features) :] = 0.0
    if not squares.max() < 1e290:
        raise FitError("The features are too large for floating point. Scale them.")
    outputs = range(n_classes == 2, n_classes)
    design = Design(
        panels,
        np.stack([blocked(sample.labels == label) for label in outputs], axis=1),
        blocked(sample.weights),
        np.sqrt(squares / n_rows),
        *_null_fit(sample, fit_intercept),
        float(sample.weights.sum()),
    )
    return design, centre
