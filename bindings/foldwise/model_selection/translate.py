"""Turning each candidate's scikit-learn objects into the engine's steps and settings.

Nothing is cloned, and each distinct setting is read and validated once.
"""

import math
from collections.abc import Callable, Hashable
from numbers import Real
from typing import Any

from scipy import sparse
from sklearn import get_config, svm
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.utils._param_validation import validate_parameter_constraints
from sklearn.utils.class_weight import compute_class_weight

from foldwise.errors import InputError
from foldwise.estimators.svc import SVC, describe_svm, require_square
from foldwise.model_selection.external import wrap_kernel, wrap_score_function, wrap_transformer
from foldwise.model_selection.task import Task
from foldwise.selectors.anova import anova_f
from foldwise_engine import plan
from foldwise_engine.plan import SVM, Candidate, Step

Params = dict[str, Any]


class Unknown(Exception):
    """The engine cannot run a candidate, so scikit-learn will. The message says why."""


def _imputer(settings: Params) -> Step | None:
    missing, fill = settings["missing_values"], settings["fill_value"] or 0.0
    is_plain = isinstance(missing, Real) and math.isnan(missing) and not settings["add_indicator"]
    if is_plain and not callable(settings["strategy"]) and isinstance(fill, Real):
        return plan.Impute(settings["strategy"], float(fill), settings["keep_empty_features"])
    return None


def _range_scaler(settings: Params) -> Step | None:
    low, high = settings["feature_range"]
    return None if settings["clip"] or low >= high else plan.ScaleRange(low, high)


def _robust_scaler(settings: Params) -> Step | None:
    low, high = settings["quantile_range"]
    if settings["unit_variance"] or not 0 <= low <= high <= 100:
        return None
    quantiles = low / 100, high / 100
    return plan.ScaleRobustly(settings["with_centering"], settings["with_scaling"], quantiles)


# Each gives None for settings that the engine lacks. A subclass may differ, so it is not found.
_KNOWN: dict[type, Callable[[Params], Step | None]] = {
    SimpleImputer: _imputer,
    StandardScaler: lambda settings: plan.Standardise(settings["with_mean"], settings["with_std"]),
    MinMaxScaler: _range_scaler,
    MaxAbsScaler: lambda settings: None if settings["clip"] else plan.ScaleMagnitude(),
    RobustScaler: _robust_scaler,
}


def _identify(params: Params) -> tuple[Any, ...]:
    """Equal for equal plain values, and for the very same objects."""
    return tuple(
        (name, type(value), value if isinstance(value, str | int | float) else id(value))
        for name, value in params.items()
    )


class Translator:
    """Translates the candidates of one task. They must stay alive while it does."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._is_pipeline = type(task.estimator) is Pipeline
        self._parts = dict(task.estimator.steps) if self._is_pipeline else {"": task.estimator}
        self._last = next(reversed(self._parts), "")
        self._memory: dict[Hashable, Any] = {}
        self.weights_name = f"{self._last}__sample_weight" if self._is_pipeline else "sample_weight"
        self.runs_foreign_code = False

    def __call__(self, params: Params) -> Candidate | Exception:
        """The candidate; or Unknown; or the error that fitting it would raise."""
        final: Params = {}
        front: Params = {}
        for name, value in params.items():
            is_final = not self._is_pipeline or name.partition("__")[0] == self._last
            (final if is_final else front)[name] = value
        try:
            learner, kernel = self._once(("final", _identify(final)), self._learner, final)
            key = "front", _identify(front), kernel if isinstance(kernel, str) else id(kernel)
            return Candidate(self._once(key, self._steps, front, kernel), learner)
        except (Unknown, TypeError, ValueError) as error:
            return error

    def _once(self, key: Hashable, make: Callable[..., Any], *arguments: Any) -> Any:
        if key not in self._memory:
            self._memory[key] = make(*arguments)
        return self._memory[key]

    def _part(self, name: str, params: Params) -> tuple[Any, Params]:
        """A pipeline's step as a candidate has it, and the parameters that it changes there."""
        return params.get(name, self._parts[name]), self._within(name, params)

    def _within(self, name: str, params: Params) -> Params:
        prefix = f"{name}__" if self._is_pipeline else ""
        return {key[len(prefix) :]: params[key] for key in params if key.startswith(prefix)}

    def _settings(self, part: Any, changes: Params) -> Params:
        settings = self._once(("params", id(part)), part.get_params, False)
        if not changes.keys() <= settings.keys():
            raise Unknown(f"{type(part).__name__} lacks one of the parameters {list(changes)}")
        self._once(("valid", id(part), *changes), self._validate, part, settings, changes)
        for name, value in changes.items():
            change = {name: value}
            self._once(("value", id(part), _identify(change)), self._validate, part, change, {})
        return settings | changes

    @staticmethod
    def _validate(part: Any, settings: Params, skipped: Params) -> None:
        checked = {name: value for name, value in settings.items() if name not in skipped}
        validate_parameter_constraints(part._parameter_constraints, checked, type(part).__name__)

    def _learner(self, params: Params) -> tuple[SVM, Any]:
        """The SVM, and its kernel if that is a callable or precomputed, or else ""."""
        task = self._task
        part, changes = self._part(self._last, params)
        if type(part) not in (svm.SVC, SVC):
            raise Unknown(f"the engine does not know {type(part).__name__}")
        if task.encoded is None:
            raise Unknown("y is not one column of class labels")
        self._check_fit_params()
        settings = self._settings(part, changes)
        if settings["decision_function_shape"] == "ovo" and len(task.classes) > 2:
            raise Unknown("the engine gives a score per class, not decision_function_shape='ovo'")
        weights = settings["class_weight"]
        if isinstance(weights, dict):
            weights = self._once(("weights", id(weights)), self._weigh_classes, weights)
        kernel = settings["kernel"]
        is_given = callable(kernel) or kernel == "precomputed"
        return describe_svm(settings, weights), kernel if is_given else ""

    def _weigh_classes(self, weights: dict[Any, float]) -> tuple[float, ...]:
        classes = self._task.classes
        return tuple(compute_class_weight(weights, classes=classes, y=classes))

    def _check_fit_params(self) -> None:
        for name in self._task.fit_params:
            if self._is_pipeline and get_config()["enable_metadata_routing"]:
                raise Unknown("the engine does not route metadata within a pipeline")
            owner = name.partition("__")[0]
            if name != self.weights_name and (owner not in self._parts or owner == self._last):
                raise Unknown(f"the engine does not know the fit parameter '{name}'")

    def _steps(self, params: Params, kernel: Any) -> tuple[Step, ...]:
        """Known steps run in the engine if all are known. A last selection always does."""
        task = self._task
        if any(name.partition("__")[0] not in self._parts for name in params):
            raise Unknown(f"one of the parameters {list(params)} belongs to no step")
        parts = [(name, *self._part(name, params)) for name in list(self._parts)[:-1]]
        parts = [entry for entry in parts if entry[1] is not None and not _is_passthrough(entry[1])]
        is_dense = not sparse.issparse(task.X) and not hasattr(task.X, "sparse")
        if is_dense and not kernel:
            known = [self._known(*entry, is_dense=True) for entry in parts]
            if None not in known:
                task.values  # noqa: B018  Unusable features fail these candidates alone.
                return tuple(step for step in known if step is not None)

        ends_in_selection = not kernel and parts and type(parts[-1][1]) is SelectKBest
        selection = self._known(*parts[-1], is_dense=False) if ends_in_selection else None
        steps = [self._external(*entry) for entry in (parts[:-1] if selection else parts)]
        if callable(kernel):
            steps.append(self._once(("kernel", id(kernel)), wrap_kernel, task, kernel))
        if steps:
            self.runs_foreign_code = True
        elif kernel:
            require_square(task.values)
        else:
            task.values  # noqa: B018
        return (*steps, selection) if selection else tuple(steps)

    def _external(self, name: str, part: Any, changes: Params) -> Step:
        key = "external", name, id(part), _identify(changes)
        fit_params = self._within(name, self._task.fit_params)
        return self._once(key, wrap_transformer, self._task, part, changes, fit_params)

    def _known(self, name: str, part: Any, changes: Params, is_dense: bool) -> Step | None:
        if self._within(name, self._task.fit_params):
            return None
        if type(part) is not SelectKBest:
            describe = _KNOWN.get(type(part))
            return describe(self._settings(part, changes)) if describe else None
        settings = self._settings(part, changes)
        k, function = settings["k"], settings["score_func"]
        if k == 0:
            raise InputError("SelectKBest(k=0) leaves no feature to learn from.")
        k = plan.ALL if k == "all" else int(k)
        if function is f_classif and is_dense:
            return plan.Top(k)
        self.runs_foreign_code = True
        function = anova_f if function is f_classif else function
        key = "score", id(function)
        return plan.Top(k, self._once(key, wrap_score_function, self._task, function))


def _is_passthrough(part: Any) -> bool:
    return isinstance(part, str) and part == "passthrough"
