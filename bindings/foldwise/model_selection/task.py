"""What a search or a cross-validation was given."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_array

from foldwise_engine.jit import Ints
from foldwise_engine.plan import Split


@dataclass
class Task:
    """The caller's objects, as they came, and the engine's view of them."""

    estimator: Any
    X: Any
    y: Any
    folds: list[Any]  # (train, test) as the splitter gave them.
    fit_params: dict[str, Any] = field(default_factory=dict)
    score_params: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def encoded(self) -> tuple[Any, Ints] | None:
        """The classes, and each row's index among them; None unless y is a column of classes."""
        try:
            is_classes = type_of_target(self.y) in ("binary", "multiclass")
        except (TypeError, ValueError):
            return None
        return np.unique(np.ravel(self.y), return_inverse=True) if is_classes else None

    @property
    def classes(self) -> Any:
        assert self.encoded is not None
        return self.encoded[0]

    @property
    def labels(self) -> Ints:
        assert self.encoded is not None
        return self.encoded[1]

    @cached_property
    def splits(self) -> list[Split]:
        rows = np.arange(len(self.labels))  # Indexing checks bounds, and accepts masks.
        return [Split(rows[train], rows[test]) for train, test in self.folds]

    @cached_property
    def values(self) -> Any:
        """X as the engine reads it."""
        X = self.X
        if hasattr(X, "iloc") and X.ndim == 2 and all(_is_number(kind) for kind in set(X.dtypes)):
            X = X.to_numpy()  # check_array would inspect a frame column by column.
        X = check_array(
            X, accept_sparse="csr", dtype=np.float64, order="C", ensure_all_finite="allow-nan"
        )
        return sparse.csr_array(X) if sparse.issparse(X) else X


def _is_number(kind: Any) -> bool:
    return isinstance(kind, np.dtype) and kind.kind in "fiu"
