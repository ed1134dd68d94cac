"""Classifiers that are a set of parameters: logistic, naive Bayes and trees."""

from typing import Any

import numpy as np

from foldwise.models.kind import Fitted, Kind, as_scores, training_rows
from foldwise.models.layout import Arrays, require
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats
from foldwise_engine.learners.bayes.evidence import FittedBayes
from foldwise_engine.learners.bayes.rounded import fit_bayes
from foldwise_engine.learners.bayes.rounded import predict as predict_bayes
from foldwise_engine.learners.logistic.model import Models, fit_path
from foldwise_engine.learners.trees.c45 import C45, fit_c45
from foldwise_engine.learners.trees.forest import fit_forest
from foldwise_engine.learners.trees.nodes import NODE, Trees
from foldwise_engine.learners.trees.nodes import predict as predict_trees
from foldwise_engine.status import CONVERGED
from foldwise_engine.workers import Threads


def _fit_logistic(learner: Any, fold: Fold, threads: Threads) -> Fitted:
    models = threads.call(lambda worker: fit_path(fold, [learner], worker))
    parameters = {"coefficients": models.coefs[0], "intercepts": models.intercepts[0]}
    return Fitted(fold.columns, parameters, bool(models.status[0] == CONVERGED))


def _score_logistic(arrays: Arrays, values: Floats, n_classes: int, threads: Threads) -> Floats:
    status = np.full(1, CONVERGED)
    models = Models(arrays["coefficients"][None], arrays["intercepts"][None], status, status)
    return models.fits(values).scores[0]


def _fit_bayes(learner: Any, fold: Fold, threads: Threads) -> Fitted:
    return Fitted(fold.columns, fit_bayes(training_rows(fold), threads)._asdict())


def _score_bayes(arrays: Arrays, values: Floats, n_classes: int, threads: Threads) -> Floats:
    normals = (arrays[name] for name in ("log_priors", "steps", "means", "spreads"))
    no_levels = np.zeros(values.shape[1] + 1, np.int64), np.empty((0, n_classes))
    return as_scores(predict_bayes(FittedBayes._make([*normals, *no_levels]), values, threads))


def _check_bayes(arrays: Arrays, n_classes: int) -> None:
    require(arrays["steps"] > 0, "a rounding step is not positive")
    require(arrays["spreads"] > 0, "a standard deviation is not positive")


def _fit_trees(learner: Any, fold: Fold, threads: Threads) -> Fitted:
    fold = fold.in_table_order()  # As in a search, where that order settles ties.
    data = training_rows(fold)
    if isinstance(learner, C45):
        lots = [fit_c45(data, learner, threads)]
    else:
        lots = fit_forest(data, learner, threads).lots
    sizes = [len(lot.nodes) for lot in lots]
    starts = np.cumsum([0, *sizes[:-1]])
    nodes = np.concatenate([lot.nodes for lot in lots])
    is_split = nodes["n_branches"] > 0
    parameters = {
        "roots": np.concatenate([lot.roots + at for lot, at in zip(lots, starts, strict=True)]),
        "children": np.where(is_split, nodes["child"] + starts.repeat(sizes), 0),
        "features": np.where(is_split, nodes["feature"], 0),
        "thresholds": np.where(is_split, nodes["threshold"], 0.0),
        "shares": np.where(is_split[:, None], 0.0, np.concatenate([lot.shares for lot in lots])),
    }
    return Fitted(fold.columns, parameters)


def _score_trees(arrays: Arrays, values: Floats, n_classes: int, threads: Threads) -> Floats:
    nodes = np.zeros(len(arrays["children"]), NODE)
    nodes["child"], nodes["n_branches"] = arrays["children"], 2 * (arrays["children"] > 0)
    nodes["feature"], nodes["threshold"] = arrays["features"], arrays["thresholds"]
    trees = Trees(nodes, arrays["shares"], arrays["roots"])
    return as_scores(predict_trees([trees], values, threads))


def _check_trees(arrays: Arrays, n_classes: int) -> None:
    roots, children, features = arrays["roots"], arrays["children"], arrays["features"]
    n_nodes = len(children)
    require(len(roots) > 0, "it has no tree")
    require((roots >= 0) & (roots < n_nodes), "a tree's root is not a node")
    # Children follow their parent, so every descent ends.
    is_later = (children > np.arange(n_nodes)) & (children < n_nodes - 1)
    require(is_later | (children == 0), "a node's children are not later nodes")
    require((features >= 0) & (features < len(arrays["fill"])), "a node tests an unknown feature")
    require(arrays["shares"] >= 0, "a leaf has a negative share")


LOGISTIC = Kind(
    "logistic regression",
    False,
    {"coefficients": "float outputs features", "intercepts": "float outputs"},
    _fit_logistic,
    _score_logistic,
)
BAYES = Kind(
    "naive Bayes",
    True,
    {
        "log_priors": "float classes",
        "steps": "float features",
        "means": "float features classes",
        "spreads": "float features classes",
    },
    _fit_bayes,
    _score_bayes,
    _check_bayes,
)
TREE = Kind(
    "C4.5 tree",
    True,
    {
        "roots": "int trees",
        "children": "int nodes",
        "features": "int nodes",
        "thresholds": "float nodes",
        "shares": "float nodes classes",
    },
    _fit_trees,
    _score_trees,
    _check_trees,
)
FOREST = TREE._replace(title="random forest")
