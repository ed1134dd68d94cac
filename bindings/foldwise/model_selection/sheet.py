"""The results of every candidate on every split, whichever path produced them."""

import warnings
from collections import Counter
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning

from foldwise_engine.held_out import HeldOut
from foldwise_engine.jit import Floats


class Sheet:
    """Arrays are (n_candidates, n_splits)."""

    def __init__(
        self, n_candidates: int, n_splits: int, names: list[str], error_score: Any
    ) -> None:
        self._names = names
        self.shape = n_candidates, n_splits
        self.error_score = error_score
        self.metrics: dict[str, dict[str, Floats]] = {"test": {}, "train": {}}
        self.is_multimetric = False
        self.fit_time, self.score_time = np.zeros((2, *self.shape))
        self.is_unconverged = np.zeros(self.shape, np.bool_)
        self.failures: dict[tuple[int, int], str] = {}
        self.reasons: dict[int, str] = {}  # Why a candidate ran through scikit-learn.
        self.held_out: HeldOut | None = None
        self.estimators: list[Any] = []  # Those that scikit-learn fitted, if asked for.

    def column(self, side: str, name: str) -> Floats:
        if name not in self.metrics[side]:
            self.metrics[side][name] = np.full(self.shape, np.nan)
        return self.metrics[side][name]

    def metric_names(self) -> list[str]:
        """In the order they were asked for, or in which a single scorer returned them."""
        found = list(self.metrics["test"])
        return self._names if set(found) == set(self._names) else found

    def record(self, side: str, name: str, cell: tuple[int, int], value: Any) -> None:
        """Keep what a scorer returned: a number, or several by name."""
        self.is_multimetric |= isinstance(value, dict)
        for key, number in (value if isinstance(value, dict) else {name: value}).items():
            self.column(side, key)[cell] = number

    def fail(self, cell: tuple[int, int], error: Exception) -> None:
        if self.error_score == "raise":
            raise error
        self.failures[cell] = f"{type(error).__name__}: {error}"

    def converged(self) -> Any:
        """Whether all of a candidate's fits are certified; masked where scikit-learn ran it."""
        flags = self.is_unconverged.sum(axis=1) == 0
        flags[[candidate for candidate, _ in self.failures]] = False
        if not self.reasons:
            return flags
        return np.ma.array(flags, mask=np.isin(np.arange(len(flags)), list(self.reasons)))

    def describe_path(self) -> tuple[str, str]:
        if not self.reasons:
            return "engine", "the engine knows the final estimator of every candidate"
        path = "scikit-learn" if len(self.reasons) == self.shape[0] else "mixed"
        return path, "; ".join(dict.fromkeys(self.reasons.values()))

    def close(self) -> None:
        """Give failed fits the error score, and tell the caller about them and unconverged ones."""
        n_fits = self.fit_time.size
        if self.failures:
            causes = "\n".join(
                f"{count} fits: {cause}" for cause, count in Counter(self.failures.values()).items()
            )
            if len(self.failures) == n_fits:
                raise ValueError(f"All the {n_fits} fits failed.\n{causes}")
            warnings.warn(
                f"{len(self.failures)} fits failed out of a total of {n_fits}, and score "
                f"{self.error_score}. error_score='raise' shows the first error.\n{causes}",
                FitFailedWarning,
                stacklevel=4,
            )
            cells = tuple(zip(*self.failures, strict=True))
            for side in self.metrics.values():
                for column in side.values():
                    column[cells] = self.error_score
        warn_if_unconverged(self.is_unconverged)


def warn_if_unconverged(is_unconverged: Any) -> None:
    if is_unconverged.any():
        warnings.warn(
            f"{is_unconverged.sum()} of {is_unconverged.size} fits stopped short of their "
            "tolerance. Scale the features, lower C or raise max_iter.",
            ConvergenceWarning,
            stacklevel=5,
        )
