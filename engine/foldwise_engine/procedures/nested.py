"""Nested validation: the whole search inside each outer training set."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from foldwise_engine.checkpoint import Arrays
from foldwise_engine.data import Split
from foldwise_engine.held_out import HeldOut
from foldwise_engine.jit import Ints
from foldwise_engine.procedures.search import INNER_SPLITS, Study
from foldwise_engine.results import FitError
from foldwise_engine.splits import Scheme, draw_splits, require_units


def inner_splits(study: Study, number: int, train: Ints) -> list[Split]:
    """Stratified folds of one outer training set. Copies of a row share its unit, and so a fold."""
    units = np.unique(study.units[train], return_inverse=True)[1]
    scheme, seed = Scheme("folds", study.scheme.n_folds), [study.seed, INNER_SPLITS, number]
    splits = draw_splits(scheme, study.data.labels[train], units, seed)
    return [Split(train[inner], train[test]) for inner, test in splits]


def check_nesting(study: Study, splits: Sequence[Split]) -> None:
    """Refuse, before any fitting, if some outer training set is too small for the inner folds."""
    labels, units, n_folds = study.data.labels, study.units, study.scheme.n_folds

    def count_units(rows: Ints) -> Ints:
        pairs = np.unique(units[rows] * study.data.n_classes + labels[rows])
        return np.bincount(pairs % study.data.n_classes, minlength=study.data.n_classes)

    everything = count_units(np.arange(len(labels)))
    least = np.min([count_units(split.train) for split in splits], axis=0)
    if least.min() < n_folds:
        lost = int((everything - least)[least.argmin()])
        needed = max(n_folds + lost, n_folds + 2 if study.scheme.kind == "folds" else 0)
        require_units(labels, units, needed, f"nested validation with {n_folds} inner folds")


def _test_winner(number: int, split: Split, study: Study) -> Arrays:
    """The scores and predictions, on an outer test set, of the inner search's winner."""
    inner = study.within("inner").run(inner_splits(study, number, split.train), study.candidates)
    winner = study.candidates[study.pick(inner)[0]]
    outer = study.run([split], [winner])
    if outer.failures:
        raise FitError(f"An inner search's winner could not be refitted. {outer.failures[0]}")
    # Where splits are ranked together, probabilities must be centred as margins are.
    shift = 0.5 * (winner.learner.output == "probability")
    return outer.held_out.scores - shift, outer.held_out.predicted


def validate_nested(study: Study, splits: Sequence[Split]) -> HeldOut:
    """The outer outputs, as those of one candidate."""
    held_out = HeldOut.blank(study.data.labels, study.data.n_classes, splits, np.zeros(1, np.bool_))
    n_fits = study.scheme.n_folds * len(study.candidates) + 1
    for number, split in enumerate(splits):
        outputs = study.stage(f"nested-{number}", n_fits, partial(_test_winner, number, split))
        held_out.record(number, slice(None), *outputs)
    return held_out
