"""How much impurity each feature's splits remove."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldwise_engine.jit import Floats
from foldwise_engine.learners.trees.nodes import Trees


def impurities(tree: Trees, criterion: str) -> Floats:
    """Each node's Gini index, or entropy in bits."""
    if criterion == "gini":
        return 1.0 - (tree.shares**2).sum(axis=1)
    return -(tree.shares * np.log2(np.where(tree.shares > 0, tree.shares, 1.0))).sum(axis=1)


def _as_shares(values: NDArray[Any]) -> Floats:
    return values / (values.sum() or 1.0)


def importances(trees: Iterable[Trees], criterion: str, n_features: int) -> Floats:
    """Each feature's share of a tree's fall in impurity, averaged over the trees that have one."""
    total = np.zeros(n_features)
    for tree in trees:
        costs = tree.nodes["weight"] * impurities(tree, criterion)
        inner = np.flatnonzero(tree.nodes["n_branches"])
        inner = inner[np.argsort(tree.nodes["child"][inner])]
        falls = costs[inner] - np.add.reduceat(costs, tree.nodes["child"][inner])
        total += _as_shares(np.bincount(tree.nodes["feature"][inner], falls.clip(0), n_features))
    return _as_shares(total)
