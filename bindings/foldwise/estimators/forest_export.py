"""The engine's trees as scikit-learn's objects, for the tools that read those."""

from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier
from sklearn.tree._tree import NODE_DTYPE, TREE_LEAF, TREE_UNDEFINED, Tree

from foldwise_engine.learners.trees.importance import impurities
from foldwise_engine.learners.trees.nodes import Trees


def export_tree(tree: Trees, settings: dict[str, Any], n_features: int) -> DecisionTreeClassifier:
    """A fitted copy of a tree of numeric splits. It sends a missing value the heavier way."""
    n_classes, weights = tree.shares.shape[1], tree.nodes["weight"]
    is_inner, first = tree.nodes["n_branches"] > 0, tree.nodes["child"].astype(np.intp)
    nodes = np.zeros(len(is_inner), NODE_DTYPE)
    nodes["left_child"] = np.where(is_inner, first, TREE_LEAF)
    nodes["right_child"] = np.where(is_inner, first + 1, TREE_LEAF)
    nodes["feature"] = np.where(is_inner, tree.nodes["feature"].astype(np.intp), TREE_UNDEFINED)
    nodes["threshold"] = np.where(is_inner, tree.nodes["threshold"], TREE_UNDEFINED)
    nodes["impurity"] = impurities(tree, settings["criterion"])
    nodes["n_node_samples"], nodes["weighted_n_node_samples"] = tree.nodes["size"], weights
    nodes["missing_go_to_left"] = is_inner & (2 * weights[first] > weights)

    model = DecisionTreeClassifier(**settings)
    model.n_features_in_, model.n_outputs_ = n_features, 1
    model.classes_, model.n_classes_ = np.arange(float(n_classes)), n_classes
    model.tree_ = Tree(n_features, np.array([n_classes], np.intp), 1)
    state = {"node_count": len(nodes), "nodes": nodes, "values": tree.shares[:, None].copy()}
    model.tree_.__setstate__(state | {"max_depth": 0})
    model.tree_.max_depth = model.tree_.compute_node_depths().max() - 1
    return model
