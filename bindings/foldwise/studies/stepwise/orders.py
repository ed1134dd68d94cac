"""Model order by each criterion, and model frequency over bootstrap samples."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from foldwise.studies.candidates import preparation
from foldwise.studies.stepwise.exploration import rank_correlations
from foldwise.tables import Table
from foldwise_engine.data import Split
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats, Ints
from foldwise_engine.plan import Candidate, Step
from foldwise_engine.procedures.model_order import (
    COALESCED_SETS,
    INFORMATION,
    FeatureSet,
    LogisticPrefixes,
    StepwiseUntilSeparated,
    coalesce,
    count_sets,
    count_useful,
    mean_over_splits,
    penalise,
)
from foldwise_engine.procedures.search import Searched, Study, best_of
from foldwise_engine.selection.stepwise import Criterion, forward_path
from foldwise_engine.splits import Scheme, draw_splits

PREPARATION = preparation("zscore")

_BOOTSTRAP_STREAM = 100  # Apart from the procedures' own streams.


def selecting(order: int, criterion: Criterion) -> tuple[Step, ...]:
    return *PREPARATION, StepwiseUntilSeparated(order, criterion)


def every_order(max_order: int, criterion: Criterion) -> list[Candidate]:
    steps = (selecting(order, criterion) for order in range(1, max_order + 1))
    return [Candidate(each, LogisticPrefixes()) for each in steps]


def draw_samples(study: Study, count: int) -> list[Split]:
    """Unstratified, of whole groups. More samples begin with the same ones."""
    scheme, seed = Scheme("bootstrap", n_repeats=count), [study.seed, _BOOTSTRAP_STREAM]
    return draw_splits(scheme, study.data.labels, study.units, seed)


def blend_632(study: Study, bagged: Searched, candidates: Sequence[Candidate]) -> Floats:
    """The training term is of the model fitted to all rows, and not of the samples' own."""
    rows = np.arange(len(study.data.labels))
    apparent = study.within("apparent").run([Split(rows, rows)], candidates).held_out.judge()
    return 0.368 * apparent(study.metric) + 0.632 * mean_over_splits(bagged.held_out, study.metric)


def tabulate_orders(
    study: Study,
    prepared: Fold,
    names: Sequence[str],
    criterion: Criterion,
    resampled: dict[str, Floats],
) -> pd.DataFrame:
    """A row for each order that all rows support: the variable that enters, and each criterion."""
    max_order = len(next(iter(resampled.values())))
    path = study.executor.call(lambda worker: forward_path(prepared, max_order, worker, criterion))
    reached, n_rows = count_useful(path.deviances), len(prepared.train)
    deviances = path.deviances[:reached]
    return pd.DataFrame(
        {
            "order": np.arange(1, reached + 1),
            "enters": [names[column] for column in path.columns[:reached]],
            "chi_square": path.statistics[:reached],
            **{name: values[:reached] for name, values in resampled.items()},
            **{str(name): penalise(deviances, n_rows, name) for name in INFORMATION},
        }
    )


def preferred_orders(study: Study, orders: pd.DataFrame) -> dict[str, int]:
    """What each criterion would choose; of equals, the smallest."""
    criteria = orders.drop(columns=["order", "enters", "chi_square"])
    signed = {name: -each if name in INFORMATION else each for name, each in criteria.items()}
    return {name: 1 + int(best_of(each.to_numpy(), study.metric)) for name, each in signed.items()}


class Frequency(NamedTuple):
    """How often each set of variables was chosen, commonest first."""

    counts: dict[FeatureSet, int]
    coalesced: dict[FeatureSet, int]
    n_samples: int

    @staticmethod
    def of(chosen: Sequence[Ints | None], table: Table) -> "Frequency":
        """A sample in which no feature varies chooses None, and counts for no set."""
        counts = count_sets(each for each in chosen if each is not None)
        used = sorted({column for each in list(counts)[:COALESCED_SETS] for column in each})
        matrix = rank_correlations(table.values[:, used])
        merged = coalesce(counts, lambda a, b: matrix[used.index(a), used.index(b)])
        return Frequency(counts, merged, len(chosen))

    def share(self, columns: Any) -> float:
        return self.counts.get(tuple(sorted(columns)), 0) / self.n_samples

    def frame(self, names: Sequence[str]) -> pd.DataFrame:
        """A set that was absorbed has a coalesced share of 0, and one beyond the first few none."""
        leaders = list(self.counts)[:COALESCED_SETS]
        rows = [
            (
                " + ".join(names[column] for column in each),
                count / self.n_samples,
                self.coalesced.get(each, 0) / self.n_samples if each in leaders else np.nan,
            )
            for each, count in self.counts.items()
        ]
        return pd.DataFrame(rows, columns=["variables", "share", "coalesced_share"])
