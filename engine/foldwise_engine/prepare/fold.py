"""One split's view of the features, after some steps."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foldwise_engine.jit import Floats, Ints, kernel, read_only
from foldwise_engine.plan import ALL, Dataset, Split
from foldwise_engine.prepare.moments import Moments, measure
from foldwise_engine.results import FitError


@kernel
def _take(
    values: Floats,
    rows: Ints,
    columns: Ints,
    fill: Floats,
    shift: Floats,
    scale: Floats,
    out: Floats,
) -> bool:
    """Return whether every value is finite."""
    is_finite = True
    for r in range(len(rows)):
        source, target = values[rows[r]], out[r]
        for c in range(len(columns)):
            target[c] = source[columns[c]]
        for c in range(len(columns)):
            target[c] = ((target[c] if target[c] == target[c] else fill[c]) - shift[c]) * scale[c]
            is_finite &= abs(target[c]) < np.inf
    return is_finite


@dataclass(frozen=True, eq=False)
class Fold:
    """Steps only change these few vectors; `take` applies them to the values that are needed.

    A feature's value is (raw - shift) * scale, with `fill` for a missing raw value. Sparse values
    can only have their columns chosen.
    """

    values: Any
    labels: Ints
    n_classes: int
    weights: Floats | None
    train: Ints
    test: Ints
    source_rows: Ints  # The training rows' numbers in the data set.
    columns: Ints  # The features kept, best first if they were ranked.
    fill: Floats  # (n_raw_features,), like the next two.
    shift: Floats
    scale: Floats
    moments: Moments | None = None  # Of the raw training values once filled, if yet measured.

    @staticmethod
    def of(data: Dataset, split: Split) -> "Fold":
        width = data.values.shape[1]
        fill, shift, scale = (np.broadcast_to(value, width) for value in (np.nan, 0.0, 1.0))
        return Fold(*data, *split, split.train, np.arange(width), fill, shift, scale)

    @staticmethod
    def of_parts(data: Dataset, split: Split, training: Any, test: Any) -> "Fold":
        """Start from matrices of the training and test rows that were made elsewhere."""
        if hasattr(training, "tocsr"):
            from scipy import sparse

            values = sparse.csr_array(sparse.vstack([training, test], dtype=np.float64))
        else:
            parts = [np.asarray(part, np.float64) for part in (training, test)]
            values = np.ascontiguousarray(np.concatenate(parts))
        rows = np.concatenate(split)
        weights = None if data.weights is None else data.weights[rows]
        stacked = Dataset(values, data.labels[rows], data.n_classes, weights)
        places = Split(*np.split(np.arange(len(rows)), [len(split.train)]))
        return replace(Fold.of(stacked, places), source_rows=split.train)

    def measured(self) -> Moments:
        return self.moments or measure(self.values, self.train, self.labels, self.n_classes)

    def take(self, rows: Ints, width: int = ALL) -> Any:
        """A new matrix of some rows and the first `width` features."""
        columns = self.columns[:width]
        if len(columns) == 0:
            raise FitError("No feature is left after imputation and selection.")
        if isinstance(self.values, np.ndarray):
            out = np.empty((len(rows), len(columns)))
            maps = self.fill[columns], self.shift[columns], self.scale[columns]
            is_finite = _take(read_only(self.values), rows, columns, *maps, out)
        else:
            out = self.values[rows][:, columns]
            is_finite = np.isfinite(out.data).all()
        if not is_finite:
            raise FitError("The features contain NaN or infinity. Put an imputer in the pipeline.")
        return out

    def prefix_variances(self, width: int) -> Floats:
        """For each k up to `width`, the variance of all training values of the first k features."""
        columns = self.columns[:width]
        if isinstance(self.values, np.ndarray):
            moments, scale = self.measured(), self.scale[columns]
            means = (moments.mean()[columns] - self.shift[columns]) * scale
            variances = moments.variance()[columns] * scale**2
        else:
            training = self.take(self.train, width)
            means = training.mean(axis=0)
            variances = training.multiply(training).mean(axis=0) - means**2
        means, counts = means - means[:1], np.arange(1, len(columns) + 1)
        return np.cumsum(variances + means**2) / counts - (np.cumsum(means) / counts) ** 2
