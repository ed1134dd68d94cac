"""The k-nearest-neighbours classifier."""

from collections.abc import Callable, Mapping
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import neighbors

from foldwise.cores import count_jobs
from foldwise.inputs import read_rows, read_training
from foldwise.parameters import check_params
from foldwise_engine.jit import Floats, Ints
from foldwise_engine.learners.neighbours.distances import to_distances
from foldwise_engine.learners.neighbours.scan import Scan
from foldwise_engine.learners.neighbours.search import (
    choose_search,
    cut_queries,
    find_nearest,
    suits_tree,
)
from foldwise_engine.learners.neighbours.shortlist import Shortlists
from foldwise_engine.learners.neighbours.tree import Tree, grow_tree
from foldwise_engine.learners.neighbours.voting import vote
from foldwise_engine.workers import Threads, Worker

_NAMES = {1.0: "manhattan", 2.0: "euclidean", np.inf: "chebyshev"}
_POWERS = {name: power for power, name in _NAMES.items()} | {"cityblock": 1.0, "l1": 1.0, "l2": 2.0}
_STORED = [np.float64, np.float32]
_QUICK_STEPS = 8e6  # Work that threads would not speed up, in differences of one feature.


def read_power(settings: Mapping[str, Any]) -> float | None:
    """The Minkowski power that a classifier's parameters ask for; None for any other metric."""
    metric, p = settings["metric"], settings["p"]
    if settings["metric_params"] or not isinstance(metric, str):
        return None
    if metric == "minkowski":
        return float(p) if p is not None and p >= 1 else None
    return _POWERS.get(metric)


class KNeighborsClassifier(neighbors.KNeighborsClassifier):
    """Classification by the vote of the k nearest training rows.

    It has the parameters and attributes of `sklearn.neighbors.KNeighborsClassifier`, of which it
    is a subclass.

    Notes
    -----
    - Of rows at the same distance, the earlier is nearer. A level vote goes to the lower class.
    - Distances are taken from differences in double precision, so an offset costs no digits.
    - `algorithm` and `leaf_size` never change a result, and `n_jobs=None` uses all cores.
    - Sparse training rows, several outputs, `metric_params` and metrics other than Minkowski's
      with p >= 1 are handled by scikit-learn.
    """

    _scan: Scan | None = None  # Unless scikit-learn fitted it.
    _boxes: Tree | None = None

    def fit(self, X: Any, y: Any) -> Self:
        """Store the training rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        """
        self._scan = self._boxes = None
        check_params(self)
        power = read_power(vars(self))
        is_index = isinstance(X, neighbors.KDTree | neighbors.BallTree) or hasattr(X, "_fit_X")
        targets = np.asarray(y)
        if power is None or is_index or sparse.issparse(X) or targets.ndim != 1:
            return super().fit(X, y)
        X, self.classes_, labels = read_training(self, X, targets, kinds=_STORED)

        self.n_samples_fit_, self.outputs_2d_ = len(X), False
        is_minkowski = self.metric == "minkowski"
        self.effective_metric_ = _NAMES.get(power, "minkowski") if is_minkowski else self.metric
        self.effective_metric_params_ = {} if power in _NAMES else {"p": self.p, "w": None}
        self._fit_X, self._y, self._fit_method, self._tree = X, labels, "brute", None
        self._scan = Scan(X, labels, np.array(X.shape[1:]), power)
        if self.algorithm != "brute" and suits_tree(*X.shape):
            self._boxes = Threads(1).call(partial(grow_tree, X, labels, power), is_quick=True)
        return self

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Find each row's nearest training rows, nearest first.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), optional
            By default the training rows, none of which is then its own neighbour.
        n_neighbors : int, optional
            By default the classifier's.
        return_distance : bool, default=True

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors)
            Only if `return_distance`.
        indices : ndarray of shape (n_queries, n_neighbors)
        """
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        if self._scan is None or not self._has_rows_for(k, spare=X is None):
            return super().kneighbors(X, n_neighbors, return_distance)  # It words the errors.
        queries = np.asarray(self._fit_X, np.float64) if X is None else self._read(X)
        keys, rows = self._find(queries, k + (X is None), lambda lists: lists[:2])
        if X is None:
            is_other = rows != np.arange(len(rows))[:, None]
            is_other[is_other.all(axis=1), -1] = False  # Earlier copies of a row crowded it out.
            keys, rows = keys[is_other].reshape(-1, k), rows[is_other].reshape(-1, k)
        indices = rows.astype(np.intp)
        return (to_distances(keys, self._scan.power), indices) if return_distance else indices

    def predict(self, X: Any) -> Any:
        """The class of each row."""
        outcome = self._vote(X)
        return super().predict(X) if outcome is None else self.classes_[outcome[1]]

    def predict_proba(self, X: Any) -> Any:
        """Each class's share of each row's vote: (n_queries, n_classes)."""
        outcome = self._vote(X)
        if outcome is None:
            return super().predict_proba(X)
        return outcome[0]

    def _has_rows_for(self, k: Any, spare: bool = False) -> bool:
        return isinstance(k, Integral) and 0 < int(k) <= self.n_samples_fit_ - spare

    def _read(self, X: Any) -> Floats:
        return read_rows(self, X.toarray() if sparse.issparse(X) else X)

    def _vote(self, X: Any) -> list[Any] | None:
        """Shares and winners; None if scikit-learn is to count the votes of `kneighbors`."""
        k = self.n_neighbors
        if self._scan is None or not self._has_rows_for(k):
            return None
        if X is None or callable(self.weights):
            return None
        power = self._scan.power if self.weights == "distance" else None
        precedence = np.arange(len(self.classes_))

        def count(lists: Shortlists) -> tuple[Floats, Ints]:
            ks = np.array([k], np.int64)
            (shares,), (winners,) = vote(lists, self._y, ks, power, precedence, len(precedence))
            return shares, winners

        return self._find(self._read(X), k, count)

    def _find(self, queries: Floats, k: int, reduce: Callable[[Shortlists], Any]) -> list[Any]:
        """Search chunks of queries on all threads, and join the arrays that `reduce` gives."""
        n_rows, width = self._fit_X.shape
        n_visited = min(n_rows, 2 ** (width + 6)) if self._boxes else n_rows
        is_quick = (len(queries) + 8) * (n_visited * width + 1000 * k) < _QUICK_STEPS
        threads = Threads(1 if is_quick else count_jobs(self.n_jobs))
        assert self._scan is not None
        choose = partial(choose_search, self._scan, len(queries), k, tree=self._boxes)
        search = threads.call(choose, is_quick=True)
        chunks = list(cut_queries(search, len(queries), k, threads.n_threads))
        parts: list[Any] = [None] * len(chunks)

        def search_chunk(at: int, worker: Worker) -> None:
            parts[at] = reduce(find_nearest(search, queries[chunks[at]], k, 0, worker))

        threads.run([[partial(search_chunk, at) for at in range(len(chunks))]], is_quick)
        return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]
