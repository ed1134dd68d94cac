"""Fisher ratio, fold change, and the signature classifier."""

from foldwise.estimators.signature import SignatureClassifier
from foldwise.model_selection.known.entry import Known, Params
from foldwise.model_selection.task import Task
from foldwise.selectors.expression import SelectTails, describe_tails, fisher_ratio, fold_change
from foldwise.selectors.forcing import read_forced_places
from foldwise_engine.selection.expression import Tails, fisher_scores, fold_change_scores
from foldwise_engine.selection.filters import Score
from foldwise_engine.selection.signature import Signature


def _tails(settings: Params, task: Task) -> Tails:
    return describe_tails(settings, read_forced_places(settings["force"]))


def _signature(settings: Params, task: Task) -> Signature:
    return Signature(_tails(settings, task), settings["average"], settings["max_features"])


STEPS = {SelectTails: Known(_tails)}
LEARNERS = {SignatureClassifier: Known(_signature)}
SCORES: dict[object, Score] = {fisher_ratio: fisher_scores, fold_change: fold_change_scores}
