"""Cross-validating one estimator."""

from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from sklearn import get_config, model_selection
from sklearn.base import is_classifier
from sklearn.model_selection._split import GroupsConsumerMixin
from sklearn.utils.validation import indexable

from foldwise.cores import count_jobs
from foldwise.errors import InputError
from foldwise.model_selection.dispatch import cross_evaluate
from foldwise.model_selection.exact import configure
from foldwise.model_selection.fast_path import fit_on_split, make_dataset
from foldwise.model_selection.outputs import can_serve, respond
from foldwise.model_selection.scoring import make_scorer
from foldwise.model_selection.search import GridSearchCV, RandomizedSearchCV
from foldwise.model_selection.sheet import warn_if_unconverged
from foldwise.model_selection.task import Task
from foldwise.model_selection.translate import Translator
from foldwise.running import Running
from foldwise_engine.evaluate import evaluate
from foldwise_engine.plan import Candidate, Plan
from foldwise_engine.results import Unsupported
from foldwise_engine.status import UNCONVERGED

_SEARCHES = {
    model_selection.GridSearchCV: GridSearchCV,
    model_selection.RandomizedSearchCV: RandomizedSearchCV,
    GridSearchCV: GridSearchCV,
    RandomizedSearchCV: RandomizedSearchCV,
}


def _make_task(estimator: Any, X: Any, y: Any, groups: Any, cv: Any, params: Any) -> Task:
    X, y, groups = indexable(X, y, groups)
    splitter = model_selection.check_cv(cv, y, classifier=is_classifier(estimator))
    return Task(estimator, X, y, list(splitter.split(X, y, groups=groups)), params or {})


def _nest(
    search: Any, groups: Any, params: Any, n_jobs: int | None, running: dict[str, Any]
) -> tuple[Any, Any]:
    """A search is cross-validated one outer fold at a time, on the engine, with all the threads.

    Return the search and its fit parameters. An inner splitter that needs groups gets them.
    """
    search = _SEARCHES[type(search)](**search.get_params(deep=False) | running)
    search.n_jobs = max(count_jobs(n_jobs), count_jobs(search.n_jobs or 1))
    needs_groups = isinstance(search.cv, GroupsConsumerMixin) and groups is not None
    return search, {"groups": groups, **(params or {})} if needs_groups else params


def _is_routed(params: Any, groups: Any) -> bool:
    """Whether scikit-learn's metadata routing has something to deliver."""
    return get_config()["enable_metadata_routing"] and (bool(params) or groups is not None)


def cross_validate(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: Any = "2*n_jobs",
    return_train_score: bool = False,
    return_estimator: bool = False,
    return_indices: bool = False,
    error_score: Any = np.nan,
    **running: Any,
) -> dict[str, Any]:
    """Score an estimator on each split, by one metric or several.

    As `sklearn.model_selection.cross_validate`, except that `n_jobs=None` uses all cores and
    `scoring` takes the extra names of `foldwise.GridSearchCV`. Like the other calls here, it also
    takes that class's `memory`, `checkpoint`, `client` and `backend`.

    Returns
    -------
    dict
        Arrays with an entry per split: "fit_time", "score_time" and "test_<metric>", and on request
        "train_<metric>", "estimator" and "indices".
    """
    if not (error_score == "raise" or isinstance(error_score, Real)):
        raise InputError(f"error_score must be 'raise' or a number, not {error_score!r}.")
    scorer = make_scorer(estimator, scoring, error_score)
    if type(estimator) in _SEARCHES:
        estimator, params = _nest(estimator, groups, params, n_jobs, running)
        n_jobs, running = 1, {}
    options: dict[str, Any] = {
        "verbose": verbose,
        "pre_dispatch": pre_dispatch,
        "error_score": error_score,
        "return_train_score": return_train_score,
    }
    if _is_routed(params, groups):
        options |= {"n_jobs": count_jobs(n_jobs)}
        options |= {"return_estimator": return_estimator, "return_indices": return_indices}
        return model_selection.cross_validate(
            estimator, X, y, groups=groups, scoring=scorer, cv=cv, params=params, **options
        )

    task = _make_task(estimator, X, y, groups, cv, params)
    sheet = cross_evaluate(
        task, [{}], scorer, Running(n_jobs, **running), keep_estimator=return_estimator, **options
    )
    results: dict[str, Any] = {"fit_time": sheet.fit_time[0], "score_time": sheet.score_time[0]}
    if return_estimator:
        results["estimator"] = sheet.estimators or [
            configure(estimator, {})
            if (0, number) in sheet.failures
            else fit_on_split(task, {}, split)
            for number, split in enumerate(task.splits)
        ]
    if return_indices:
        results["indices"] = dict(
            zip(("train", "test"), zip(*task.folds, strict=True), strict=True)
        )
    for name in sheet.metric_names():
        for side, columns in sheet.metrics.items():
            if name in columns:
                results[f"{side}_{name}"] = columns[name][0]
    return results


def cross_val_score(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: Any = "2*n_jobs",
    error_score: Any = np.nan,
    **running: Any,
) -> Any:
    """Score an estimator on each split, by one metric. See `cross_validate`.

    Returns
    -------
    ndarray of shape (n_splits,)
    """
    if isinstance(scoring, list | tuple | set | dict):
        raise InputError("cross_val_score takes one metric. Use cross_validate for several.")
    return cross_validate(
        estimator,
        X,
        y,
        groups=groups,
        scoring={"score": make_scorer(estimator, scoring, error_score)},
        cv=cv,
        n_jobs=n_jobs,
        verbose=verbose,
        params=params,
        pre_dispatch=pre_dispatch,
        error_score=error_score,
        **running,
    )["test_score"]


def cross_val_predict(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: Any = "2*n_jobs",
    method: str = "predict",
    **running: Any,
) -> Any:
    """Each row's output from the model that was trained without it.

    As `sklearn.model_selection.cross_val_predict`, except that `n_jobs=None` uses all cores.

    Returns
    -------
    ndarray
        What `method` returns, in the order of X.
    """
    if type(estimator) in _SEARCHES:
        estimator, params = _nest(estimator, groups, params, n_jobs, running)
        n_jobs, running = 1, {}
    n_jobs = count_jobs(n_jobs)
    if not _is_routed(params, groups):
        task = _make_task(estimator, X, y, groups, cv, params)
        outputs = _predict_quickly(task, method, Running(n_jobs, **running))
        if outputs is not None:
            return outputs
        cv, groups = task.folds, None  # The splitter may be random, or spent.
    return model_selection.cross_val_predict(
        estimator,
        X,
        y,
        groups=groups,
        cv=cv,
        n_jobs=n_jobs,
        verbose=verbose,
        params=params,
        pre_dispatch=pre_dispatch,
        method=method,
    )


def _predict_quickly(task: Task, method: str, running: Running) -> Any:
    """None where scikit-learn must do it."""
    translator = Translator(task)
    candidate = translator({})
    if isinstance(candidate, Unsupported):
        return None
    if not isinstance(candidate, Candidate):
        raise candidate
    output = candidate.learner.output
    if not can_serve(output, (method,)):
        return None
    rows = np.concatenate([test for _, test in task.splits])
    if not np.array_equal(np.sort(rows), np.arange(len(task.labels))):
        raise InputError("cross_val_predict only works for partitions: each row tested once.")
    lacks_a_class = any(
        len(set(task.labels[train])) < len(task.classes) for train, _ in task.splits
    )
    if method != "predict" and lacks_a_class:
        return None

    plan = Plan([candidate], task.splits)
    with running.resuming(partial(task.digest, "predict")) as checkpoint:
        executor = replace(running.executor(), checkpoint=checkpoint)
        results = evaluate(make_dataset(task, translator), plan, executor, lambda _, fit: fit)
    for result in results:
        for error in result.errors.values():
            if isinstance(error, Unsupported):
                return None
            raise error
    warn_if_unconverged(np.array([result.status == UNCONVERGED for result in results]))
    scores = np.concatenate([result.scores[0] for result in results])
    predicted = np.concatenate([result.predicted[0] for result in results])
    return respond(method, output, task.classes, scores, predicted)[np.argsort(rows)]
