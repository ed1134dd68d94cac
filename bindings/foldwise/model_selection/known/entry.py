"""How the engine reads one class of estimator."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sklearn.utils.class_weight import compute_class_weight

from foldwise.model_selection.task import Task
from foldwise_engine.data import ClassWeight

Params = dict[str, Any]


@dataclass(frozen=True)
class Known:
    """An entry in the table of known classes. Lookup is by exact type: a subclass may differ."""

    # Gives the engine's step or learner for validated parameters, or raises Unsupported.
    describe: Callable[[Params, Task], Any]
    # Turns an unfitted object into one that fits as the engine does, for the refit.
    make_exact: Callable[[Any], Any] = lambda part: part
    takes_nominal: bool = False  # It reads a frame's categorical columns as levels.


def read_class_weight(class_weight: Any, task: Task) -> ClassWeight:
    if not isinstance(class_weight, dict):
        return class_weight
    return tuple(compute_class_weight(class_weight, classes=task.classes, y=task.classes))
