"""Recursive feature elimination."""

from numbers import Integral
from typing import Any

from sklearn import feature_selection

from foldwise.model_selection.known.entry import Known, Params
from foldwise.model_selection.task import Task
from foldwise.selectors.elimination import RFE, RFECV
from foldwise.selectors.forcing import read_forced_places, require_room
from foldwise.selectors.linear_svm import describe_ranker, ranks_by_linear_svm
from foldwise_engine.data import ALL
from foldwise_engine.results import Unsupported
from foldwise_engine.selection.rfe import Eliminate, EliminatedSVM, EliminateToShare


def _step(settings: Params, task: Task) -> Eliminate | EliminateToShare:
    if not ranks_by_linear_svm(settings):
        raise Unsupported("the engine eliminates features only by the weights of a linear SVC")
    if settings["estimator"].max_iter >= 0:
        raise Unsupported("a step of the engine cannot report a fit that max_iter cut short")
    svm = describe_ranker(settings["estimator"], task.classes)
    forced, wanted = read_forced_places(settings.get("force")), settings["n_features_to_select"]
    if not isinstance(wanted, Integral):
        return EliminateToShare(wanted or 0.5, Eliminate(ALL, svm, settings["step"], forced))
    require_room(forced, int(wanted))
    return Eliminate(int(wanted), svm, settings["step"], forced)


def _learner(settings: Params, task: Task) -> EliminatedSVM:
    step, estimator = _step(settings, task), settings["estimator"]
    if estimator.probability is True or estimator.decision_function_shape == "ovo":
        raise Unsupported("the engine gives neither probabilities nor a score per pair of classes")
    return EliminatedSVM(step, describe_ranker(estimator, task.classes))


def _run_whole(settings: Params, task: Task) -> None:
    raise Unsupported("RFECV splits its rows itself, so it is fitted once for each outer split")


def _make_exact(part: Any) -> Any:
    if ranks_by_linear_svm(vars(part)):
        part.__class__ = RFE if type(part) is feature_selection.RFE else RFECV
        part.force = None
    return part


STEPS = {
    feature_selection.RFE: Known(_step, _make_exact),
    feature_selection.RFECV: Known(_run_whole, _make_exact),
    RFE: Known(_step),
}
LEARNERS = {feature_selection.RFE: Known(_learner, _make_exact), RFE: Known(_learner)}
