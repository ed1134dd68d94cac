"""The grid of a search from a table: its defaults, its options and its TOML file."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from foldwise.errors import InputError
from foldwise.tables.text import read_text

MAX_CANDIDATES = 1_000_000

_Positive = Annotated[float, msgspec.Meta(ge=1e-100, le=1e100)]
_Number = Annotated[float, msgspec.Meta(ge=-1e100, le=1e100)]
_Count = Annotated[int, msgspec.Meta(ge=1, le=10**9)]
_Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
_Trees = Annotated[int, msgspec.Meta(ge=1, le=100_000)]
_SOME = msgspec.Meta(min_length=1)


Selector = Literal["fscore", "infogain", "chisquared", "fisher", "chi2", "cfs", "rfe", "wald", "lr"]
Model = Literal["svm", "logistic", "knn", "nearest", "bayes", "tree", "forest"]
Kernel = Literal["rbf", "poly", "linear"]


class Grid(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """By default, the 45 SVMs of Oh et al. (2009) on the top 1 to 10 features and on all."""

    selector: Annotated[tuple[Selector, ...], _SOME] = ("fscore",)
    top: Annotated[tuple[_Count | Literal["all"], ...], _SOME] | None = None
    model: Annotated[tuple[Model, ...], _SOME] = ("svm",)
    kernel: Annotated[tuple[Kernel, ...], _SOME] = ("rbf", "poly", "linear")
    cost: Annotated[tuple[_Positive, ...], _SOME] = (1.0, 10.0, 100.0)
    sigma: Annotated[tuple[_Positive, ...], _SOME] = (0.5, 1.0, 2.0, 3.0, 4.0, 5.0)
    degree: Annotated[tuple[_Count, ...], _SOME] = (1, 2, 3, 4)
    offset: Annotated[tuple[_Number, ...], _SOME] = (0.0, 1.0)
    l1_ratio: Annotated[tuple[_Share, ...], _SOME] = (0.0,)
    neighbours: Annotated[tuple[_Count, ...], _SOME] = (1, 3, 5, 9, 15)
    trees: Annotated[tuple[_Trees, ...], _SOME] = (100,)
    scale: Literal["minmax", "zscore"] = "minmax"
    class_weight: Literal["balanced", "none"] | _Positive = "balanced"  # Or the event's weight.


def read_grid(
    path: Path | None, options: dict[str, Any], defaults: dict[str, Any] | None = None
) -> Grid:
    """A study's defaults, overridden by a file's settings and then by options, maybe as text."""
    try:
        settings = msgspec.toml.decode(read_text(path)) if path else {}
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    settings = {key.lower().replace("-", "_"): value for key, value in settings.items()}
    settings = (defaults or {}) | settings | options
    for key, value in settings.items():
        values = _listed(value)
        values = _expand_ranges(key, values) if key in ("top", "neighbours") else values
        is_single = key in ("scale", "class_weight") and len(values) == 1
        settings[key] = values[0] if is_single else values
    try:
        grid = msgspec.convert(settings, Grid)
    except msgspec.ValidationError as error:
        raise InputError(
            f"The grid is impossible: {str(error).replace('$.', '')}. Its settings are "
            f"{', '.join(Grid.__struct_fields__)}; see 'foldwise search --help'."
        ) from error
    lists = {
        key: value for key, value in msgspec.structs.asdict(grid).items() if type(value) is tuple
    }
    return msgspec.structs.replace(grid, **{key: tuple(dict.fromkeys(lists[key])) for key in lists})


def _listed(value: Any) -> list[Any]:
    """Split "1, 2" into numbers, and "RBF,poly" into lower-case names."""
    items = value.split(",") if isinstance(value, str) else value
    is_many = isinstance(items, list | tuple | range)
    return [_read_item(item) for item in (items if is_many else [items])]


def _read_item(item: Any) -> Any:
    if not isinstance(item, str):
        return item
    for kind in int, float:
        with suppress(ValueError):
            return kind(item)
    return item.strip().lower()


def _expand_ranges(key: str, values: list[Any]) -> list[Any]:
    """Read "3-5" as 3, 4, 5."""
    expanded: list[Any] = []
    for value in values:
        if not (ends := re.fullmatch(r"(\d+) *- *(\d+)", str(value))):
            expanded.append(value)
        elif int(ends[1]) <= int(ends[2]) < int(ends[1]) + MAX_CANDIDATES:
            expanded += range(int(ends[1]), int(ends[2]) + 1)
        else:
            raise InputError(f"The grid is impossible: {key} '{value}' is backwards or too long.")
    return expanded
