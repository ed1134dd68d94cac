"""The random forest: its settings, its part in a search, and a single fit."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from foldwise_engine.data import ALL, ClassWeight, Dataset
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats, Ints
from foldwise_engine.learners.by_feature import weighed_rows
from foldwise_engine.learners.trees.batches import batch_by_growth
from foldwise_engine.learners.trees.gain import ENTROPY, GINI, Search
from foldwise_engine.learners.trees.growth import Growth
from foldwise_engine.learners.trees.nodes import Trees, add_votes
from foldwise_engine.learners.trees.random_tree import Draws, Rules, grow_trees
from foldwise_engine.learners.trees.ranks import Ranked, rank_features
from foldwise_engine.learners.trees.sampling import Sampling, draw_rows
from foldwise_engine.plan import Batch
from foldwise_engine.results import FitError, Unsupported
from foldwise_engine.workers import Threads, Worker

_POOL_NODES = 1 << 12  # Small trees are grown this many nodes at a time, which stay in cache.
_QUICK_WORK = 5e4  # Trees times rows times features drawn: about a millisecond.
_NO_ROWS = np.empty((0, 0))


class Forest(NamedTuple):
    """The defaults are WEKA's forest. Names and meanings are scikit-learn's."""

    n_estimators: int = 100
    criterion: Literal["gini", "entropy", "log_loss"] = "entropy"
    max_features: Any = "log2+1"
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    min_impurity_decrease: float = 0.0
    bootstrap: bool = True
    max_samples: float | None = None
    class_weight: ClassWeight | Literal["balanced_subsample"] = None
    seed: int = 0
    # Otherwise, as in scikit-learn: a split needs no gain, tied features go by the order drawn, a
    # value at the cut goes left, and missing values are left to scikit-learn.
    follows_weka: bool = True

    @property
    def output(self) -> Literal["probability"]:
        return "probability"

    @staticmethod
    def make_batches(members: Sequence[tuple[int, int, Any]], n_rows: int) -> Iterable[Batch]:
        """A smaller forest is the first trees of a larger one."""

        def growth_of(forest: Forest) -> Any:  # 1 is a count and 1.0 a share, yet they are equal.
            return forest[1:], tuple(map(_is_share, forest))

        return batch_by_growth(members, growth_of, _score)


class FittedForest(NamedTuple):
    lots: list[Trees]
    sampling: Sampling
    rows: Ints  # Those that had weight, to which `sampling` refers.

    def trees(self) -> Iterator[Trees]:
        return (tree for lot in self.lots for tree in lot.apart())

    def sample(self, number: int) -> Ints:
        """The rows that a tree was grown on, each as often as it was drawn."""
        counts = np.ones(len(self.rows))
        if self.sampling.n_draws:
            draw_rows(self.sampling, number, counts)
        return self.rows.repeat(counts.astype(np.int64))

    def out_of_bag(self, values: Floats, worker: Worker) -> tuple[Floats, Ints]:
        """Each training row's summed votes from the trees that never saw it, and their number."""
        votes = np.zeros((len(values), self.lots[0].shares.shape[1]))
        counts = np.zeros(len(values), np.int64)
        for number, tree in enumerate(self.trees()):
            worker.check_cancelled()
            unseen = np.flatnonzero(np.bincount(self.sample(number), minlength=len(values)) == 0)
            own = votes[unseen]
            add_votes(tree, values[unseen], worker.cancel, own)
            votes[unseen] = own
            counts[unseen] += 1
        return votes, counts


def _is_share(value: Any) -> bool:
    return isinstance(value, float | np.floating)


def count_features(rule: Any, n_features: int) -> int:
    log2 = n_features.bit_length() - 1
    named = {None: n_features, "sqrt": math.isqrt(n_features), "log2": log2, "log2+1": log2 + 1}
    return max(1, int(rule * n_features if _is_share(rule) else named.get(rule, rule)))


def _make_rules(forest: Forest, n_features: int, n_rows: int) -> Rules:
    to_split, in_leaf = (
        math.ceil(rule * n_rows if _is_share(rule) else rule)
        for rule in (forest.min_samples_split, forest.min_samples_leaf)
    )
    return Rules(
        GINI if forest.criterion == "gini" else ENTROPY,
        count_features(forest.max_features, n_features),
        int(forest.max_depth or ALL),
        max(to_split, 2 * in_leaf),
        in_leaf,
        float(forest.min_weight_fraction_leaf),
        float(forest.min_impurity_decrease),
        forest.follows_weka,
    )


def _make_sampling(forest: Forest, table: Ranked, n_rows: int) -> Sampling:
    """Weights set each row's chance of being drawn. With no bootstrap, trees use them directly."""
    weights, balances = table.weights, forest.class_weight == "balanced_subsample"
    if isinstance(forest.class_weight, tuple):
        weights = weights * np.array(forest.class_weight, np.float64)[table.labels]
        if weights.min() < 0 or not weights.any():
            raise FitError("Class weights must not be negative, nor all zero.")
    elif forest.class_weight == "balanced" or (balances and not forest.bootstrap):
        sums, balances = np.bincount(table.labels, weights), False
        weights = weights * (sums.sum() / np.count_nonzero(sums) / sums[table.labels])
    size = n_rows if forest.max_samples is None else forest.max_samples
    n_draws = max(int(size * weights.sum() if _is_share(size) else size), 1)
    return Sampling.of(forest.seed, n_draws if forest.bootstrap else 0, weights, balances)


class _Nursery:
    """Grows any of one forest's trees, on one thread."""

    def __init__(
        self, forest: Forest, fold: Fold, table: Ranked, features: Ints, test: Floats = _NO_ROWS
    ) -> None:
        self._table, self._n_classes, self._room = table, fold.n_classes, 2
        self._rules = _make_rules(forest, len(features), len(fold.train))
        self._sampling = sampling = _make_sampling(forest, table, len(fold.train))
        self._search = Search.empty(
            table, fold.n_classes, sampling.n_draws or sampling.weights.sum(), self._rules.measure
        )
        self._draws = Draws(
            features,
            np.arange(len(features)),
            np.empty(len(features), np.int64),
            np.empty(len(table.labels)),
            np.zeros(len(self._search.weights), np.int64),
            test,
            np.arange(len(test)),
        )
        self._allocate(max(2 * len(table.labels), _POOL_NODES))

    def _allocate(self, n_nodes: int) -> None:
        self._pool = Trees.empty(n_nodes, self._n_classes, n_nodes)
        self._growth = Growth.empty(self._table, self._n_classes, n_nodes, self._room)

    def grow(self, first: int, stop: int, worker: Worker) -> Iterator[Trees]:
        """Yield the trees with these numbers, some at a time. Each lot overwrites the last."""
        while first < stop:
            nodes, shares, roots = self._pool
            n_nodes, n_trees = grow_trees(
                self._table,
                self._rules,
                self._sampling,
                self._draws,
                self._search,
                self._growth,
                Trees(nodes, shares, roots[: stop - first]),
                first,
                worker.cancel,
            )
            worker.check_cancelled()
            first += n_trees
            if n_trees:
                yield Trees(nodes[:n_nodes], shares[:n_nodes], roots[:n_trees])
            else:
                self._room *= 2
                self._allocate(2 * len(nodes))


def _score(
    forests: list[Forest], fold: Fold, table: Ranked, features: Ints, test: Floats, worker: Worker
) -> Floats:
    test_has_gaps = np.isnan(test).any()
    if not forests[0].follows_weka and (test_has_gaps or table.has_gaps[features].any()):
        raise Unsupported("scikit-learn's forest has its own rule for missing values")
    nursery = _Nursery(forests[0], fold, table, features, _NO_ROWS if test_has_gaps else test)
    votes, by_size, grown = np.zeros((len(test), fold.n_classes)), {}, 0
    for size in sorted({int(forest.n_estimators) for forest in forests}):
        for trees in nursery.grow(grown, size, worker):
            add_votes(trees, test, worker.cancel, votes)
        by_size[size], grown = votes / size, size
    return np.array([by_size[forest.n_estimators] for forest in forests])


def fit_forest(data: Dataset, forest: Forest, threads: Threads) -> FittedForest:
    """Fit on all rows."""
    fold, (n_rows, n_features) = Fold.of(data), data.values.shape
    table, size = rank_features(fold, ALL, threads), int(forest.n_estimators)
    work = size * n_rows * count_features(forest.max_features, n_features)
    n_parts = int(min(size, 8 * threads.n_threads, max(work // _QUICK_WORK, 1)))
    parts: list[list[Trees]] = [[] for _ in range(n_parts)]

    def grow_part(part: int, worker: Worker) -> None:
        nursery = worker.recall(fold, None, lambda: _Nursery(forest, fold, table, fold.columns))
        lots = nursery.grow(part * size // n_parts, (part + 1) * size // n_parts, worker)
        parts[part] = [trees.copy() for trees in lots]

    threads.run([[partial(grow_part, part) for part in range(n_parts)]], is_quick=n_parts == 1)
    lots = [trees for part in parts for trees in part]
    return FittedForest(lots, _make_sampling(forest, table, n_rows), weighed_rows(fold)[0])
