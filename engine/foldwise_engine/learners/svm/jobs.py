"""From settings to the solver's jobs: equal problems merged, and warm starts fixed."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from foldwise_engine.data import ALL, ClassWeight
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Ints
from foldwise_engine.learners.svm.path import JOB, is_convex
from foldwise_engine.learners.svm.rules import LINEAR, POLYNOMIAL, RBF, SIGMOID

# Kernels of one geometry are functions of the same measure.
DISTANCES, PRODUCTS, CENTRED_PRODUCTS, PRECOMPUTED = range(4)

_SCALE, _AUTO = -1.0, -2.0  # Stand for gamma until the training rows are known.
_KERNELS = "linear", "poly", "rbf", "sigmoid", "precomputed"
_LARGEST_C = 1e100  # Stands for infinity, which the objective cannot hold.
_UNLIMITED = 2.0**52
_CHAIN_WORK = 2e7  # Kernel entries times jobs: some milliseconds, which hides Python's share.


class Settings(NamedTuple):
    """Of a C-SVC, with scikit-learn's names and meanings."""

    kernel: Literal["linear", "poly", "rbf", "sigmoid", "precomputed"] = "rbf"
    C: float = 1.0
    gamma: float | Literal["scale", "auto"] = "scale"
    degree: int = 3
    coef0: float = 0.0
    tol: float = 1e-3
    max_iter: int = -1
    class_weight: ClassWeight = None
    cache_size: float = 200.0  # For a single fit. A search has its own memory budget.
    break_ties: bool = False


class Chain(NamedTuple):
    """Jobs that are solved in one call. The plan alone decides what goes together."""

    geometry: int
    class_weight: ClassWeight
    break_ties: bool
    max_width: int  # Over all chains of this geometry, which share their points.
    n_kernels: int  # Likewise.
    jobs: np.ndarray
    candidates: Ints
    job_of: Ints  # For each of the candidates.


def _describe(svm: Settings) -> tuple[int, tuple[Any, ...]]:
    """The geometry, and the job's fields from kind to max_steps with irrelevant ones blanked."""
    if not (svm.C > 0 and svm.tol > 0 and svm.degree >= 0) or svm.kernel not in _KERNELS:
        raise ValueError(f"C and tol must be positive, and the kernel one of {_KERNELS}: {svm}")
    if svm.gamma not in ("scale", "auto") and not svm.gamma >= 0:
        raise ValueError(f"gamma must be 'scale', 'auto' or at least 0: {svm}")
    gamma = {"scale": _SCALE, "auto": _AUTO}[svm.gamma] if isinstance(svm.gamma, str) else svm.gamma
    if svm.kernel == "rbf":
        geometry, kernel = DISTANCES, (RBF, 1, 0.0, gamma)
    elif svm.kernel == "sigmoid":
        geometry, kernel = PRODUCTS, (SIGMOID, 1, svm.coef0, gamma)
    elif svm.kernel == "poly" and svm.degree != 1:
        geometry, kernel = PRODUCTS, (POLYNOMIAL, svm.degree, svm.coef0, gamma)
    else:
        # Multipliers sum to zero, so neither a constant term nor a shift of the features matters.
        geometry = PRECOMPUTED if svm.kernel == "precomputed" else CENTRED_PRODUCTS
        kernel = LINEAR, 1, 0.0, gamma if svm.kernel == "poly" else 1.0
    max_steps = svm.max_iter if svm.max_iter >= 0 else _UNLIMITED
    return geometry, (*kernel, min(svm.C, _LARGEST_C), svm.tol, max_steps)


def _link(rows: Sequence[tuple[Any, ...]]) -> np.ndarray:
    """Seed each job from the one below it in C or, failing that, from a similar kernel."""
    linked = []
    first_of: dict[tuple[Any, ...], int] = {}
    last_first = -1
    for j, row in enumerate(rows):
        if j and rows[j - 1][:5] == row[:5]:
            seed = j - 1
        else:
            seed = first_of.get(row[1:5], last_first)
            seed = seed if seed >= 0 and rows[seed][5] <= row[5] else -1
            first_of[row[1:5]] = last_first = j
        linked.append((*row, seed))
    return np.array(linked, JOB)


def make_chains(members: Sequence[tuple[int, int, Settings]], n_rows: int) -> Iterator[Chain]:
    """Group (candidate, number of features, settings) triples that share their features."""
    described = {svm: _describe(svm) for svm in {svm for _, _, svm in members}}
    groups: dict[tuple[Any, ...], dict[tuple[Any, ...], list[int]]] = {}
    for candidate, width, svm in members:
        geometry, fields = described[svm]
        group = groups.setdefault((geometry, svm.class_weight, svm.break_ties), {})
        group.setdefault((width, *fields), []).append(candidate)

    for key, group in groups.items():
        rows = sorted(group)
        shared = rows[-1][0], len({row[:5] for row in rows})
        begin = 0
        for end in range(1, len(rows) + 1):
            is_long = (end - begin) * (n_rows**2 + 10_000) >= _CHAIN_WORK
            if end == len(rows) or (is_long and rows[end][:5] != rows[end - 1][:5]):
                served = [group[row] for row in rows[begin:end]]
                candidates = np.array([candidate for same in served for candidate in same])
                job_of = np.repeat(np.arange(end - begin), [len(same) for same in served])
                yield Chain._make((*key, *shared, _link(rows[begin:end]), candidates, job_of))
                begin = end


def split_by_width(chain: Chain) -> Iterator[Chain]:
    """One chain for each number of features, for points whose measures cannot grow."""
    widths = chain.jobs["width"]
    for width, begin in zip(*np.unique(widths, return_index=True), strict=True):
        jobs = chain.jobs[widths == width]
        jobs["seed"] = np.maximum(jobs["seed"] - begin, -1)
        is_served = widths[chain.job_of] == width
        candidates, job_of = chain.candidates[is_served], chain.job_of[is_served] - begin
        yield chain._replace(max_width=width, jobs=jobs, candidates=candidates, job_of=job_of)


def reads_variance(jobs: np.ndarray) -> bool:
    return bool((jobs["gamma"] == _SCALE).any())


def resolve(jobs: np.ndarray, fold: Fold) -> np.ndarray:
    """Fit the jobs to a fold: cap their widths, and work out gamma where it is a rule."""
    jobs = jobs.copy()
    widths, gammas = jobs["width"], jobs["gamma"]
    np.minimum(widths, len(fold.first_columns(ALL)), out=widths)
    is_scale, is_auto = gammas == _SCALE, gammas == _AUTO
    gammas[is_auto] = 1 / widths[is_auto]
    if is_scale.any():
        spread = widths[is_scale] * fold.prefix_variances(widths.max())[widths[is_scale] - 1]
        gammas[is_scale] = 1 / np.where(spread > 0, spread, 1.0)
    return jobs


def are_convex(jobs: np.ndarray) -> bool:
    return bool(is_convex(jobs["kind"], jobs["coef0"]).all())
