"""Running candidates through scikit-learn, one fit at a time."""

from itertools import product
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection._validation import _fit_and_score
from sklearn.utils.metaestimators import _safe_split
from sklearn.utils.parallel import Parallel, delayed

from foldwise.model_selection.fast_path import row_weights
from foldwise.model_selection.known.entry import Params
from foldwise.model_selection.scoring import OwnScorer, by_name, is_pooled, sign_of
from foldwise.model_selection.sheet import Sheet
from foldwise.model_selection.task import Task
from foldwise_engine.held_out import HeldOut


def _fit(
    estimator: Any,
    X: Any,
    y: Any,
    pooled: dict[str, OwnScorer],
    classes: Any,
    keep_estimator: bool,
    **options: Any,
) -> dict[str, Any]:
    result = _fit_and_score(estimator, X, y, return_times=True, return_estimator=True, **options)
    if pooled and result["fit_error"] is None:
        rows, _ = _safe_split(estimator, X, y, options["test"], options["train"])
        result["outputs"] = {
            name: pooled[name].respond(estimator, rows, classes) for name in pooled
        }
    if not keep_estimator:
        del result["estimator"]
    return result


def run_slowly(
    task: Task,
    sheet: Sheet,
    scorer: Any,
    candidates: dict[int, Params],
    parallel: Parallel,
    **options: Any,
) -> None:
    """Fill a sheet's rows for these candidates."""
    pooled = {name: each for name, each in by_name(scorer).items() if is_pooled(each)}
    cells = list(product(candidates, range(len(task.folds))))
    results = parallel(
        delayed(_fit)(
            clone(task.estimator),
            task.X,
            task.y,
            pooled,
            task.classes if pooled else None,
            scorer=scorer,
            train=task.folds[number][0],
            test=task.folds[number][1],
            parameters=candidates[index],
            fit_params=task.fit_params,
            score_params=task.score_params,
            error_score=sheet.error_score,
            **options,
        )
        for index, number in cells
    )
    for cell, result in zip(cells, results, strict=True):
        sheet.fit_time[cell], sheet.score_time[cell] = result["fit_time"], result["score_time"]
        if "estimator" in result:
            sheet.estimators.append(result["estimator"])
        if result["fit_error"] is not None:
            sheet.failures[cell] = result["fit_error"]
            continue
        for side in sheet.metrics:
            if f"{side}_scores" in result:
                sheet.record(side, "score", cell, result[f"{side}_scores"])

    for name, each in pooled.items():
        n_classes, indices = len(task.classes), list(candidates)
        held_out = HeldOut.blank(
            task.labels, n_classes, task.splits, np.zeros(sheet.shape[0], bool)
        )
        for (index, number), result in zip(cells, results, strict=True):
            if "outputs" in result:
                held_out.record(number, index, *result["outputs"][name])
        weights = row_weights(task, task.score_params.get("sample_weight"))
        by_split = sign_of(each.metric) * held_out.pool(each.metric, weights)
        sheet.column("test", name)[indices] = by_split[indices]
