"""A permutation test of the whole search."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from foldwise_engine.checkpoint import Arrays
from foldwise_engine.jit import Floats, Ints
from foldwise_engine.procedures.search import PERMUTATIONS, Study, merit
from foldwise_engine.splits import count_by_unit, draw_splits


class PermutationTest(NamedTuple):
    """The search's best score, and the best scores of searches on shuffled labels."""

    p_value: float
    observed: float
    null: Floats


def permute_labels(labels: Ints, units: Ints, generator: np.random.Generator) -> Ints:
    """Shuffle whole units where each has one label, and otherwise rows within units."""
    counts = count_by_unit(labels, units)
    if np.count_nonzero(counts, axis=1).max() == 1:
        return generator.permutation(counts.argmax(axis=1))[units]
    shuffled = np.empty_like(labels)
    by_unit = np.argsort(units, kind="stable")
    shuffled[by_unit] = labels[np.lexsort([generator.random(len(labels)), units])]
    return shuffled


def _best_by_chance(number: int, study: Study) -> Arrays:
    """Each permutation draws its own stratified splits, as the real labels did."""
    generator = np.random.default_rng([study.seed, PERMUTATIONS, number])
    labels = permute_labels(study.data.labels, study.units, generator)
    study = replace(study, data=study.data._replace(labels=labels))
    splits = draw_splits(study.scheme, labels, study.units, generator)
    return [np.array(study.pick(study.run(splits, study.candidates))[1])]


def permute_search(
    study: Study, observed: float, n_permutations: int, n_splits: int
) -> PermutationTest:
    null, n_fits = np.empty(n_permutations), n_splits * len(study.candidates)
    for number in range(n_permutations):
        (null[number],) = study.stage(
            f"permuted-{number}", n_fits, partial(_best_by_chance, number)
        )
    as_good = merit(null, study.metric) >= merit(np.array(observed), study.metric)
    return PermutationTest((1 + int(as_good.sum())) / (1 + n_permutations), observed, null)
