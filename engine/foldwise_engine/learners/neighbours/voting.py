"""The votes of each query's nearest rows, for every k at once."""

import numpy as np

from foldwise_engine.jit import Floats, Ints, kernel, read_only, subroutine
from foldwise_engine.learners.neighbours.distances import TIE, to_distances
from foldwise_engine.learners.neighbours.shortlist import Shortlists

_TELLING_FEATURES = 16  # How many are read to tell classes of equal size apart.


def order_classes(rows: Floats, labels: Ints, n_classes: int) -> Ints:
    """A precedence that ignores row order and label coding: by size, then by sorted values."""

    def describe(label: int) -> tuple[int, list[list[float]]]:
        members = rows[labels == label, :_TELLING_FEATURES]
        return -len(members), np.sort(members, axis=0).T.tolist()

    sizes = np.bincount(labels, minlength=n_classes)
    is_settled = len(set(sizes)) == n_classes
    return np.argsort(-sizes) if is_settled else np.array(sorted(range(n_classes), key=describe))


@subroutine
def _share_ties(keys: Floats, spill: Floats, weights: Floats, tally: Floats) -> None:
    """Spread the places within each run of equal keys evenly over all of its rows."""
    start = 0
    while start < len(keys):
        stop = start + 1
        while stop < len(keys) and keys[stop] <= keys[start] * TIE:
            stop += 1
        is_last, n_tied = stop == len(keys), float(stop - start)
        for label in range(len(spill) if is_last else 0):
            n_tied += spill[label]
        for label in range(len(spill) if n_tied > 1.0 else 0):
            before = tally[start, label]
            run = tally[stop, label] - before + (weights[start] * spill[label] if is_last else 0.0)
            for k in range(start + 1, stop + 1):
                tally[k, label] = before + run * (k - start) / n_tied
        start = stop


@subroutine
def _beats(tally: Floats, k: int, label: int, rival: int) -> bool:
    """Compare votes; while they are level, drop the farthest neighbour."""
    for fewer in range(k, 0, -1):
        votes, against = tally[fewer, label], tally[fewer, rival]
        if max(votes, against) > min(votes, against) * TIE:
            return votes > against
    return False


@kernel
def _vote(
    lists: Shortlists,
    labels: Ints,
    weights: Floats,
    ks: Ints,
    precedence: Ints,
    tally: Floats,
    shares: Floats,
    winners: Ints,
) -> None:
    """tally[k] holds the votes of the nearest k. `shares` is filled for the last classes."""
    n_classes, shares_ties = tally.shape[1], lists.spill.shape[1] > 0
    for line in range(len(weights)):
        for k in range(weights.shape[1]):
            voter = labels[int(lists.rows[line, k])]
            for label in range(n_classes):
                tally[k + 1, label] = tally[k, label] + weights[line, k] * (label == voter)
        if shares_ties:
            _share_ties(lists.keys[line], lists.spill[line], weights[line], tally)
        for place in range(len(ks)):
            votes, winner, whole = tally[ks[place]], precedence[0], 0.0
            for label in precedence:
                whole += votes[label]
                if not shares_ties:
                    winner = label if votes[label] > votes[winner] else winner
                elif label != winner and _beats(tally, ks[place], label, winner):
                    winner = label
            winners[place, line] = winner
            for column in range(shares.shape[2]):
                shares[place, line, column] = votes[n_classes - shares.shape[2] + column] / whole


def vote(
    lists: Shortlists,
    labels: Ints,
    ks: Ints,
    weight_power: float | None,
    precedence: Ints,
    n_columns: int,
) -> tuple[Floats, Ints]:
    """Vote shares (n_ks, n_queries, n_columns) of the last classes, and winners (n_ks, n_queries).

    Votes are equal unless `weight_power` gives the keys' power. Then they go by inverse distance,
    and rows at distance zero take them all. Shortlists with a spill have their ties shared.
    `precedence` lists every class, in the order that settles level votes.
    """
    weights = np.ones(lists.keys.shape)
    if weight_power is not None:
        with np.errstate(divide="ignore", over="ignore"):
            weights /= to_distances(lists.keys, weight_power)
        is_exact = weights[:, 0] == np.inf
        weights[is_exact] = weights[is_exact] == np.inf
    shape, tally = (len(ks), len(weights)), np.zeros((lists.keys.shape[1] + 1, len(precedence)))
    shares, winners = np.empty((*shape, n_columns)), np.empty(shape, np.int64)
    _vote(lists, read_only(labels), weights, ks, precedence, tally, shares, winners)
    return shares, winners
