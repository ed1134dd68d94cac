"""A grid's candidates: each as the results describe it, and as the engine takes it."""

from collections.abc import Callable, Iterator
from itertools import islice, product
from typing import Any

from foldwise.errors import InputError
from foldwise.studies.grid import MAX_CANDIDATES, Grid
from foldwise_engine.data import ALL, ClassWeight
from foldwise_engine.learners.bayes.rounded import Bayes
from foldwise_engine.learners.logistic.batch import Logistic
from foldwise_engine.learners.nearest_class import NearestClass
from foldwise_engine.learners.neighbours.batch import Neighbours
from foldwise_engine.learners.svm.batch import SVM
from foldwise_engine.learners.trees.c45 import C45
from foldwise_engine.learners.trees.forest import Forest
from foldwise_engine.plan import Candidate, Learner, Step
from foldwise_engine.prepare.imputing import DropConstant, Impute
from foldwise_engine.prepare.scaling import ScaleRange, Standardise
from foldwise_engine.selection.cfs import BestSubset
from foldwise_engine.selection.chi2 import MergeIntervals
from foldwise_engine.selection.contingency import chi_squared_scores, gain_scores
from foldwise_engine.selection.expression import fisher_scores
from foldwise_engine.selection.filters import Top
from foldwise_engine.selection.rfe import Eliminate
from foldwise_engine.selection.stepwise import Stepwise

Settings = dict[str, Any]

_RANKINGS: dict[str, Callable[[int], Step]] = {
    "fscore": Top,
    "infogain": lambda k: Top(k, gain_scores),
    "chisquared": lambda k: Top(k, chi_squared_scores),
    "fisher": lambda k: Top(k, fisher_scores),
    "chi2": MergeIntervals,
    "rfe": Eliminate,
    "wald": Stepwise,
    "lr": lambda k: Stepwise(k, "likelihood_ratio"),
}
_NEED_TWO_CLASSES = ("fisher", "wald", "lr")


def _feature_sets(grid: Grid, n_columns: int) -> Iterator[tuple[Settings, tuple[Step, ...]]]:
    tops: Any = grid.top or (*range(1, min(11, n_columns)), "all")
    widths = sorted({ALL if top == "all" else top for top in tops})
    if too_many := [width for width in widths if n_columns < width < ALL]:
        raise InputError(
            f"The grid is impossible: top {too_many[0]} is more than the {n_columns} features."
        )
    for width, selector in product(widths, grid.selector):
        if width < ALL and selector in _RANKINGS:
            yield {"selector": selector, "top": width}, (_RANKINGS[selector](width),)
    if "cfs" in grid.selector:
        yield {"selector": "cfs"}, (BestSubset(),)
    if ALL in widths:
        yield {"top": "all"}, ()


def _svms(grid: Grid, weight: ClassWeight) -> Iterator[tuple[Settings, Learner]]:
    for kernel in grid.kernel:
        shapes: Any = [({}, {})]
        if kernel == "rbf":
            shapes = (({"sigma": sigma}, {"gamma": 0.5 / sigma**2}) for sigma in grid.sigma)
        elif kernel == "poly":
            shapes = (
                ({"degree": d, "offset": e}, {"gamma": 1.0, "degree": d, "coef0": e})
                for d, e in product(grid.degree, grid.offset)
            )
        for shown, taken in shapes:
            for cost in grid.cost:
                svm = SVM(kernel, cost, class_weight=weight, **taken)
                yield {"kernel": kernel, **shown, "cost": cost}, svm


def _learners(
    grid: Grid, model: str, weight: ClassWeight, seed: int
) -> Iterator[tuple[Settings, Any]]:
    if model == "svm":
        yield from _svms(grid, weight)
    elif model == "logistic":
        for l1_ratio, cost in product(grid.l1_ratio, grid.cost):
            yield {"l1_ratio": l1_ratio, "cost": cost}, Logistic(cost, l1_ratio, weight)
    elif model == "knn":
        yield from (({"neighbours": k}, Neighbours(k, share_ties=True)) for k in grid.neighbours)
    elif model == "forest":
        yield from (({"trees": count}, Forest(count, seed=seed)) for count in grid.trees)
    else:
        yield {}, {"nearest": NearestClass, "bayes": Bayes, "tree": C45}[model]()


def preparation(scale: str) -> tuple[Step, ...]:
    """What every candidate of a command does first, inside each split."""
    return Impute(), DropConstant(), ScaleRange() if scale == "minmax" else Standardise()


def list_candidates(
    grid: Grid, n_columns: int, n_classes: int, seed: int
) -> tuple[list[Settings], list[Candidate]]:
    """Fewer features come first, and so win ties."""
    if n_classes > 2:
        needs_two = [
            f"the selector '{name}'" for name in grid.selector if name in _NEED_TWO_CLASSES
        ]
        needs_two += ["an event's weight"] * (not isinstance(grid.class_weight, str))
        if needs_two:
            raise InputError(f"The grid is impossible: {needs_two[0]} needs two classes.")
    named: dict[Any, ClassWeight] = {"balanced": "balanced", "none": None}
    weight: Any = named.get(grid.class_weight, (1.0, grid.class_weight))
    every_learner = (
        ({"model": model, **shown}, learner)
        for model in grid.model
        for shown, learner in _learners(grid, model, weight, seed)
    )
    learners = list(islice(every_learner, MAX_CANDIDATES + 1))
    feature_sets = list(_feature_sets(grid, n_columns))
    if len(feature_sets) * len(learners) > MAX_CANDIDATES:
        raise InputError(f"The grid has more than the limit of {MAX_CANDIDATES:,} candidates.")
    settings, candidates = [], []
    for features, selection in feature_sets:
        steps = (*preparation(grid.scale), *selection)
        settings += [features | shown for shown, _ in learners]
        candidates += [Candidate(steps, learner) for _, learner in learners]
    return settings, candidates
