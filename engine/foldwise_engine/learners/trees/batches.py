"""What C4.5 and the forest share in a search."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats, Ints
from foldwise_engine.learners.frequencies import fits_from_probabilities
from foldwise_engine.learners.trees.ranks import Ranked, in_table_order, shared_ranks
from foldwise_engine.plan import Batch
from foldwise_engine.results import Fits
from foldwise_engine.workers import Worker

# From settings, a fold, its ranks, the features to use and the test rows, to
# (n_settings, n_test, n_classes) probabilities.
Scorer = Callable[[list[Any], Fold, Ranked, Ints, Floats, Worker], Floats]


def _run(
    score: Scorer, settings: list[Any], width: int, widest: int, fold: Fold, worker: Worker
) -> Fits:
    table = shared_ranks(fold, widest, worker)
    test = fold.take(fold.test, width, allow_missing=True)
    features = in_table_order(fold, width)
    return fits_from_probabilities(score(settings, fold, table, features, test, worker))


def batch_by_growth(
    members: Sequence[tuple[int, int, Any]], growth_of: Callable[[Any], Any], score: Scorer
) -> Iterator[Batch]:
    """One batch for each width and way of growing. All of them share a fold's ranks."""
    groups: dict[Any, dict[int, Any]] = {}
    for candidate, width, settings in members:
        groups.setdefault((width, growth_of(settings)), {})[candidate] = settings
    widest = max(width for width, _ in groups)
    for (width, _), group in groups.items():
        yield Batch(
            np.array(list(group)), partial(_run, score, list(group.values()), width, widest)
        )
