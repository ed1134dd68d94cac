"""Running candidates on the engine, and scoring them."""

import time
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.model_selection._validation import _score
from sklearn.utils.metaestimators import _safe_split
from sklearn.utils.validation import _check_method_params, _check_sample_weight

from foldwise.model_selection.exact import configure, fit_exactly
from foldwise.model_selection.known.entry import Params
from foldwise.model_selection.scoring import find_metric, is_pooled, sign_of
from foldwise.model_selection.sheet import Sheet
from foldwise.model_selection.stand_in import StandIn
from foldwise.model_selection.task import Task
from foldwise.model_selection.translate import Translator
from foldwise.running import Running
from foldwise_engine.data import Dataset, Split
from foldwise_engine.evaluate import evaluate
from foldwise_engine.held_out import HeldOut
from foldwise_engine.jit import Floats, Ints
from foldwise_engine.metrics import Judge
from foldwise_engine.plan import Candidate, Plan
from foldwise_engine.results import SplitResult, Unsupported
from foldwise_engine.status import UNCONVERGED

_KEPT_BYTES = 512 << 20  # Held-out outputs beyond this are kept only if a scorer needs them.


def row_weights(task: Task, weights: Any) -> Floats | None:
    return None if weights is None else _check_sample_weight(weights, task.labels, dtype=np.float64)


def make_dataset(task: Task, translator: Translator) -> Dataset:
    """It has no features unless a translated candidate reads them: X may be text, for example."""
    weights = row_weights(task, task.fit_params.get(translator.weights_name))
    data = Dataset(np.empty((len(task.labels), 0)), task.labels, len(task.classes), weights)
    if not translator.reads_table:
        return data
    return data._replace(values=task.values, levels=task.levels.counts() if task.levels else None)


def fit_on_split(task: Task, params: Params, split: Split) -> Any:
    """A real fitted estimator for one candidate of the fast path."""
    estimator = configure(task.estimator, params)
    X, y = _safe_split(estimator, task.X, task.y, split.train)
    return fit_exactly(estimator, X, y, _check_method_params(task.X, task.fit_params, split.train))


class FastPath:
    """Fills a sheet's rows for the candidates that the engine knows."""

    def __init__(
        self, task: Task, sheet: Sheet, scorers: dict[str, Any], score_training_rows: bool
    ) -> None:
        self._task, self._sheet, self._scorers = task, sheet, scorers
        self._sides = ("test", "train") if score_training_rows else ("test",)
        self._metrics = {
            name: find_metric(scorer, task.classes) for name, scorer in scorers.items()
        }
        self._weights = row_weights(task, task.score_params.get("sample_weight"))

    def run(
        self,
        translator: Translator,
        candidates: dict[int, Candidate],
        params: list[Params],
        running: Running,
    ) -> None:
        task, sheet = self._task, self._sheet
        splits = {"test": task.splits, "train": [Split(train, train) for train, _ in task.splits]}
        tested = [
            Split(train, np.concatenate([splits[side][number].test for side in self._sides]))
            for number, (train, _) in enumerate(task.splits)
        ]
        indices = list(candidates)
        self._outputs = {index: candidates[index].learner.output for index in indices}
        self._is_logit = np.array([self._outputs.get(at) == "logit" for at in range(len(params))])
        n_classes, executor = len(task.classes), running.executor()
        kept_bytes = HeldOut.count_bytes(
            len(params), sum(len(test) for _, test in tested), n_classes
        )
        self._kept: dict[str, HeldOut] = {}
        if (
            kept_bytes <= min(_KEPT_BYTES, executor.budget / 4)
            or None in self._metrics.values()
            or any(map(is_pooled, self._scorers.values()))
        ):
            executor = executor.setting_aside(kept_bytes, "The held-out scores")
            for side in self._sides:
                self._kept[side] = HeldOut.blank(
                    task.labels, n_classes, splits[side], self._is_logit
                )
        for side in self._sides:
            for name in filter(self._metrics.get, self._metrics):
                sheet.column(side, name)
        data, plan = make_dataset(task, translator), Plan(list(candidates.values()), tested)
        with running.resuming(partial(task.digest, params, indices, self._sides)) as checkpoint:
            executor = replace(executor, checkpoint=checkpoint)
            reduced = evaluate(data, plan, executor, partial(self._reduce, np.array(indices)))
        errors = {
            (indices[place], number): found[place]
            for number, found in enumerate(reduced)
            for place in sorted(found)
        }
        for (index, _), error in errors.items():
            if isinstance(error, Unsupported):
                sheet.reasons[index] = str(error)
        for cell, error in errors.items():
            if cell[0] not in sheet.reasons:
                sheet.fail(cell, error)

        sheet.held_out = self._kept.get("test")
        for name, scorer in self._scorers.items():
            if is_pooled(scorer):
                pooled = self._kept["test"].pool(scorer.metric, self._weights)
                sheet.column("test", name)[indices] = sign_of(scorer.metric) * pooled[indices]
            elif self._metrics[name] is None:
                for number in range(len(tested)):
                    self._call_scorer(name, number, {at: params[at] for at in indices})

    def _reduce(self, indices: Ints, number: int, result: SplitResult) -> dict[int, Exception]:
        """Compute the engine's own metrics, on a worker."""
        task, sheet, started = self._task, self._sheet, time.perf_counter()
        split = task.splits[number]
        for side in self._sides:
            rows = getattr(split, side)
            part = slice(0, len(rows)) if side == "test" else slice(len(split.test), None)
            scores, predicted = result.scores[:, part], result.predicted[:, part]
            weights = None if self._weights is None else self._weights[rows]
            judge = Judge(
                task.labels[rows],
                scores,
                predicted,
                len(task.classes),
                weights,
                self._is_logit[indices],
            )
            for name, metric in self._metrics.items():
                if metric is not None:
                    sheet.column(side, name)[indices, number] = sign_of(metric) * judge(metric)
            if side in self._kept:
                self._kept[side].record(number, indices, scores, predicted)
        sheet.is_unconverged[indices, number] = result.status == UNCONVERGED
        sheet.fit_time[indices, number] = result.seconds
        sheet.score_time[indices, number] = (time.perf_counter() - started) / len(indices)
        return result.errors

    def _call_scorer(self, name: str, number: int, candidates: dict[int, Params]) -> None:
        """Score one split with a scorer that the engine lacks, on the caller's thread."""
        task, sheet, split = self._task, self._sheet, self._task.splits[number]
        has_all_classes = len(np.unique(task.labels[split.train])) == len(task.classes)
        for side, kept in self._kept.items():
            rows = getattr(split, side)
            X, y = _safe_split(task.estimator, task.X, task.y, rows, split.train)
            extras = _check_method_params(task.X, task.score_params, rows)
            if sheet.is_multimetric and not _takes_weights(self._scorers[name]):
                extras.pop("sample_weight", None)
            for index, params in candidates.items():
                if (index, number) in sheet.failures or index in sheet.reasons:
                    continue
                started, fit = time.perf_counter(), partial(fit_on_split, task, params, split)
                stored = (
                    self._outputs[index],
                    task.classes,
                    kept.scores[index, kept.entries(number)],
                    kept.predicted[index, kept.entries(number)],
                )
                model = StandIn(task.estimator, fit, X, *stored) if has_all_classes else fit()
                value = _score(model, X, y, self._scorers[name], extras, sheet.error_score)
                sheet.record(side, name, (index, number), value)
                sheet.score_time[index, number] += time.perf_counter() - started


def _takes_weights(scorer: Any) -> bool:
    return not hasattr(scorer, "_accept_sample_weight") or scorer._accept_sample_weight()
