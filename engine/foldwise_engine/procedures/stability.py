"""How steadily a candidate chooses its features from split to split."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from foldwise_engine.jit import Ints


class Stability(NamedTuple):
    """Shares of the splits, commonest first, and an index: 1 if all agree, 0 by chance."""

    stability_index: float
    features: dict[Any, float]
    sets: dict[tuple[Any, ...], float]


def measure_stability(chosen: Sequence[Ints], names: Sequence[Any]) -> Stability:
    """The index is that of Nogueira, Sechidis and Brown (JMLR 18, 2018)."""
    n_splits, sets = len(chosen), Counter(tuple(sorted(each.tolist())) for each in chosen)
    shares = np.bincount(np.concatenate(chosen), minlength=len(names)) / n_splits
    by_chance = shares.mean() * (1 - shares.mean())
    index = np.nan
    if by_chance > 0 and n_splits > 1:
        index = 1 - n_splits / (n_splits - 1) * (shares * (1 - shares)).mean() / by_chance
    ranked = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
    return Stability(
        float(index),
        {names[feature]: float(shares[feature]) for feature in ranked},
        {tuple(names[at] for at in each): count / n_splits for each, count in sets.most_common()},
    )
