"""Fisher ratio, fold change, and the signature classifier."""

import numpy as np

from foldwise.estimators.signature import SignatureClassifier
from foldwise.model_selection.known.entry import Known, Params
from foldwise.model_selection.task import Task
from foldwise.selectors.expression import SelectTails, describe_tails, fisher_ratio, fold_change
from foldwise_engine.results import Unsupported
from foldwise_engine.selection.expression import Tails, fisher_scores, fold_change_scores
from foldwise_engine.selection.filters import Score
from foldwise_engine.selection.signature import Signature


def _tails(settings: Params, task: Task) -> Tails:
    forced = np.ravel([] if settings["force"] is None else settings["force"])
    if len(forced) and forced.dtype.kind not in "iu":
        raise Unsupported("the engine takes forced features by index, not by name")
    return describe_tails(settings, tuple(forced.tolist()))


def _signature(settings: Params, task: Task) -> Signature:
    return Signature(_tails(settings, task), settings["average"], settings["max_features"])


STEPS = {SelectTails: Known(_tails)}
LEARNERS = {SignatureClassifier: Known(_signature)}
SCORES: dict[object, Score] = {fisher_ratio: fisher_scores, fold_change: fold_change_scores}
