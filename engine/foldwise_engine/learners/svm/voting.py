"""From the scores of pairs of classes to one score per class, and a prediction."""

import math

import numpy as np

from foldwise_engine.jit import Floats, Ints, kernel


@kernel
def _tally(pair_scores: Floats, votes: Floats, margins: Floats) -> None:
    n_classes = votes.shape[1]
    for job in range(len(pair_scores)):
        pair = 0
        for first in range(n_classes):
            for second in range(first + 1, n_classes):
                for t in range(pair_scores.shape[2]):
                    score = pair_scores[job, pair, t]
                    votes[job, first, t] += score > 0.0
                    votes[job, second, t] += not score > 0.0
                    margins[job, first, t] += score
                    margins[job, second, t] -= score
                pair += 1


def vote(pair_scores: Floats, break_ties: bool) -> tuple[Floats, Ints]:
    """Return scores and predicted classes from (n_jobs, n_pairs, n_rows), as scikit-learn does.

    Two classes get one score, positive for the second class, which also takes a score of 0. More
    get one each: its votes, plus its summed margins squeezed into (-1/3, 1/3).
    """
    n_jobs, n_pairs, n_rows = pair_scores.shape
    if n_pairs == 1:
        scores = 0.0 - pair_scores[:, 0]
        return scores, (scores >= 0).astype(np.int64)
    votes, margins = np.zeros((2, n_jobs, math.isqrt(2 * n_pairs) + 1, n_rows))
    _tally(np.ascontiguousarray(pair_scores), votes, margins)
    with np.errstate(invalid="ignore"):  # A fit that overflowed is reported by its status.
        scores = votes + margins / (3 * (np.abs(margins) + 1))
    return scores.transpose(0, 2, 1), (scores if break_ties else votes).argmax(axis=1)
