"""The support vector classifier."""

from typing import Any

from sklearn import svm

from foldwise.estimators.svc import SVC, describe_svm
from foldwise.model_selection.known.entry import Known, Params, read_class_weight
from foldwise.model_selection.task import Task
from foldwise_engine.learners.svm.batch import SVM
from foldwise_engine.results import Unsupported


def _describe(settings: Params, task: Task) -> SVM:
    if settings["decision_function_shape"] == "ovo" and len(task.classes) > 2:
        raise Unsupported("the engine gives a score per class, not decision_function_shape='ovo'")
    return describe_svm(settings, read_class_weight(settings["class_weight"], task))


def _make_exact(part: Any) -> SVC:
    """LIBSVM might never finish a candidate that the engine solved, or land elsewhere."""
    part.__class__ = SVC  # The subclass adds no state, and this keeps metadata requests.
    return part


LEARNERS = {svm.SVC: Known(_describe, _make_exact), SVC: Known(_describe)}
