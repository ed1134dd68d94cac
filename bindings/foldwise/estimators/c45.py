"""The C4.5 decision tree."""

from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import Any, ClassVar, Self

from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import _check_feature_names_in, check_is_fitted

from foldwise.cores import count_jobs
from foldwise.estimators.mixed import MixedClassifier
from foldwise.parameters import check_params
from foldwise_engine.jit import Floats
from foldwise_engine.learners.trees.c45 import C45, fit_c45
from foldwise_engine.learners.trees.growth import SLACK
from foldwise_engine.learners.trees.importance import importances
from foldwise_engine.learners.trees.nodes import predict
from foldwise_engine.workers import Threads


def describe_c45(settings: Mapping[str, Any]) -> C45:
    """The engine's record of a C45Classifier's parameters."""
    return C45(*(settings[name] for name in C45._fields))


class C45Classifier(MixedClassifier):
    """Quinlan's C4.5 decision tree, as WEKA's `J48` grows and prunes it. `print` shows the tree.

    Parameters
    ----------
    confidence : float in (0, 0.5], default=0.25
        J48's `-C`. A smaller value prunes more.
    min_samples_leaf : float, default=2
        J48's `-M`: the weight that at least two branches of a split must have.
    prune : bool, default=True
        False is J48's `-U`.
    subtree_raising : bool, default=True
        Whether pruning may put a node's heaviest subtree in its place. False is J48's `-S`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    n_nodes_, n_leaves_ : int
        Leaves that no training row reached are counted.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the tree's information gain.

    Notes
    -----
    As in WEKA, no cut falls between values within 1e-5 of each other: rescale tiny features.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "confidence": [Interval(Real, 0, 0.5, closed="right")],
        "min_samples_leaf": [Interval(Real, 0, None, closed="neither")],
        "prune": ["boolean"],
        "subtree_raising": ["boolean"],
    }

    def __init__(
        self,
        *,
        confidence: float = 0.25,
        min_samples_leaf: float = 2,
        prune: bool = True,
        subtree_raising: bool = True,
    ) -> None:
        self.confidence = confidence
        self.min_samples_leaf = min_samples_leaf
        self.prune = prune
        self.subtree_raising = subtree_raising

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow and prune the tree.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            A data frame's categorical columns are nominal. NaN is missing.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            How many times each row counts, so their scale matters.
        """
        check_params(self)
        data, self._settings = self._read_training(X, y, sample_weight), describe_c45(vars(self))
        self._tree = fit_c45(data, self._settings, Threads(count_jobs(None)))
        self.n_nodes_ = len(self._tree.nodes)
        self.n_leaves_ = int((self._tree.nodes["n_branches"] == 0).sum())
        return self

    def predict_proba(self, X: Any) -> Floats:
        """The class frequencies of each row's leaf: (n_samples, n_classes)."""
        values = self._read_rows(X)
        return predict([self._tree], values, Threads(count_jobs(None)))

    @property
    def feature_importances_(self) -> Floats:
        check_is_fitted(self)
        return importances([self._tree], "entropy", self.n_features_in_)

    def export_text(self, feature_names: Sequence[str] | None = None) -> str:
        """The tree as WEKA prints it. A leaf shows its class, its weight and any errors.

        Parameters
        ----------
        feature_names : sequence of str, optional
            For a tree that was fitted on an array. The default is x0, x1 and so on.
        """
        check_is_fitted(self)
        body = "".join(self._pieces(_check_feature_names_in(self, feature_names)))
        return (
            f"J48 {'pruned' if self._settings.prune else 'unpruned'} tree\n{'-' * 18}\n{body}\n\n"
            f"Number of Leaves  : \t{self.n_leaves_}\n\nSize of the tree : \t{self.n_nodes_}\n"
        )

    def __str__(self) -> str:
        return self.export_text() if hasattr(self, "n_nodes_") else repr(self)

    def _pieces(self, names: Sequence[str]) -> Iterator[str]:
        pending = [(0, 0, "")]
        while pending:
            at, depth, heading = pending.pop()
            node = self._tree.nodes[at]
            yield heading if node["n_branches"] else f"{heading}: {self._describe_leaf(at)}"
            start = f"\n{'|   ' * depth}{names[node['feature']]} "
            for branch, test in reversed(list(enumerate(self._describe_branches(node)))):
                pending.append((int(node["child"]) + branch, depth + 1, start + test))

    def _describe_branches(self, node: Any) -> list[str]:
        if not node["n_branches"]:
            return []
        levels = self._levels.by_column[node["feature"]] if self._levels else None
        if levels is not None:
            return [f"= {level}" for level in levels]
        threshold = f"{round(node['threshold'] - SLACK, 6) + 0.0:f}".rstrip("0").rstrip(".")
        return [f"<= {threshold}", f"> {threshold}"]

    def _describe_leaf(self, at: int) -> str:
        weight, shares = self._tree.nodes[at]["weight"], self._tree.shares[at]
        errors = weight * (1.0 - shares.max())
        counts = (weight, errors) if errors > SLACK else (weight,)
        shown = "/".join(str(int(100 * count + 0.5) / 100) for count in counts)
        return f"{self.classes_[shares.argmax()]} ({shown})"
