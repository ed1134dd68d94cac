"""Features that are kept whatever a selector makes of them."""

from dataclasses import dataclass, replace

import numpy as np

from foldwise_engine.fold import Fold
from foldwise_engine.jit import Ints
from foldwise_engine.results import FitError
from foldwise_engine.selection.filters import Top
from foldwise_engine.workers import Worker


def locate_forced(forced: tuple[int, ...], fold: Fold) -> Ints:
    """Places among the fold's columns, without repeats. A negative one counts from the end."""
    width = len(fold.columns)
    if not all(-width <= place < width for place in forced):
        raise FitError(f"force holds {list(forced)}, but only {width} columns reach the selector.")
    return np.array(list(dict.fromkeys(place % width for place in forced)), np.int64)


def put_first(forced: Ints, ranking: Ints) -> Ints:
    return np.concatenate([forced, ranking[~np.isin(ranking, forced)]]) if len(forced) else ranking


@dataclass(frozen=True)
class ForcedTop(Top):
    """Keep the forced features, and then the best-scoring others up to k in all."""

    forced: tuple[int, ...] = ()

    def apply(self, fold: Fold, worker: Worker) -> Fold:
        fold = fold.in_table_order()
        forced = fold.columns[locate_forced(self.forced, fold)]
        ranking = put_first(forced, super().apply(fold, worker).columns)
        return replace(fold, columns=ranking[: self.k])
