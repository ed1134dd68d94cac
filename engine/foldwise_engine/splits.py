"""Drawing splits, and finding the repeats among them."""

from collections.abc import Sequence

import numpy as np

from foldwise_engine.data import Split
from foldwise_engine.jit import Ints


def stratified_folds(labels: Ints, n_folds: int, n_repeats: int, seed: int) -> list[Split]:
    """For each repeat, shuffle the rows, group them by class and deal them to the folds in turn."""
    generator = np.random.default_rng(seed)
    splits = []
    for _ in range(n_repeats):
        shuffled = generator.permutation(len(labels))
        fold_of = np.empty(len(labels), np.int64)
        fold_of[shuffled[np.argsort(labels[shuffled], kind="stable")]] = (
            np.arange(len(labels)) % n_folds
        )
        for fold in range(n_folds):
            splits.append(Split(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)))
    return splits


def number_repeats(splits: Sequence[Split], n_rows: int) -> Ints:
    """Each split's repeat. A new one starts where a row would be tested a second time."""
    last_tested = np.full(n_rows, -1)
    repeats, repeat = np.empty(len(splits), np.int64), 0
    for index, split in enumerate(splits):
        repeat += bool((last_tested[split.test] == repeat).any())
        repeats[index] = last_tested[split.test] = repeat
    return repeats
