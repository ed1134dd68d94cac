"""Turning each candidate's scikit-learn objects into the engine's steps and learner.

Nothing is cloned, and each distinct setting is read once.
"""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

from scipy import sparse
from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from foldwise.estimators.svc import require_square
from foldwise.model_selection.exact import configure
from foldwise.model_selection.external import wrap_conversion, wrap_kernel, wrap_transformer
from foldwise.model_selection.known import LEARNERS, STEPS
from foldwise.model_selection.known.entry import Params
from foldwise.model_selection.task import Task
from foldwise.parameters import PLAIN, check_settings
from foldwise_engine.plan import Candidate, Learner, Selection, Step
from foldwise_engine.results import Unsupported


class _Part(NamedTuple):
    """A pipeline's step as one candidate has it."""

    name: str
    estimator: Any
    changes: Params


def _identify(params: Params, names: Iterable[str]) -> tuple[Any, ...]:
    """Equal for equal plain values, and for the very same objects."""
    key: tuple[Any, ...] = ()
    for name in names:
        value = params[name]
        key += name, type(value), value if type(value) in PLAIN else id(value)
    return key


class Translator:
    """Translates the candidates of one task. They must stay alive while it does."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._is_pipeline = type(task.estimator) is Pipeline
        self._parts = dict(task.estimator.steps) if self._is_pipeline else {"": task.estimator}
        self._last = next(reversed(self._parts), "")
        self._memory: dict[Hashable, Any] = {}
        self.reads_table = False  # Whether the engine reads X itself for some candidate.
        self.weights_name = f"{self._last}__sample_weight" if self._is_pipeline else "sample_weight"

    def __call__(self, params: Params) -> Candidate | Exception:
        """The candidate; or Unsupported, with the reason; or the error that its fit would raise."""
        final, front = self._once(("names", *params), self._divide, params)
        try:
            learner, *needs = self._once(("final", _identify(params, final)), self._learner, params)
            key = "front", _identify(params, front), id(needs[0]), needs[1]
            return Candidate(self._once(key, self._steps, params, *needs), learner)
        except (TypeError, ValueError) as error:
            return error

    def _once(self, key: Hashable, make: Callable[..., Any], *arguments: Any) -> Any:
        found = self._memory.get(key)
        return self._memory.setdefault(key, make(*arguments)) if found is None else found

    def _divide(self, params: Params) -> tuple[list[str], list[str]]:
        """The names that belong to the last step, and the others."""
        final = [n for n in params if not self._is_pipeline or n.partition("__")[0] == self._last]
        return final, [name for name in params if name not in final]

    def _part(self, name: str, params: Params) -> _Part:
        return _Part(name, params.get(name, self._parts.get(name)), self._within(name, params))

    def _within(self, name: str, params: Params) -> Params:
        prefix = f"{name}__" if self._is_pipeline else ""
        return {key[len(prefix) :]: params[key] for key in params if key.startswith(prefix)}

    def _settings(self, part: _Part) -> Params:
        _, estimator, changes = part
        settings = self._once(("params", id(estimator)), estimator.get_params, False)
        if changes.keys() <= settings.keys():
            settings = settings | changes
        else:  # Some reach into a nested estimator, or nowhere.
            try:
                settings = configure(estimator, changes).get_params(False)
            except ValueError as error:
                raise Unsupported(str(error)) from error
        check_settings(type(estimator), settings)
        return settings

    def _learner(self, params: Params) -> tuple[Learner, Any, bool]:
        """The learner; its kernel, if callable or precomputed; and whether it reads levels."""
        part = self._part(self._last, params)
        known = LEARNERS.get(type(part.estimator))
        if known is None:
            raise Unsupported(f"the engine does not know {type(part.estimator).__name__}")
        if self._task.encoded is None:
            raise Unsupported("y is not one column of class labels")
        for name in self._task.fit_params:
            self._check_fit_param(name, part)
        settings = self._settings(part)
        kernel = settings.get("kernel")
        given = kernel if callable(kernel) else "precomputed" if kernel == "precomputed" else None
        return known.describe(settings, self._task), given, known.takes_nominal

    def _check_fit_param(self, name: str, last: _Part) -> None:
        if self._is_pipeline and get_config()["enable_metadata_routing"]:
            raise Unsupported("the engine does not route metadata within a pipeline")
        owner = name.partition("__")[0]
        is_weights = name == self.weights_name and has_fit_parameter(
            last.estimator, "sample_weight"
        )
        if not is_weights and (owner not in self._parts or owner == self._last):
            raise Unsupported(f"the engine does not know the fit parameter '{name}'")

    def _steps(self, params: Params, kernel: Any, takes_nominal: bool) -> tuple[Step, ...]:
        """Steps run in the engine if it knows them all. Otherwise only a last selection does."""
        task = self._task
        _, front = self._divide(params)
        if any(name.partition("__")[0] not in self._parts for name in front):
            raise Unsupported(f"one of the parameters {front} belongs to no step")
        parts = [self._part(name, params) for name in list(self._parts)[:-1]]
        parts = [part for part in parts if not _is_passthrough(part.estimator)]
        known = [None if kernel else self._known(part) for part in parts]
        reads_table = None not in known and not callable(kernel)
        if reads_table and task.levels is not None:
            reads_table = takes_nominal and all(
                STEPS[type(p.estimator)].takes_nominal for p in parts
            )
        if reads_table and sparse.issparse(task.values):
            reads_table = len(parts) <= 1 and all(isinstance(step, Selection) for step in known)
        if reads_table:
            if kernel:
                require_square(task.values)
            self.reads_table = True
            return tuple(filter(None, known))

        is_shared = bool(known) and isinstance(known[-1], Selection)
        if is_shared and task.levels is not None:
            is_shared = not STEPS[type(parts[-1].estimator)].takes_nominal
        steps = [self._external(part) for part in (parts[:-1] if is_shared else parts)]
        if callable(kernel):
            steps.append(self._once(("kernel", id(kernel)), wrap_kernel, task, kernel))
        steps = steps or [self._once("conversion", wrap_conversion, task)]
        return (*steps, *filter(None, known[-1:])) if is_shared else tuple(steps)

    def _external(self, part: _Part) -> Step:
        key = "external", part.name, id(part.estimator), _identify(part.changes, part.changes)
        fit_params = self._within(part.name, self._task.fit_params)
        return self._once(key, wrap_transformer, self._task, *part[1:], fit_params)

    def _known(self, part: _Part) -> Step | None:
        known = STEPS.get(type(part.estimator))
        if known is None or self._within(part.name, self._task.fit_params):
            return None
        try:
            return known.describe(self._settings(part), self._task)
        except Unsupported:
            return None


def _is_passthrough(estimator: Any) -> bool:
    return estimator is None or (isinstance(estimator, str) and estimator == "passthrough")
