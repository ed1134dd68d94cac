"""The gene signature of Saligan et al. (2014), with the whole procedure inside each split."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from foldwise.errors import InputError
from foldwise.studies.analysis import Advance, Analysis, Results
from foldwise.studies.assessment import Protocol
from foldwise.studies.call import call_study
from foldwise.tables import Table
from foldwise.tables.wording import count
from foldwise_engine.checkpoint import Checkpoint
from foldwise_engine.executor import Executor
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats
from foldwise_engine.learners.nearest_class import Average
from foldwise_engine.plan import Candidate, Selection
from foldwise_engine.prepare.imputing import Impute
from foldwise_engine.selection.expression import LogScale, Tails
from foldwise_engine.selection.signature import FittedSignature, Signature
from foldwise_engine.workers import Worker

_FEW = 10  # With fewer features than this past the tails, there is little left to shorten.


class Recipe(NamedTuple):
    """How a signature is found. `signature_study` describes the fields."""

    tails: tuple[float, float] | None = (0.5, 99.5)
    min_fisher: float = 0.25
    log_scale: LogScale = "auto"
    average: Average = "median"
    max_features: int | None = None

    def checked(self) -> Signature:
        if self.tails is not None and not 0 <= self.tails[0] <= self.tails[1] <= 100:
            raise InputError(f"The tails must be rising percentiles of 0 to 100, not {self.tails}.")
        if not 0 <= self.min_fisher < np.inf:
            raise InputError(f"The least Fisher ratio must be 0 or more, not {self.min_fisher}.")
        if self.log_scale not in (True, False, "auto"):
            raise InputError(f"log_scale must be True, False or 'auto', not {self.log_scale!r}.")
        if self.average not in ("median", "mean"):
            raise InputError(f"average must be 'median' or 'mean', not {self.average!r}.")
        if self.max_features is not None and self.max_features < 1:
            raise InputError(f"max_features must be at least 1, not {self.max_features}.")
        percentiles = None if self.tails is None else (self.tails[0], self.tails[1])
        tails = Tails(percentiles, self.min_fisher, self.log_scale)
        return Signature(tails, self.average, self.max_features)


class Details(NamedTuple):
    """What the figures show, all learned from every row."""

    fitted: FittedSignature
    values: Floats  # (n_rows, signature's length), with gaps filled.


@dataclass(frozen=True)
class _KeepSignature(Selection):
    """As a step, the signature is recorded for each split, which gives its stability."""

    method: Signature

    def apply(self, fold: Fold, worker: Worker) -> Fold:
        return replace(fold, columns=self.method.fit(fold, worker).signature)


class SignatureSearch(Analysis):
    name = "signature"

    def __init__(
        self,
        table: Table,
        protocol: Protocol,
        executor: Executor,
        recipe: Recipe,
        as_published: bool = False,
        comparisons: Sequence[tuple[str, str]] = (),
    ) -> None:
        if len(table.classes) > 2:
            raise InputError(
                f"A signature separates two classes, but {table.outcome} has "
                f"{len(table.classes)}. Name one as the event, with --event."
            )
        self._recipe, self._method, self._as_published = recipe, recipe.checked(), as_published
        # Without an imputer, the filter reads a wide table in place.
        self._filling = (Impute(),) if np.isnan(table.values.min(initial=0)) else ()
        # Given only a signature, the unfiltered method finds that same signature, and votes.
        voter = Signature(Tails(None, None), recipe.average)
        candidate = Candidate((*self._filling, _KeepSignature(self._method)), voter)
        protocol = replace(protocol, metric=protocol.metric or "accuracy")
        settings = [{"selector": "signature", "model": "vote"}]
        options = {**recipe._asdict(), "as_published": as_published}
        super().__init__(table, settings, [candidate], protocol, comparisons, executor, options)

    def extend(self, results: Results, checkpoint: Checkpoint | None, advance: Advance) -> None:
        steps, voter = results.final
        fold = self.prepare_all_rows(Candidate(self._filling, voter))
        fitted = self.executor.call(lambda worker: self._method.fit(fold, worker))
        # New rows may have gaps where these had none.
        results.final = Candidate((Impute(), steps[-1]), voter)
        results.details = Details(fitted, replace(fold, columns=fitted.signature).take(fold.train))
        ranking = self._tabulate_ranking(fold, fitted)
        results.tables |= {
            "signature": ranking.head(fitted.length),
            "ranking": ranking,
            "votes": self._tabulate_votes(results),
        }
        filtered, peak = fitted.filtered, float(fitted.curve.max())
        results.summary[self.name] = {
            "features": results.summary["best"]["features"],
            "fold_change": filtered.rule,
            "cuts": filtered.cuts,
            "passed_filter": len(filtered.ranking),
            "as_published": {"accuracy": peak} if self._as_published else None,
        }
        results.remarks += [
            describe_fold_change(results.summary),
            describe_filter(results.summary),
        ]
        if self._as_published:
            results.remarks.append(contrast_published(results.summary))

    def _tabulate_ranking(self, fold: Fold, fitted: FittedSignature) -> pd.DataFrame:
        columns, labels = fitted.ranking, self.table.labels
        places = np.searchsorted(fold.columns, columns)  # Imputing drops empty columns.
        values = replace(fold, columns=columns).take(fold.train)
        return pd.DataFrame(
            {
                "rank": np.arange(1, len(columns) + 1),
                "feature": [self.table.names[column] for column in columns],
                "fisher_ratio": fitted.filtered.fisher[places],
                "fold_change": fitted.filtered.fold_change[places],
                "mean_in_events": values[labels == 1].mean(axis=0),
                "mean_in_others": values[labels == 0].mean(axis=0),
                "optimistic_accuracy": fitted.curve,
            }
        )

    def _tabulate_votes(self, results: Results) -> pd.DataFrame:
        """Each row's vote by signatures found without it, averaged if it was held out again."""
        held_out, table = results.assessment.held_out, self.table
        entries = {
            "votes_for_event": held_out.scores[0],
            "share_correct": held_out.predicted[0] == held_out.labels,
        }
        votes = pd.DataFrame(entries).groupby(held_out.rows).mean().round(10)
        rows = votes.index.to_numpy()
        votes.insert(0, "outcome", np.array(table.classes)[table.labels[rows]])
        votes.insert(0, "sample", rows + 1 if table.ids is None else np.array(table.ids)[rows])
        return votes


def describe_fold_change(summary: dict[str, Any]) -> str:
    rule, event = summary["signature"]["fold_change"], summary["data"]["event"]
    if rule == "ratio":
        return f"Fold change is log2 of the mean in '{event}' over the mean in the other class."
    if rule == "skipped":
        return (
            "Fold change was skipped: raw values include negative ones, so a ratio of means has no "
            "meaning. The Fisher ratio decided alone."
        )
    reason = "are declared to be on a log scale"
    if summary["search"]["log_scale"] == "auto":
        reason = "are all small enough to be on a log scale (if they are not, use --raw-scale)"
    return (
        f"Fold change is the mean in '{event}' minus the mean in the other class, because the "
        f"values {reason}."
    )


def describe_filter(summary: dict[str, Any]) -> str:
    found = summary["signature"]
    test = f"a Fisher ratio above {summary['search']['min_fisher']:g}"
    if found["cuts"]:
        test += " and a fold change outside {:.3g} to {:.3g}".format(*found["cuts"])
    n_passed = found["passed_filter"]
    outcome = f"the signature keeps {len(found['features']):,}"
    if n_passed == 0:
        outcome = "the best Fisher ratio stands alone as the signature"
    hint = " With so few, consider --no-tails." if found["cuts"] and n_passed < _FEW else ""
    return f"On all rows, {count(n_passed, 'feature')} had {test}; {outcome}.{hint}"


def contrast_published(summary: dict[str, Any]) -> str:
    return (
        "As published (leaky: filtered and ranked on all rows, best length reported): accuracy "
        f"{summary['signature']['as_published']['accuracy']:.3f}. "
        f"The honest estimate is {summary['estimate']['accuracy'].value:.3f}."
    )


def signature_study(table: Table, *, as_published: bool = False, **options: Any) -> Results:
    """Find a short signature that separates two classes, and estimate its accuracy honestly.

    Filtering, ranking, shortening and voting are repeated inside each leave-one-out split.

    Parameters
    ----------
    table : Table
        From `foldwise.read_table`.
    as_published : bool
        Also report the paper's figure, the peak of the accuracy curve on all rows. That leaks.
    tails : (float, float) or None, default (0.5, 99.5)
        Keep fold changes at or beyond these percentiles. None keeps any.
    min_fisher : float, default 0.25
        Keep Fisher ratios above this.
    log_scale : bool or "auto", default "auto"
        Whether the values are logarithms. "auto" says so if all are under 32 in size.
    average : {"median", "mean"}, default "median"
        Of a row's distances to a class.
    max_features : int, optional
        The longest signature to try.
    **options
        The keywords of `foldwise.assess` from `metric` on.

    Returns
    -------
    Results
        ``summary["signature"]`` holds the signature and how fold change was taken. ``tables``
        holds "signature", "ranking" and "votes".
    """
    recipe = Recipe(**{name: options.pop(name) for name in Recipe._fields if name in options})
    options = {"resampling": "leave-one-out"} | options
    return call_study(SignatureSearch, table, options, recipe=recipe, as_published=as_published)
