"""The grid of a search from a table: its defaults, its TOML file, and its candidates."""

import math
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from foldwise.errors import InputError
from foldwise.tables import Table
from foldwise.tables.text import read_text
from foldwise_engine.data import ALL, ClassWeight
from foldwise_engine.learners.svm.batch import SVM
from foldwise_engine.plan import Candidate
from foldwise_engine.prepare.imputing import DropConstant, Impute
from foldwise_engine.prepare.scaling import ScaleRange, Standardise
from foldwise_engine.selection.filters import Top

MAX_CANDIDATES = 1_000_000

_Positive = Annotated[float, msgspec.Meta(ge=1e-100, le=1e100)]
_Number = Annotated[float, msgspec.Meta(ge=-1e100, le=1e100)]
_Count = Annotated[int, msgspec.Meta(ge=1, le=10**9)]
_SOME = msgspec.Meta(min_length=1)


class Grid(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """By default, the 45 SVMs of Oh et al. (2009) on the top 1 to 10 features and on all."""

    kernel: Annotated[tuple[Literal["rbf", "poly", "linear"], ...], _SOME] = (
        "rbf",
        "poly",
        "linear",
    )
    cost: Annotated[tuple[_Positive, ...], _SOME] = (1.0, 10.0, 100.0)
    sigma: Annotated[tuple[_Positive, ...], _SOME] = (0.5, 1.0, 2.0, 3.0, 4.0, 5.0)
    degree: Annotated[tuple[_Count, ...], _SOME] = (1, 2, 3, 4)
    offset: Annotated[tuple[_Number, ...], _SOME] = (0.0, 1.0)
    top: Annotated[tuple[_Count | Literal["all"], ...], _SOME] | None = None
    scale: Literal["minmax", "zscore"] = "minmax"
    class_weight: Literal["balanced", "none"] = "balanced"


def read_grid(path: Path | None, options: dict[str, Any]) -> Grid:
    """A file's settings, if there is one, overridden by options, which may still be text."""
    try:
        settings = msgspec.toml.decode(read_text(path)) if path else {}
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    settings = {key.lower().replace("-", "_"): value for key, value in settings.items()} | options
    for key, value in settings.items():
        values = [item.lower() if isinstance(item, str) else item for item in _listed(value)]
        is_single = key in ("scale", "class_weight") and len(values) == 1
        settings[key] = (
            values[0] if is_single else _expand_ranges(values) if key == "top" else values
        )
    try:
        return msgspec.convert(settings, Grid, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(
            f"The grid is impossible: {str(error).replace('$.', '')}. Its settings are "
            f"{', '.join(Grid.__struct_fields__)}; see 'foldwise search --help'."
        ) from error


def _listed(value: Any) -> list[Any]:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",")]
    return value if isinstance(value, list) else [value]


def _expand_ranges(values: list[Any]) -> list[Any]:
    """Read "3-5" as 3, 4, 5 and "7" as 7."""
    expanded: list[Any] = []
    for value in values:
        ends = value.split("-") if isinstance(value, str) else []
        if len(ends) not in (1, 2) or not all(end.strip().isdecimal() for end in ends):
            expanded.append(value)
            continue
        first, last = int(ends[0]), int(ends[-1])
        if not first <= last < first + MAX_CANDIDATES:
            raise InputError(f"The grid is impossible: top '{value}' is backwards or too long.")
        expanded += range(first, last + 1)
    return expanded


def _kernels(grid: Grid) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Each kernel as the results describe it, and as the engine takes it."""
    for kernel in dict.fromkeys(grid.kernel):
        if kernel == "rbf":
            for sigma in dict.fromkeys(grid.sigma):
                yield {"kernel": kernel, "sigma": sigma}, {"gamma": 0.5 / sigma**2}
        elif kernel == "poly":
            for degree, offset in product(dict.fromkeys(grid.degree), dict.fromkeys(grid.offset)):
                settings = {"gamma": 1.0, "degree": degree, "coef0": offset}
                yield {"kernel": kernel, "degree": degree, "offset": offset}, settings
        else:
            yield {"kernel": kernel}, {}


def list_candidates(grid: Grid, table: Table) -> tuple[list[dict[str, Any]], list[Candidate]]:
    """Each candidate's description, and the candidate. Fewer features come first, and win ties."""
    n_columns = len(table.names)
    tops: Any = grid.top or (*range(1, min(11, n_columns)), "all")
    widths = sorted({ALL if top == "all" else top for top in tops})
    if too_many := [width for width in widths if n_columns < width < ALL]:
        raise InputError(
            f"The grid is impossible: top {too_many[0]} is more than the {n_columns} features."
        )
    shapes = len(grid.sigma) + len(grid.degree) * len(grid.offset) + 1
    if (size := math.prod([len(widths), shapes, len(grid.cost)])) > MAX_CANDIDATES:
        raise InputError(
            f"The grid has about {size:,} candidates; the limit is {MAX_CANDIDATES:,}."
        )

    scaler = ScaleRange() if grid.scale == "minmax" else Standardise()
    weight: ClassWeight = "balanced" if grid.class_weight == "balanced" else None
    descriptions, candidates = [], []
    for width in widths:
        steps = Impute(), DropConstant(), scaler, *([Top(width)] if width < ALL else [])
        for (shape, settings), cost in product(_kernels(grid), dict.fromkeys(grid.cost)):
            descriptions.append({"top": "all" if width == ALL else width, **shape, "cost": cost})
            svm = SVM(shape["kernel"], cost, class_weight=weight, **settings)
            candidates.append(Candidate(steps, svm))
    return descriptions, candidates
