"""Sending each candidate down the fast path if it can go there, and the slow one if not."""

import warnings
from functools import cache
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics._scorer import _MultimetricScorer
from sklearn.utils.parallel import Parallel

from foldwise.cores import count_jobs
from foldwise.errors import InputError
from foldwise.model_selection.fast_path import FastPath
from foldwise.model_selection.known.entry import Params
from foldwise.model_selection.outputs import can_serve
from foldwise.model_selection.scoring import by_name, find_metric, is_pooled, response_methods
from foldwise.model_selection.sheet import Sheet
from foldwise.model_selection.slow_path import run_slowly
from foldwise.model_selection.task import Task
from foldwise.model_selection.translate import Translator
from foldwise.running import Running
from foldwise_engine.metrics import NEED_TWO_CLASSES, RANK_METRICS
from foldwise_engine.plan import Candidate
from foldwise_engine.results import Unsupported


def _check_metrics(task: Task, scorers: dict[str, Any]) -> None:
    """Refuse a metric that no fold can define, before any fitting."""
    if task.encoded is None or not is_classifier(task.estimator):
        if any(map(is_pooled, scorers.values())):
            raise InputError("Pooled metrics need a classifier and one column of class labels.")
        return
    if any(len(np.unique(task.labels[test])) > 1 for _, test in task.splits):
        return
    for scorer in scorers.values():
        metric = find_metric(scorer, task.classes)
        if metric is None or metric.name not in NEED_TWO_CLASSES or len(task.classes) < 2:
            continue
        if not is_pooled(scorer):
            raise InputError(
                f"No test fold holds more than one class, so the metric '{metric.name}' is "
                "undefined on all of them. Use stratified folds, or a pooled metric such as "
                "scoring='pooled_roc_auc' or 'pooled_matthews_corrcoef'."
            )
        if metric.name in RANK_METRICS:
            warnings.warn(
                "Each test fold holds one class, and leaving it out tilts the intercept against "
                f"it, so the pooled '{metric.name}' of a weak model is too low. Stratified folds "
                "avoid this, as does foldwise.assess(..., resampling='leave-one-out').",
                stacklevel=4,
            )


def cross_evaluate(
    task: Task,
    candidates: list[Params],
    scorer: Any,
    running: Running,
    *,
    verbose: int,
    pre_dispatch: Any,
    error_score: Any,
    return_train_score: bool,
    keep_estimator: bool = False,
) -> Sheet:
    """Fit and score every candidate on every split."""
    if not candidates or not task.folds:
        raise InputError("No fits were performed: there are no candidates, or no splits.")
    scorers = by_name(scorer)
    _check_metrics(task, scorers)
    sheet = Sheet(len(candidates), len(task.folds), list(scorers), error_score)
    sheet.is_multimetric = isinstance(scorer, _MultimetricScorer)

    responses = {response_methods(each) for each in scorers.values()}
    is_served = cache(lambda output: all(can_serve(output, methods) for methods in responses))
    translator, fast = Translator(task), {}
    for index, params in enumerate(candidates):
        outcome = translator(params)
        if isinstance(outcome, Unsupported):
            sheet.reasons[index] = str(outcome)
        elif not isinstance(outcome, Candidate):
            for number in range(len(task.folds)):
                sheet.fail((index, number), outcome)
        elif not is_served(outcome.learner.output):
            sheet.reasons[index] = "the scorer needs an output that the engine does not give here"
        else:
            fast[index] = outcome

    if fast:
        FastPath(task, sheet, scorers, return_train_score).run(
            translator, fast, candidates, running
        )
    if sheet.reasons and (running.checkpoint or running.client or running.backend != "cpu"):
        warnings.warn(
            f"{len(sheet.reasons)} candidates run through scikit-learn, on this machine's CPU and "
            f"with no checkpoint: {sheet.describe_path()[1]}.",
            stacklevel=3,
        )
    if sheet.reasons:
        run_slowly(
            task,
            sheet,
            scorer,
            {index: candidates[index] for index in sheet.reasons},
            Parallel(n_jobs=count_jobs(running.n_jobs), pre_dispatch=pre_dispatch),
            keep_estimator=keep_estimator,
            verbose=verbose,
            return_train_score=return_train_score,
        )
    sheet.close()
    return sheet
