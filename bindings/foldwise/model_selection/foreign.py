"""Any classifier as a learner of the engine's procedures: scikit-learn fits it, on a worker."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
from sklearn import config_context, get_config
from sklearn.utils.metaestimators import _safe_split

from foldwise.errors import InputError
from foldwise.model_selection.exact import configure
from foldwise.model_selection.known.entry import Params
from foldwise.model_selection.task import Task
from foldwise_engine.fold import Fold
from foldwise_engine.plan import Batch
from foldwise_engine.results import FitError, Fits
from foldwise_engine.status import CONVERGED
from foldwise_engine.workers import Worker


def score_method(estimator: Any) -> str:
    """The method that gives a classifier's continuous scores."""
    for method in "decision_function", "predict_proba":
        if hasattr(estimator, method):
            return method
    raise InputError(f"{type(estimator).__name__} has neither decision_function nor predict_proba.")


class Foreign:
    def __init__(self, task: Task, params: Params) -> None:
        self._task, self._config = task, get_config()
        self._estimator = configure(task.estimator, params)
        self._method = score_method(self._estimator)

    @property
    def output(self) -> Literal["margin", "probability"]:
        return "margin" if self._method == "decision_function" else "probability"

    @staticmethod
    def make_batches(members: Sequence[tuple[int, int, Any]], n_rows: int) -> Iterator[Batch]:
        for candidate, _, learner in members:
            yield Batch(np.array([candidate]), partial(Foreign._run, learner))

    def _run(self, fold: Fold, worker: Worker) -> Fits:
        model, X, y = configure(self._estimator, {}), self._task.X, self._task.classes[fold.labels]
        with config_context(**self._config):
            model.fit(*_safe_split(model, X, y, fold.train))
            rows, _ = _safe_split(model, X, y, fold.test, fold.train)
            scores, predicted = getattr(model, self._method)(rows), model.predict(rows)
        if len(model.classes_) < fold.n_classes:
            raise FitError("The training rows lack a class.")
        scores = scores[:, 1] if scores.ndim == 2 and fold.n_classes == 2 else scores
        predicted = np.searchsorted(self._task.classes, predicted)
        return Fits(scores[None], predicted[None], np.array([CONVERGED]))
