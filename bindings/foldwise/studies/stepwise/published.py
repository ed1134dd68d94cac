"""The paper's own protocol. Its figures are maxima over the very rows that they describe."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from foldwise.studies.stepwise.formula import fit_formula
from foldwise.studies.stepwise.options import Options
from foldwise.studies.stepwise.orders import PREPARATION, Frequency, draw_samples, every_order
from foldwise.studies.stepwise.risk_map import GRID, list_svms
from foldwise.tables import Table
from foldwise_engine.data import Split
from foldwise_engine.fold import Fold
from foldwise_engine.metrics import Metric
from foldwise_engine.procedures.search import Study, best_of

LABEL = (
    "Optimistic: each figure is the best of many on the same rows, and the SVM's variables were "
    "chosen on all of them."
)

_RS = Metric("spearman")


def count_fits(options: Options, n_splits: int) -> int:
    return n_splits * (options.max_order + len(GRID)) + options.bootstraps


def run_as_published(
    study: Study, splits: Sequence[Split], table: Table, prepared: Fold, options: Options
) -> dict[str, Any]:
    """Wald's statistic even under separation, no rebalancing, and no class weights."""
    if study.scheme.kind == "leave-one-out":
        splits = [Split(np.delete(prepared.train, test), test) for _, test in splits]
    candidates = every_order(options.max_order, "plain_wald")
    (by_order,) = study.rate(study.within("order").run(splits, candidates).held_out, [_RS])
    best = int(best_of(by_order, _RS))

    bagged = study.within("frequency").run(
        draw_samples(study, options.bootstraps), [candidates[best]]
    )
    frequency = Frequency.of([choices.of(0) for choices in bagged.choices], table)
    columns = np.array(next(iter(frequency.counts), prepared.columns[:1]))
    formula = fit_formula(table, replace(prepared, columns=columns), False, study.executor)

    narrow = study.data._replace(values=np.ascontiguousarray(table.values[:, columns]))
    svms = replace(study.within("svm"), data=narrow).run(splits, list_svms(PREPARATION, None))
    (by_svm,) = study.rate(svms.held_out, [_RS])
    winner = int(best_of(by_svm, _RS))
    return {
        "label": LABEL,
        "resampling": study.scheme.kind,
        "spearman_by_order": by_order.tolist(),
        "order": best + 1,
        "variables": formula.variables,
        "share": frequency.share(columns.tolist()),
        "formula": formula.text,
        "terms": formula.terms.to_dict("records"),
        "logistic": {"spearman": float(by_order[best])},
        "svm": {**GRID[winner], "spearman": float(by_svm[winner])},
    }
