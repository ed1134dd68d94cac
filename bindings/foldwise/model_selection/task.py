"""What a search or a cross-validation was given."""

from dataclasses import dataclass, field
from functools import cached_property
from pickle import PicklingError
from typing import Any

import joblib
import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import type_of_target

from foldwise.errors import InputError
from foldwise.features import Levels, check_features
from foldwise_engine.data import Split
from foldwise_engine.jit import Ints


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
    def random_seed(self) -> int:
        """One draw for all unseeded candidates, so that they can share their work."""
        return int(check_random_state(None).randint(2**31 - 1))

    def digest(self, *plan: Any) -> str:
        """Identifies the task and a plan on it, for a checkpoint."""
        inputs = clone(self.estimator), self.X, self.y, self.folds, self.fit_params
        plan += (vars(self).get("random_seed"),)  # Drawn only if some candidate is unseeded.
        try:
            return joblib.hash((inputs, plan))
        except PicklingError as error:
            raise InputError(
                "A checkpoint needs an estimator and parameters that can be pickled, to tell one "
                "search from another. Replace lambdas and local classes with named ones."
            ) from error

    def cheapest_form(self) -> Any:
        """X, or the engine's matrix if that has been made and differs only in its memory order."""
        is_same = type(self.X) is np.ndarray and self.X.dtype == np.float64
        return vars(self).get("values", self.X) if is_same else self.X

    @cached_property
    def levels(self) -> Levels | None:
        return Levels.of(self.X)

    @cached_property
    def values(self) -> Any:
        """X as the engine reads it."""
        return check_features(self.X, self.levels, allow_sparse=True)
