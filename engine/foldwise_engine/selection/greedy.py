"""A greedy walk through sets of features, with scikit-learn's rules for ties and stopping."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from foldwise_engine.jit import Floats, Ints
from foldwise_engine.results import FitError

# Takes the present set, and a row for each set that is one feature away. Higher is better.
Rate = Callable[[Ints, Ints], Floats]


class Walk(NamedTuple):
    """Forced features count towards the number that is kept."""

    k: int | None = None
    is_backward: bool = False
    share: float | None = None  # Of the features, to keep instead of k. By default half move.
    tol: float | None = None  # Stop before a step that gains less.
    force: tuple[int, ...] = ()
    ranks_survivors: bool = False  # Going backward, carry on to put those kept in order.

    def n_kept(self, n_features: int) -> int:
        """How many features are left if `tol` never ends the walk."""
        if self.k is not None and self.k >= n_features:
            raise FitError("n_features_to_select must be < n_features.")
        count = self.k if self.share is None else int(n_features * self.share)
        if count is None:
            n_steps = n_features // 2 if self.tol is None else n_features - 1
            count = max(n_features - n_steps if self.is_backward else n_steps, len(self.force))
        check_forced(self.force, n_features, count)
        return count


def check_forced(force: tuple[int, ...], n_features: int, n_kept: int) -> None:
    if max(force, default=-1) >= n_features:
        raise FitError(f"force holds the index {max(force)}, but there are {n_features} features.")
    if len(force) > n_kept:
        raise FitError(f"{len(force)} features are forced, but only {n_kept} are to be kept.")


def walk(rate: Rate, n_features: int, plan: Walk) -> Ints:
    """The features kept, forced ones first. A tie moves the lowest index; NaN never wins."""
    n_kept, forced = plan.n_kept(n_features), np.array(plan.force, np.int64)
    movable, moved = np.setdiff1d(np.arange(n_features), forced), forced[:0]
    n_steps, last = n_kept - len(forced), -np.inf
    if plan.is_backward:
        n_steps = len(movable) - (min(n_steps, 1) if plan.ranks_survivors else n_steps)
    elif plan.tol is not None and len(forced):
        (last,) = rate(forced, forced[None])
    for _ in range(n_steps):
        if plan.is_backward:
            present = np.concatenate([forced, movable])
            others = np.arange(len(present)) != len(forced) + np.arange(len(movable))[:, None]
            subsets = np.broadcast_to(present, others.shape)[others].reshape(len(movable), -1)
        else:
            present = np.concatenate([forced, moved])
            subsets = np.column_stack([np.tile(present, (len(movable), 1)), movable])
        ratings = rate(present, subsets)
        if np.isnan(ratings).all():
            raise FitError("Every set of features scores NaN: some inner split cannot be scored.")
        best = np.nanargmax(ratings)
        if plan.tol is not None and ratings[best] - last < plan.tol:
            break
        last, moved = ratings[best], np.append(moved, movable[best])
        movable = np.delete(movable, best)
    if not plan.is_backward:
        return np.concatenate([forced, moved])
    return np.concatenate([forced, movable, moved[::-1]])[: max(n_kept, len(forced) + len(movable))]
