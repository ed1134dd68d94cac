"""Searches on simulated tables, where the truth can be measured."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from foldwise_engine.data import Dataset, Split
from foldwise_engine.executor import Executor
from foldwise_engine.learners.svm.batch import SVM
from foldwise_engine.metrics import Metric
from foldwise_engine.plan import Candidate
from foldwise_engine.prepare.scaling import ScaleRange
from foldwise_engine.procedures.correction import Corrector
from foldwise_engine.procedures.permutation import permute_search
from foldwise_engine.procedures.search import Study
from foldwise_engine.selection.filters import Top
from foldwise_engine.splits import Scheme, draw_splits

AUC = Metric("auc")
N_FRESH = 2000
N_INFORMATIVE = 5
KERNELS = [
    {"kernel": "linear"},
    {"gamma": 0.125},
    {"gamma": 2.0},
    {"kernel": "poly", "gamma": 1.0, "coef0": 1.0},
]
CANDIDATES = [
    Candidate((ScaleRange(), Top(k)), SVM(C=C, class_weight="balanced", **kernel))
    for k in (1, 2, 5, 10)
    for kernel in KERNELS
    for C in (1.0, 100.0)
]


class Scenario(NamedTuple):
    n_rows: int
    n_features: int
    prevalence: float
    shift: float  # Between the classes' means on each informative feature, in standard deviations.

    def draw(self, rng, n_rows):
        y = 1 * (np.arange(n_rows) < round(self.prevalence * n_rows))
        X = rng.standard_normal((n_rows, self.n_features))
        X[:, :N_INFORMATIVE] += self.shift * y[:, None]
        return X, y


def _searches(scenario, n_runs):
    """Each run's study, splits, search, winner and naive AUC."""
    for run in range(n_runs):
        rng = np.random.default_rng([run, *np.int64(100 * np.array(scenario))])
        X, y = scenario.draw(rng, scenario.n_rows)
        scheme, units = Scheme("folds", min(10, y.sum())), np.arange(len(y))
        study = Study(Dataset(X, y, 2), units, CANDIDATES, AUC, scheme, run, Executor(2))
        splits = draw_splits(scheme, y, units, rng)
        searched = study.run(splits, CANDIDATES)
        yield study, splits, searched, *study.pick(searched)


def simulate_estimates(scenario, n_runs):
    """Columns of the naive AUC, the corrected one, its interval's ends, and the truth.

    The truth is the winner's AUC on fresh rows, averaged over its fits to the training folds.
    """
    n = scenario.n_rows
    X, y = scenario.draw(np.random.default_rng(n), n + N_FRESH)
    y[n:], fresh = np.arange(N_FRESH) % 2, n + np.arange(N_FRESH)
    X[n:, :N_INFORMATIVE] = np.random.default_rng(0).standard_normal((N_FRESH, N_INFORMATIVE))
    X[n:, :N_INFORMATIVE] += scenario.shift * y[n:, None]
    outcomes = []
    for study, splits, searched, winner, naive in _searches(scenario, n_runs):
        corrector = Corrector(searched.held_out, study.units, AUC, study.seed, study.executor)
        (corrected,) = corrector.correct(np.arange(len(CANDIDATES)), [AUC])
        truth = 0.5
        if scenario.shift:
            X[:n], y[:n] = study.data.values, study.data.labels
            on_fresh = [Split(train, fresh) for train, _ in splits]
            refits = replace(study, data=Dataset(X, y, 2)).run(on_fresh, [CANDIDATES[winner]])
            truth = refits.held_out.judge()(AUC)[0]
        outcomes.append((naive, *corrected.interval(), truth))
    return np.transpose(outcomes)


def simulate_p_values(scenario, n_runs, n_permutations):
    return np.array(
        [
            permute_search(study, naive, n_permutations, len(splits)).p_value
            for study, splits, _, _, naive in _searches(scenario, n_runs)
        ]
    )
