"""Selectors that work on discretised features."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from foldwise.model_selection.known.entry import Known, Params
from foldwise.model_selection.task import Task
from foldwise.selectors.discrete import (
    CFS,
    Chi2,
    chi_squared,
    describe_cfs,
    describe_chi2,
    information_gain,
)
from foldwise.selectors.forcing import read_forced_places
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats
from foldwise_engine.results import FitError
from foldwise_engine.selection.cfs import BestSubset
from foldwise_engine.selection.chi2 import MergeIntervals
from foldwise_engine.selection.contingency import chi_squared_scores, gain_scores
from foldwise_engine.selection.filters import Score

TAKING_GAPS: dict[object, Score] = {information_gain: gain_scores, chi_squared: chi_squared_scores}


def _find_gaps(fold: Fold) -> np.ndarray:
    """Which of the table's features lack a value in some row."""
    if fold.is_dense:
        return np.isnan(fold.values).any(axis=0)
    return np.isnan(fold.values.sum(axis=0))


@dataclass(frozen=True)
class _RefusingGaps:
    """scikit-learn's SelectKBest refuses gaps, so a search must not pick what it cannot refit."""

    score: Score

    def __call__(self, fold: Fold) -> Floats:
        has_gaps = fold.table_memo.get("gaps", partial(_find_gaps, fold))
        if (has_gaps & np.isnan(fold.fill))[fold.columns].any():
            raise FitError(
                "The features contain NaN, which scikit-learn's SelectKBest refuses. "
                "Use foldwise.SelectKBest, or put an imputer before the selection."
            )
        return self.score(fold)


def _cfs(settings: Params, task: Task) -> BestSubset:
    return describe_cfs(settings, read_forced_places(settings["force"]))


def _chi2(settings: Params, task: Task) -> MergeIntervals:
    return describe_chi2(settings, read_forced_places(settings["force"]))


STEPS = {
    CFS: Known(_cfs, takes_nominal=True),
    Chi2: Known(_chi2, takes_nominal=True),
}
SCORES: dict[object, Score] = {name: _RefusingGaps(score) for name, score in TAKING_GAPS.items()}
