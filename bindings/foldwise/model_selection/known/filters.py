"""SelectKBest, with any score function."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.feature_selection import SelectKBest, f_classif

from foldwise.errors import InputError
from foldwise.model_selection.known import discrete, signature
from foldwise.model_selection.known.entry import Known, Params
from foldwise.model_selection.task import Task
from foldwise.selectors import k_best
from foldwise.selectors.forcing import read_forced_places, require_room
from foldwise_engine.data import ALL
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats
from foldwise_engine.results import Unsupported
from foldwise_engine.selection.filters import Top, f_scores
from foldwise_engine.selection.forced import ForcedTop

_SCORES = {f_classif: f_scores} | discrete.SCORES | signature.SCORES


@dataclass(frozen=True)
class _CallersScore:
    function: Any
    classes: Any = field(compare=False)

    def __call__(self, fold: Fold) -> Floats:
        result = self.function(fold.take(fold.train), self.classes[fold.labels[fold.train]])
        return np.asarray(result[0] if isinstance(result, list | tuple) else result, np.float64)


def _select_k_best(settings: Params, task: Task) -> Top:
    k, function = settings["k"], settings["score_func"]
    if k == 0:
        raise InputError("SelectKBest(k=0) leaves no feature to learn from.")
    score = _SCORES.get(function) or _CallersScore(function, task.classes)
    return Top(ALL if k == "all" else int(k), score)


def _own_select_k_best(settings: Params, task: Task) -> ForcedTop:
    forced, plain = read_forced_places(settings["force"]), _select_k_best(settings, task)
    require_room(forced, plain.k)
    score = discrete.TAKING_GAPS.get(settings["score_func"])
    if score is None and task.levels is not None:
        raise Unsupported("this score function does not read categorical columns as nominal")
    return ForcedTop(plain.k, score or plain.score, forced)


STEPS = {
    SelectKBest: Known(_select_k_best),
    k_best.SelectKBest: Known(_own_select_k_best, takes_nominal=True),
}
