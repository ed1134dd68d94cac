"""The formula against other models, on the same splits and the same resamples of rows."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from foldwise_engine.held_out import HeldOut
from foldwise_engine.jit import Floats, Ints
from foldwise_engine.metrics import Metric
from foldwise_engine.procedures.calibration import calibrate
from foldwise_engine.procedures.correction import Corrected, Corrector
from foldwise_engine.procedures.search import Searched, Study

LOGISTIC, SVM = "Logistic", "SVM"

_RISK_GROUPS = 8


class Rival(NamedTuple):
    """A family's winner. Its estimates are corrected for that choice."""

    winner: int
    estimates: list[Corrected]  # The study's metric first.
    scores: Floats  # For each row, its mean while held out; NaN if it never was. Like the next.
    risks: Floats


def assess_family(study: Study, searched: Searched, family: Ints) -> Rival:
    """`study.candidates` are those that were searched, and `family` numbers some of them."""
    held_out, contenders = searched.held_out, searched.contenders(family)
    corrector = Corrector(held_out, study.units, study.metric, study.seed, study.executor)
    everyone = np.ones((1, len(study.units)))
    (winner,) = study.executor.call(lambda worker: corrector.pick(contenders, everyone, worker))
    metrics = list(dict.fromkeys([study.metric, Metric("spearman"), Metric("auc")]))
    scores = held_out.scores[winner]
    if held_out.is_logit[winner]:
        risks = special.expit(scores)
    else:
        risks = calibrate(study, corrector, contenders, winner).probabilities[:, 1]
    by_row = (_mean_by_row(held_out, each, len(study.units)) for each in (scores, risks))
    return Rival(int(winner), corrector.correct(contenders, metrics), *by_row)


def _mean_by_row(held_out: HeldOut, entries: Floats, n_rows: int) -> Floats:
    counts = np.bincount(held_out.rows, minlength=n_rows)
    return np.bincount(held_out.rows, entries, n_rows) / np.where(counts, counts, np.nan)


def tabulate_rivals(rivals: Mapping[str, Rival]) -> pd.DataFrame:
    """Each model's estimates, and its paired lead over the formula in the study's metric."""
    rows = []
    for model, rival in rivals.items():
        intervals = {each.metric.name: each.interval() for each in rival.estimates}
        if model != LOGISTIC:
            intervals["lead"] = rival.estimates[0].lead_over(rivals[LOGISTIC].estimates[0])
        cells = {
            name + end: value
            for name, interval in intervals.items()
            for end, value in zip(("", "_low", "_high"), interval, strict=True)
        }
        rows.append({"model": model, **cells})
    return pd.DataFrame(rows)


def group_by_risk(rivals: Mapping[str, Rival], sorter: str, labels: Ints) -> pd.DataFrame:
    """Equal groups in one model's order: the observed rate, and every model's mean risk."""
    scores = rivals[sorter].scores
    rows = np.argsort(scores, kind="stable")[: np.count_nonzero(~np.isnan(scores))]
    groups = np.array_split(rows, min(_RISK_GROUPS, len(rows)))
    sizes = np.array([len(group) for group in groups])
    rates = np.array([labels[group].mean() for group in groups])
    return pd.DataFrame(
        {
            "group": np.arange(1, len(groups) + 1),
            "rows": sizes,
            "observed": rates,
            "standard_error": np.sqrt(rates * (1 - rates) / sizes),
            **{name: [each.risks[at].mean() for at in groups] for name, each in rivals.items()},
        }
    )
