"""What a scorer gets in place of a fitted estimator, when the engine did the fitting."""

from collections.abc import Callable
from functools import cache
from typing import Any


class StandIn:
    """Answers `predict` and `decision_function` on the held-out rows from stored outputs.

    Any other use fits the real estimator and passes the request on, so every scorer works.
    """

    def __init__(
        self,
        template: Any,
        fit: Callable[[], Any],
        X: Any,
        classes: Any,
        scores: Any,
        predicted: Any,
    ) -> None:
        self._template, self._fit, self._X = template, cache(fit), X
        self._scores, self._predicted = scores, predicted
        self.classes_ = classes

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # So that isinstance sees the estimator.
        return type(self._template)

    def __sklearn_tags__(self) -> Any:
        return self._template.__sklearn_tags__()

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def predict(self, X: Any) -> Any:
        return self.classes_[self._predicted] if X is self._X else self._fit().predict(X)

    def decision_function(self, X: Any) -> Any:
        return self._scores.copy() if X is self._X else self._fit().decision_function(X)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._fit(), name)

    def __getitem__(self, index: Any) -> Any:
        return self._fit()[index]

    def __len__(self) -> int:
        return len(self._template)

    def __bool__(self) -> bool:
        return True

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._fit().__reduce_ex__(protocol)
