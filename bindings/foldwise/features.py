"""Reading a caller's X as the engine's matrix."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_array

from foldwise.errors import InputError
from foldwise_engine.jit import Ints
from foldwise_engine.transposing import in_row_order


class Levels:
    """The declared levels of a data frame's categorical columns, which are nominal features."""

    def __init__(self, by_column: list[Any]) -> None:
        self.by_column = by_column  # None for a numeric column.

    @staticmethod
    def of(X: Any) -> "Levels | None":
        """None unless X is a data frame with a categorical column."""
        kinds = list(X.dtypes) if isinstance(X, pd.DataFrame) else []
        if not any(isinstance(kind, pd.CategoricalDtype) for kind in set(kinds)):
            return None
        return Levels([getattr(kind, "categories", None) for kind in kinds])

    def counts(self) -> Ints:
        return np.array([0 if each is None else max(len(each), 1) for each in self.by_column])

    def encode(self, X: Any) -> Any:
        """Replace each level by its number. One that was never declared is missing."""
        frame = pd.DataFrame(X).copy()
        if frame.shape[1] != len(self.by_column):
            raise InputError(f"X has {frame.shape[1]} features, not {len(self.by_column)}.")
        for place, levels in enumerate(self.by_column):
            if levels is not None:
                codes = levels.get_indexer(frame.iloc[:, place].astype(object))
                frame.isetitem(place, np.where(codes < 0, np.nan, codes))
        return frame


def is_plain(X: Any, kinds: Sequence[type] = (np.float64,)) -> bool:
    """Whether X is a finite matrix that can skip scikit-learn's checks, which outlast a fit."""
    is_matrix = type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype in kinds
    return is_matrix and math.isfinite(np.einsum("ij->", X))


def unframe(X: Any) -> Any:
    """A frame of numbers as one array, since scikit-learn would inspect it column by column."""
    is_numeric = isinstance(X, pd.DataFrame) and all(_is_number(kind) for kind in set(X.dtypes))
    return X.to_numpy() if is_numeric else X


def check_features(X: Any, levels: Levels | None = None, allow_sparse: bool = False) -> Any:
    """A float64 matrix, C-ordered or CSR, with NaN for gaps. It may share memory with X."""
    X = unframe(X if levels is None else levels.encode(X))
    if is_plain(X):
        return in_row_order(X)
    X = check_array(
        X,
        accept_sparse="csr" if allow_sparse else False,
        dtype=np.float64,
        order="C",
        ensure_all_finite="allow-nan",
    )
    return sparse.csr_array(X) if sparse.issparse(X) else X


def _is_number(kind: Any) -> bool:
    return isinstance(kind, np.dtype) and kind.kind in "fiu"
