"""From the engine's scores to what an estimator's methods would return."""

from typing import Any

import numpy as np

from foldwise_engine.jit import Floats, Ints
from foldwise_engine.probabilities import to_probabilities

_METHODS = {
    "margin": ("predict", "decision_function"),
    "logit": ("predict", "decision_function", "predict_proba"),
    "probability": ("predict", "predict_proba"),
}


def can_serve(output: str, methods: tuple[str, ...]) -> bool:
    """Whether scores of this kind give any of these methods' results."""
    return any(method in _METHODS[output] for method in methods)


def respond(method: str, output: str, classes: Any, scores: Floats, predicted: Ints) -> Any:
    """One candidate's result for some rows."""
    if method == "predict":
        return classes[predicted]
    if method == "decision_function":
        return scores.copy()
    (chances,) = to_probabilities(scores[None], np.array([output == "logit"]))
    return np.stack([1 - chances, chances], axis=1) if chances.ndim == 1 else chances
