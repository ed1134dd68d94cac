"""What a scorer gets in place of a fitted estimator, when the engine did the fitting."""

from collections.abc import Callable
from functools import cache
from typing import Any

from foldwise.model_selection.outputs import can_serve, respond


class StandIn:
    """Answers for the held-out rows from stored outputs.

    Any other use fits the real estimator and passes the request on, so every scorer works.
    """

    def __init__(
        self, template: Any, fit: Callable[[], Any], X: Any, output: str, classes: Any, *stored: Any
    ) -> None:
        self._template, self._fit, self._X = template, cache(fit), X
        self._output, self.classes_, self._stored = output, classes, stored

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # So that isinstance sees the estimator.
        return type(self._template)

    def __sklearn_tags__(self) -> Any:
        return self._template.__sklearn_tags__()

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __getattr__(self, name: str) -> Any:
        if name == "decision_function" and self._output == "probability":
            raise AttributeError(name)
        if not can_serve(self._output, (name,)):
            return getattr(self._fit(), name)

        def method(X: Any) -> Any:
            if X is self._X:
                return respond(name, self._output, self.classes_, *self._stored)
            return getattr(self._fit(), name)(X)

        method.__name__ = name  # scikit-learn reads it.
        return method

    def __getitem__(self, index: Any) -> Any:
        return self._fit()[index]

    def __len__(self) -> int:
        return len(self._template)

    def __bool__(self) -> bool:
        return True

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._fit().__reduce_ex__(protocol)
