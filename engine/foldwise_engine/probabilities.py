"""From scores to probabilities."""

import numpy as np

from foldwise_engine.jit import Flags, Floats


def to_probabilities(scores: Floats, is_logit: Flags) -> Floats:
    """Convert the rows of candidates whose scores are logits, and copy the rest."""
    chances, logits = scores.copy(), scores[is_logit]
    with np.errstate(invalid="ignore"):  # Failed fits stay NaN.
        if scores.ndim == 2:
            chances[is_logit] = np.exp(-np.logaddexp(0.0, -logits))
        else:
            chances[is_logit] = np.exp(logits - np.logaddexp.reduce(logits, axis=2, keepdims=True))
    return chances
