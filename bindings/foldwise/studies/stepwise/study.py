"""The whole protocol. The search holds the formula at each order, and the rest is compared with it.

The SVM is a search of its own. In one search with the formula it could win at another order, and
the headline would then describe a model that is not the one handed over.
"""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from foldwise.errors import InputError
from foldwise.studies.analysis import Advance, Analysis, Results
from foldwise.studies.assessment import Protocol
from foldwise.studies.components import principal_components
from foldwise.studies.stepwise import orders, published, risk_map, rivals
from foldwise.studies.stepwise.exploration import spearman_matrix
from foldwise.studies.stepwise.formula import fit_formula, unpenalised
from foldwise.studies.stepwise.options import Options, choose_resampling
from foldwise.studies.stepwise.wording import describe_estimate, list_remarks
from foldwise.tables import Table
from foldwise_engine.checkpoint import Checkpoint
from foldwise_engine.executor import Executor
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Flags, Floats
from foldwise_engine.metrics import Metric
from foldwise_engine.plan import Candidate
from foldwise_engine.procedures.model_order import INFORMATION, StepwiseByInformation
from foldwise_engine.procedures.search import SPLITS, Searched, Study
from foldwise_engine.results import FitError
from foldwise_engine.splits import Scheme, count_by_unit, draw_splits

_COMPONENTS = 10


class Details(NamedTuple):
    components: tuple[Floats, Floats]  # Scores and shares of the variance.
    risk_map: risk_map.RiskMap


def _list_candidates(options: Options) -> tuple[list[dict[str, Any]], list[Candidate]]:
    """Lower orders come first, and so win ties."""
    tops = [options.order] if options.order else range(1, options.max_order + 1)
    settings = [{"selector": options.entry, "top": top, "model": "logistic"} for top in tops]
    learner = unpenalised(options.firth)
    if options.order in INFORMATION:
        step = StepwiseByInformation(options.max_order, options.order, options.criterion)
        return settings, [Candidate((*orders.PREPARATION, step), learner)]
    return settings, [Candidate(orders.selecting(top, options.criterion), learner) for top in tops]


def _list_converged(results: Results) -> Flags:
    return results.assessment.leaderboard["converged"].sort_index().to_numpy()


class StepwiseStudy(Analysis):
    """`resampling` replaces the protocol's; None picks what suits the table's size."""

    name = "stepwise"

    def __init__(
        self,
        table: Table,
        protocol: Protocol,
        executor: Executor,
        options: Options,
        resampling: str | None,
        dvhs: Any,
        comparisons: Sequence[tuple[str, str]],
    ) -> None:
        self.options = options = options.settled(table)
        if resampling is None:
            resampling, note = choose_resampling(table, options, protocol)
            table = replace(table, notes=[*table.notes, note]) if note else table
        protocol = replace(protocol, resampling=resampling, metric=protocol.metric or "spearman")
        self._dose = None
        if dvhs is not None:
            from foldwise.studies.stepwise.dose_models import DoseModels  # Needs scikit-learn.

            self._dose = DoseModels(table, dvhs, options.endpoint)
        elif options.endpoint:
            raise InputError("The endpoint is for the dose models, which need DVHs.")
        described = asdict(options) | {"dvhs": self._dose and self._dose.digest()}
        listed = _list_candidates(options)
        super().__init__(table, *listed, protocol, comparisons, executor, described)
        self._plan(listed[1])

    def _plan(self, candidates: list[Candidate]) -> None:
        """Draw every further split, and count the fits."""
        protocol, options, labels = self.experiment.protocol, self.options, self.data.labels
        units = np.arange(len(labels)) if self.table.groups is None else self.table.groups
        n_rarest = int(np.count_nonzero(count_by_unit(labels, units), axis=0).min())
        if n_rarest < 3:
            raise InputError("Bootstrap samples need each class in at least 3 rows or groups.")
        kind: Any = protocol.resampling
        scheme, metric = Scheme(kind, protocol.folds, protocol.repeats or 1), str(protocol.metric)
        self._study = Study(
            self.data, units, candidates, Metric(metric), scheme, protocol.seed, self.executor
        )
        schemes = {"folds": Scheme("folds", min(protocol.folds, n_rarest))} | {kind: scheme}
        self._splits = {
            name: draw_splits(schemes[name], labels, units, [protocol.seed, SPLITS])
            for name in dict.fromkeys([kind, "folds"])
        }
        n_splits, n_dose = self.experiment.n_splits, len(self._dose.names) if self._dose else 0
        n_paths = sum(map(len, self._splits.values())) + 2 * options.bootstraps + 1
        n_paths -= 0 if options.order else n_splits
        self.n_fits += n_paths * options.max_order + n_splits * (len(risk_map.GRID) + n_dose) + 1
        self.n_fits += options.as_published * published.count_fits(options, n_splits)
        self.inputs["search"]["fits"] = self.n_fits

    def extend(self, results: Results, checkpoint: Checkpoint | None, advance: Advance) -> None:
        executor = replace(self.executor, checkpoint=checkpoint)
        study = replace(self._study, executor=executor, advance=advance).within("stepwise")
        table, options = self.table, self.options
        selected = self.prepare_all_rows(results.final)
        prepared = self.prepare_all_rows(results.final._replace(steps=orders.PREPARATION))
        formula = fit_formula(table, selected, options.firth, self.executor)
        components = principal_components(table.values, _COMPONENTS)
        results.tables["spearman"] = spearman_matrix(table, selected.columns.tolist())
        results.tables |= {"formula": formula.terms, "influential_rows": formula.influential}
        results.summary[self.name] = found = {
            "estimated": describe_estimate(options),
            "order": len(selected.columns),
            "variables": formula.variables,
            "formula": formula.text,
            "is_finite": formula.is_finite,
            "terms": formula.terms.to_dict("records"),
            "influential_rows": formula.influential.to_dict("records"),
            "explained_variance": components[1].tolist(),
        }
        try:
            found |= self._weigh_orders(study, results, prepared, selected)
            comparison, surface = self._compare_models(study, results, selected)
        except FitError as error:
            raise InputError(str(error)) from error
        found |= comparison
        found["as_published"] = None
        if options.as_published:
            splits = self._splits[study.scheme.kind]
            found["as_published"] = published.run_as_published(
                study.within("published"), splits, table, prepared, options
            )
        results.details = Details(components, surface)
        results.remarks += list_remarks(results.summary)

    def _weigh_orders(
        self, study: Study, results: Results, prepared: Fold, selected: Fold
    ) -> dict[str, Any]:
        """Every criterion of order, and model frequency, which shares the .632's samples."""
        options, names, order = self.options, self.table.names, len(selected.columns)
        candidates, resampled = orders.every_order(options.max_order, options.criterion), {}
        for kind, splits in self._splits.items():
            held_out = results.assessment.held_out
            if options.order or kind != study.scheme.kind:
                held_out = study.within(kind).run(splits, candidates).held_out
            resampled[kind] = study.rate(held_out, [study.metric])[0, : options.max_order]
        samples = orders.draw_samples(study, 2 * options.bootstraps)
        bagged = study.within("samples").run(samples, candidates)
        resampled[".632"] = orders.blend_632(study, bagged, candidates)
        criteria = orders.tabulate_orders(study, prepared, names, options.criterion, resampled)

        chosen = [choices.of(order - 1) for choices in bagged.choices[: options.bootstraps]]
        frequency = orders.Frequency.of(chosen, self.table)
        frame = frequency.frame(names)
        results.tables |= {"orders": criteria, "model_frequency": frame}
        preferred = orders.preferred_orders(study, criteria)
        best, converged = preferred[study.scheme.kind], _list_converged(results)
        is_passed_over = not options.order and converged.any() and not converged[best - 1]
        return {
            "preferred_orders": preferred,
            "passed_over": best if is_passed_over else None,
            "frequency": {
                "samples": frequency.n_samples,
                "share": frequency.share(selected.columns.tolist()),
                "commonest": frame.head().to_dict("records"),
            },
        }

    def _compare_models(
        self, study: Study, results: Results, selected: Fold
    ) -> tuple[dict[str, Any], risk_map.RiskMap]:
        """The SVM follows the formula's steps, so each split chooses its variables anew."""
        splits, labels = self._splits[study.scheme.kind], self.data.labels
        converged = _list_converged(results)
        formulas = Searched(results.assessment.held_out, converged, [], [])
        models = {rivals.LOGISTIC: rivals.assess_family(study, formulas, np.arange(len(converged)))}

        svms = risk_map.list_svms(results.final.steps, "balanced")
        searched = study.within("svm").run(splits, svms)
        tuning = replace(study, candidates=svms)
        models[rivals.SVM] = svm = rivals.assess_family(tuning, searched, np.arange(len(svms)))
        grid = pd.DataFrame(risk_map.GRID).assign(converged=searched.converged)
        grid[study.metric.name] = study.rate(searched.held_out, [study.metric])[0]
        surface = risk_map.draw_map(study.within("map"), selected, svms[svm.winner].learner)

        if self._dose:
            searched = self._dose.run(study.within("dose"), splits)
            for index, name in enumerate(self._dose.names):
                models[name] = rivals.assess_family(study, searched, np.array([index]))
        sorter = max(models, key=lambda name: models[name].estimates[0].value)
        tables = {
            "risk_regions": risk_map.count_regions(svm.scores, surface.fitted, labels),
            "models": rivals.tabulate_rivals(models),
            "risk_groups": rivals.group_by_risk(models, sorter, labels),
        }
        results.tables |= {"svm_grid": grid, **tables}
        return {
            "svm": risk_map.GRID[svm.winner] | {"converged": bool(grid["converged"][svm.winner])},
            "dose_models": self._dose
            and {"parameters": self._dose.parameters, "doubts": self._dose.doubts},
            "sorted_by": sorter,
            **{name: frame.to_dict("records") for name, frame in tables.items()},
        }, surface
