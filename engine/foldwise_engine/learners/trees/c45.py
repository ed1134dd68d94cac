"""The C4.5 tree: its settings, its part in a search, and a single fit."""

from collections.abc import Iterable, Sequence
from statistics import NormalDist
from typing import Any, Literal, NamedTuple

import numpy as np

from foldwise_engine.data import ALL, Dataset
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats, Ints
from foldwise_engine.learners.trees.batches import batch_by_growth
from foldwise_engine.learners.trees.gain import ENTROPY, Search
from foldwise_engine.learners.trees.gain_ratio import Contest, grow_tree
from foldwise_engine.learners.trees.growth import FULL, SLACK, Growth
from foldwise_engine.learners.trees.nodes import Trees, add_votes
from foldwise_engine.learners.trees.pruning import Pruning, collapse, list_reachable, prune
from foldwise_engine.learners.trees.ranks import Ranked, rank_features
from foldwise_engine.plan import Batch
from foldwise_engine.workers import Threads, Worker

_MANY_LEVELS = 0.3  # For each training row.
_QUICK_CELLS = 50_000


class C45(NamedTuple):
    """The defaults are J48's."""

    confidence: float = 0.25
    min_samples_leaf: float = 2
    prune: bool = True
    subtree_raising: bool = True

    @property
    def output(self) -> Literal["probability"]:
        return "probability"

    @staticmethod
    def make_batches(members: Sequence[tuple[int, int, Any]], n_rows: int) -> Iterable[Batch]:
        """One grown tree serves every way of pruning it."""
        return batch_by_growth(members, lambda c45: c45.min_samples_leaf, _score)


def _enter(table: Ranked, features: Ints) -> Contest:
    has_many = table.n_codes[features] > _MANY_LEVELS * table.weights.sum() - SLACK
    has_many &= table.is_nominal[features]
    gains, ratios = np.empty((2, len(features)))
    sides = np.empty((len(features), 2), np.int64)
    return Contest(features, ~has_many | has_many.all(), gains, ratios, sides)


def _finish(c45: C45, table: Ranked, growth: Growth, tree: Trees, cancel: Ints) -> Trees | None:
    """A pruned and compact copy of a grown tree; None if there was no room."""
    tree, n_nodes = tree.copy(), len(tree.nodes)
    if c45.prune:
        confidence, raises = float(c45.confidence), bool(c45.subtree_raising)
        pruning = Pruning(confidence, -NormalDist().inv_cdf(confidence), raises)
        growth = growth._replace(spans=growth.spans[:n_nodes].copy())
        if not prune(table, growth, tree, tree.copy(), pruning, np.empty(n_nodes), cancel):
            return None
    order = np.empty(n_nodes, np.int64)
    kept = order[: list_reachable(tree, order)]
    return Trees(tree.nodes[kept], tree.shares[kept], tree.roots)


def _fit(
    variants: list[C45], table: Ranked, features: Ints, n_classes: int, worker: Worker
) -> list[Trees]:
    """Fit settings that differ only in pruning."""
    contest, search = (
        _enter(table, features),
        Search.empty(table, n_classes, table.weights.sum(), ENTROPY),
    )
    min_leaf, n_present = (
        float(variants[0].min_samples_leaf),
        int(np.count_nonzero(np.bincount(table.labels))),
    )
    room = 1
    while True:
        worker.check_cancelled()
        room *= 2
        pool = Trees.empty(room * len(table.labels), n_classes)
        growth = Growth.empty(table, n_classes, len(pool.nodes), room)
        size = grow_tree(table, min_leaf, n_present, contest, search, growth, pool, worker.cancel)
        if size == FULL:
            continue
        grown = Trees(pool.nodes[:size], pool.shares[:size], pool.roots)
        collapse(grown, np.empty(size))
        trees = [_finish(c45, table, growth, grown, worker.cancel) for c45 in variants]
        if all(trees):
            return list(filter(None, trees))


def _score(
    variants: list[C45], fold: Fold, table: Ranked, features: Ints, test: Floats, worker: Worker
) -> Floats:
    chances = np.zeros((len(variants), len(test), fold.n_classes))
    trees = _fit(variants, table, features, fold.n_classes, worker)
    for tree, out in zip(trees, chances, strict=True):
        add_votes(tree, test, worker.cancel, out)
    return chances


def fit_c45(data: Dataset, c45: C45, threads: Threads) -> Trees:
    """Fit on all rows. A numeric node's threshold is a training value plus SLACK."""
    fold = Fold.of(data)
    table = rank_features(fold, ALL, threads)
    return threads.call(
        lambda worker: _fit([c45], table, fold.columns, data.n_classes, worker)[0],
        is_quick=data.values.size < _QUICK_CELLS,
    )
