"""The random forest."""

import warnings
from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn import ensemble
from sklearn.metrics import accuracy_score
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.class_weight import compute_class_weight

from foldwise.cores import count_jobs
from foldwise.errors import InputError
from foldwise.estimators.forest_export import export_tree
from foldwise.estimators.mixed import MixedClassifier
from foldwise.features import Levels, check_features
from foldwise.parameters import check_params
from foldwise_engine.data import Dataset
from foldwise_engine.jit import Floats, Ints
from foldwise_engine.learners.trees.forest import FittedForest, Forest, count_features, fit_forest
from foldwise_engine.learners.trees.importance import importances
from foldwise_engine.learners.trees.nodes import predict
from foldwise_engine.workers import Threads

_PEER_CONSTRAINTS = ensemble.RandomForestClassifier._parameter_constraints


def find_lacking(settings: Mapping[str, Any]) -> str | None:
    """The name of a parameter whose value only scikit-learn can honour, if there is one."""
    is_used = {
        "ccp_alpha": settings["ccp_alpha"] > 0,
        "class_weight": isinstance(settings["class_weight"], list),
        "max_leaf_nodes": settings["max_leaf_nodes"] is not None,
        "monotonic_cst": settings["monotonic_cst"] is not None,
        "warm_start": settings["warm_start"],
    }
    return next(filter(is_used.get, is_used), None)


def draw_seed(random_state: Any) -> int:
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))


def describe_forest(
    settings: Mapping[str, Any], classes: Any, seed: int, follows_weka: bool
) -> Forest:
    """The engine's record of a RandomForestClassifier's parameters."""
    if not settings["bootstrap"] and settings["max_samples"] is not None:
        raise InputError("max_samples cannot be set if bootstrap=False.")
    if not settings["bootstrap"] and settings["oob_score"]:
        raise InputError("Out of bag estimation only available if bootstrap=True.")
    fields = {name: settings[name] for name in Forest._fields if name in settings}
    if isinstance(weights := settings["class_weight"], dict):
        fields["class_weight"] = tuple(compute_class_weight(weights, classes=classes, y=classes))
    return Forest(**fields, seed=seed, follows_weka=follows_weka)


class RandomForestClassifier(ensemble.RandomForestClassifier, MixedClassifier):
    """A random forest for numeric and nominal features, with or without missing values.

    It has the parameters, defaults and attributes of `sklearn.ensemble.RandomForestClassifier`,
    of which it is a subclass. With `criterion="entropy"` and `max_features="log2+1"`, which is
    floor(log2(n_features)) + 1, it is WEKA's forest.

    Notes
    -----
    - A data frame's categorical column gets a branch for each level. A row with a missing value
      goes down every branch, in proportion to the branches' weights.
    - A split must gain something, tied features go to the first column, and a value equal to a
      cut goes right.
    - A tree depends only on `random_state` and its number, so a smaller forest is the start of a
      larger one, whatever `n_jobs`. The trees are not those of scikit-learn for the same seed.
    - `n_jobs=None` uses all cores, and `verbose` has no effect.
    - `ccp_alpha`, `max_leaf_nodes`, `monotonic_cst`, `warm_start`, sparse training rows and
      several outputs are handled by scikit-learn.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = _PEER_CONSTRAINTS | {
        "max_features": [*_PEER_CONSTRAINTS["max_features"], StrOptions({"log2+1"})]
    }
    _follows_weka: ClassVar[bool] = True
    _model: FittedForest | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the forest.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            A data frame's categorical columns are nominal. NaN is missing.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        sample_weight : array-like of shape (n_samples,), optional
            Times its class's weight, a row's relative chance of being drawn. With
            `bootstrap=False`, its weight in every tree.
        """
        check_params(self)
        if reason := self._reason_to_defer(X, y):
            return self._defer(X, y, sample_weight, reason)
        data = self._read_training(X, y, sample_weight)
        seed, threads = draw_seed(self.random_state), Threads(count_jobs(self.n_jobs))
        forest = describe_forest(vars(self), self.classes_, seed, self._follows_weka)
        self._model, self._criterion = fit_forest(data, forest, threads), forest.criterion
        self.n_outputs_, self.n_classes_, self.estimator_ = 1, data.n_classes, self.estimator
        for stale in "estimators_", "oob_score_", "oob_decision_function_":
            self.__dict__.pop(stale, None)
        if self.oob_score:
            self._score_out_of_bag(self._model, data, threads)
        return self

    def _reason_to_defer(self, X: Any, y: Any) -> str | None:
        if sparse.issparse(X) or sparse.issparse(y):
            return "sparse input"
        shape = np.asarray(y).shape
        return "several outputs" if len(shape) > 1 and shape[1] > 1 else find_lacking(vars(self))

    def _defer(self, X: Any, y: Any, sample_weight: Any, reason: str) -> Self:
        if self._follows_weka and Levels.of(X):
            raise InputError(f"With {reason}, categorical columns must be encoded as numbers.")
        if self._model is not None and self.warm_start:
            self.estimators_ = list(self.estimators_)
        self._model = None
        return super().fit(X, y, sample_weight)

    def _make_estimator(self, append: bool = True, random_state: Any = None) -> Any:
        tree = super()._make_estimator(append, random_state)
        return tree.set_params(max_features=self._tree_settings()["max_features"])

    def _tree_settings(self) -> dict[str, Any]:
        settings = {name: getattr(self, name) for name in self.estimator_params}
        return settings | {"max_features": count_features(self.max_features, self.n_features_in_)}

    def _score_out_of_bag(self, model: FittedForest, data: Dataset, threads: Threads) -> None:
        votes, counts = threads.call(partial(model.out_of_bag, data.values))
        if not counts.all():
            warnings.warn(
                "Some inputs do not have OOB scores, because every tree drew them. Use more trees.",
                stacklevel=3,
            )
        self.oob_decision_function_ = votes / np.maximum(counts, 1)[:, None]
        metric = self.oob_score if callable(self.oob_score) else accuracy_score
        self.oob_score_ = metric(data.labels, votes.argmax(axis=1))

    def predict_proba(self, X: Any) -> Any:
        """The mean of the trees' class frequencies: (n_samples, n_classes)."""
        if self._model is None:
            return super().predict_proba(X)
        values = self._read_rows(X.toarray() if sparse.issparse(X) else X)
        return predict(self._model.lots, values, Threads(count_jobs(self.n_jobs)))

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's mean share of a tree's fall in impurity."""
        if self._model is None:
            return super().feature_importances_
        return importances(self._model.trees(), self._criterion, self.n_features_in_)

    @cached_property
    def estimators_(self) -> list[Any]:
        """The trees as scikit-learn's objects, which are made when first asked for."""
        if self._model is None:
            raise AttributeError("The forest has no estimators_ until it is fitted.")
        if self._levels:
            raise AttributeError("scikit-learn's trees cannot hold splits on categorical columns.")
        settings = self._tree_settings() | {"criterion": self._criterion}
        return [export_tree(tree, settings, self.n_features_in_) for tree in self._model.trees()]

    @property
    def estimators_samples_(self) -> list[Ints]:
        """The rows drawn for each tree."""
        if self._model is None:
            return super().estimators_samples_
        return [self._model.sample(number) for number in range(len(self))]

    def __len__(self) -> int:
        if self._model is None:
            return super().__len__()
        return sum(len(lot.roots) for lot in self._model.lots)


class NumericForestClassifier(RandomForestClassifier):
    """What a search refits for scikit-learn's own forest: the engine, with scikit-learn's rules.

    A split needs no gain, tied features go by the order drawn, and a value equal to a cut goes
    left. Training rows with missing values or categorical columns are handled by scikit-learn.
    """

    _follows_weka = False

    def _reason_to_defer(self, X: Any, y: Any) -> str | None:
        if reason := super()._reason_to_defer(X, y):
            return reason
        is_plain = not Levels.of(X) and not np.isnan(check_features(X)).any()
        return None if is_plain else "missing values or categorical columns"
