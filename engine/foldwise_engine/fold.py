"""One split's view of the features, after some steps."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from foldwise_engine.data import ALL, Dataset, Split
from foldwise_engine.jit import Floats, Ints, kernel, read_only
from foldwise_engine.memo import Memo
from foldwise_engine.moments import Moments, measure
from foldwise_engine.results import FitError, Unsupported
from foldwise_engine.simd import (
    LANES,
    fma,
    gather,
    load_some,
    splat,
    store,
    store_some,
    total,
    where,
)


@kernel
def _take(
    values: Floats,
    rows: Ints,
    places: Ints,
    fill: Floats,
    shift: Floats,
    scale: Floats,
    out: Floats,
) -> bool:
    """Return whether every value is finite. `places` lists the columns, padded to whole vectors."""
    columns, is_run, zeros = places[: len(fill)], True, splat(0.0)
    for c in range(len(columns)):
        is_run &= columns[c] == columns[0] + c
    for r in range(len(rows)):
        source, target = values[rows[r]], out[r]
        for c in range(0, len(columns), LANES):
            left = len(columns) - c
            raw = load_some(source, columns[0] + c, left) if is_run else gather(source, places, c)
            known = where(raw >= raw, raw, load_some(fill, c, left))
            taken = (known - load_some(shift, c, left)) * load_some(scale, c, left)
            if left >= LANES:  # Some processors are slow to store under a mask.
                store(target, c, taken)
            else:
                store_some(target, c, left, taken)
            zeros = fma(taken, 0.0, zeros)  # NaN, unless it is finite.
    return total(zeros) == 0.0


@kernel
def _pool_prefixes(means: Floats, variances: Floats) -> None:
    """Replace each feature's variance by that of its values and all earlier features' together."""
    sums = squares = 0.0
    for f in range(len(means)):
        mean = means[f] - means[0]
        sums, squares = sums + mean, squares + (variances[f] + mean * mean)
        variances[f] = squares / (f + 1) - (sums / (f + 1)) ** 2


def refuse_infinity(values: Floats) -> Floats:
    if np.isinf(values).any():
        raise FitError("The features contain infinity. Use NaN for a value that is missing.")
    return values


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
    levels: Ints | None
    train: Ints
    test: Ints
    source_rows: Ints  # The training rows' numbers in the data set.
    columns: Ints  # The features kept, best first if they were ranked.
    fill: Floats  # (n_raw_features,), like the next two.
    shift: Floats
    scale: Floats
    table_memo: Memo  # For work on the raw values that every split can use, such as sorting.
    moments: Moments | None = None  # Of the raw training values once filled, if yet measured.
    memo: Memo = field(default_factory=Memo, init=False)  # For work on this very fold.

    @staticmethod
    def of(data: Dataset, split: Split | None = None, table_memo: Memo | None = None) -> "Fold":
        """The raw features. With no split, every row trains and none tests."""
        split = split or Split(np.arange(len(data.labels)), np.empty(0, np.int64))
        width = data.values.shape[1]
        fill, shift, scale = (np.broadcast_to(value, width) for value in (np.nan, 0.0, 1.0))
        columns = np.arange(width)
        return Fold(*data, *split, split.train, columns, fill, shift, scale, table_memo or Memo())

    @staticmethod
    def of_parts(data: Dataset, split: Split, training: Any, test: Any) -> "Fold":
        """Start from matrices of the training and test rows that were made elsewhere."""
        if "category" in map(str, set(getattr(training, "dtypes", ()))):
            raise Unsupported("a step that the engine does not know passes on categorical columns")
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

    @property
    def is_dense(self) -> bool:
        return isinstance(self.values, np.ndarray)

    def require_dense(self) -> None:
        if not self.is_dense:
            raise Unsupported("the engine runs only the SVM on sparse features")

    def in_table_order(self) -> "Fold":
        """With any earlier ranking undone, for steps whose ties go by a feature's place."""
        is_sorted = (self.columns[1:] > self.columns[:-1]).all()
        return self if is_sorted else replace(self, columns=np.sort(self.columns))

    def measured(self) -> Moments:
        self.require_dense()
        compute = partial(measure, self.values, self.train, self.labels, self.n_classes)
        return self.moments or self.memo.get("moments", compute)

    def first_columns(self, width: int) -> Ints:
        if len(self.columns[:width]) == 0:
            raise FitError("No feature is left after imputation and selection.")
        return self.columns[:width]

    def take(
        self,
        rows: Ints,
        width: int = ALL,
        allow_missing: bool = False,
        out: Floats | None = None,
        centre: Floats | None = None,
    ) -> Any:
        """A matrix of some rows and the first `width` features.

        Dense values go to `out`, and have `centre` subtracted, where those are given.
        """
        columns = self.first_columns(width)
        if self.is_dense:
            taken = np.empty((len(rows), len(columns))) if out is None else out
            fill, shift, scale = self.fill[columns], self.shift[columns], self.scale[columns]
            if centre is not None:
                shift += centre / scale
            places = np.concatenate([columns, columns[:1].repeat(LANES)])
            is_finite = _take(read_only(self.values), rows, places, fill, shift, scale, taken)
        else:
            taken = self.values[rows][:, columns]
            is_finite = np.isfinite(taken.data).all()
        if not (is_finite or allow_missing):
            raise FitError("The features contain NaN or infinity. Put an imputer in the pipeline.")
        return taken if is_finite or not self.is_dense else refuse_infinity(taken)

    def prefix_variances(self, width: int) -> Floats:
        """For each k up to `width`, the variance of all training values of the first k features."""
        columns = self.columns[:width]
        if self.is_dense:
            pooled, scale = self.measured().pooled(), self.scale[columns]
            means = (pooled.mean[columns] - self.shift[columns]) * scale
            variances = pooled.variance[columns] * scale**2
        else:
            training = self.take(self.train, width)
            means = training.mean(axis=0)
            variances = training.multiply(training).mean(axis=0) - means**2
        _pool_prefixes(means, variances)
        return variances
