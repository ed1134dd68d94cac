"""MATLAB files. A vector is a column, and a matrix X gives the columns X1, X2 and so on."""

import io
import json
import math
import pickle
import subprocess
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldwise.errors import InputError
from foldwise.tables.cells import CELL_BYTES
from foldwise.tables.formats.damage import refusing_damage
from foldwise.tables.names import find_columns, unknown_column
from foldwise.tables.request import Request
from foldwise.tables.room import require_room
from foldwise.tables.sheet import Sheet, sheet_of_arrays
from foldwise.tables.wording import listing

WAY_OUT = "Save its variables again as plain arrays, with the option -v7."
LOADER = """
import io, json, pickle, sys, scipy.io
contents = scipy.io.loadmat(io.BytesIO(sys.stdin.buffer.read()), **json.loads(sys.argv[1]))
pickle.dump(contents, sys.stdout.buffer)
"""


def read_matlab(source: str, data: bytes, request: Request) -> Sheet:
    from scipy.io import whosmat

    with refusing_damage(source, "a MATLAB file", WAY_OUT):
        n_cells = sum(math.prod(shape) for _, shape, _ in whosmat(io.BytesIO(data)))
        require_room(source, n_cells * CELL_BYTES)
        arrays = dict(_matrices(load_matlab(data).items()))
    if not arrays:
        raise InputError(f"{source} holds no vectors or matrices. {WAY_OUT}")
    if request.transpose:
        arrays = {name: array.T for name, array in arrays.items()}
    n_rows = _count_samples(source, arrays, request)

    names, blocks, others = [], [], []
    for name, array in arrays.items():
        if array.shape in ((n_rows, 1), (1, n_rows)):
            names.append(name)
        elif len(array) == n_rows:
            names += [f"{name}{column + 1}" for column in range(array.shape[1])]
        else:
            others.append(name)
            continue
        blocks.append(array.reshape(n_rows, -1))
    notes = [f"Left out {listing(others)}: not one row for each sample."] if others else []
    return replace(sheet_of_arrays(source, names, blocks), notes=notes, is_upright=True)


def load_matlab(data: bytes, **options: Any) -> dict[str, Any]:
    """Load in another process, because one wrong byte can crash SciPy's reader outright."""
    child = subprocess.run(
        [sys.executable, "-P", "-c", LOADER, json.dumps(options)], input=data, capture_output=True
    )
    if child.returncode:
        raise ValueError("it is damaged or cut off")
    return pickle.loads(child.stdout)


def _count_samples(source: str, arrays: dict[str, NDArray], request: Request) -> int:
    names = list(arrays)
    largest = max(names, key=lambda name: arrays[name].size)
    height, width = arrays[largest].shape
    if not (found := find_columns(names, request.outcome)):
        if not (request.features or request.id or request.outcome.startswith(largest)):
            raise unknown_column(source, names, request.outcome)
        return height
    n_rows = max(arrays[names[found[0]]].shape)
    if height not in (1, n_rows) and width == n_rows:
        raise InputError(
            f"{source}: '{largest}' has {height} rows and {width} columns, for {n_rows} outcomes. "
            f"{'Leave out' if request.transpose else 'Add'} --transpose."
        )
    return n_rows


def _matrices(variables: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, NDArray]]:
    """Yield each variable, and each field of a struct, that holds numbers or text."""
    from scipy.sparse import issparse

    for name, value in variables:
        array = value.toarray() if issparse(value) else np.asarray(value)
        if name.startswith("__") or not array.size:
            continue
        if fields := array.dtype.names:
            holder = array.item() if array.size == 1 else [array[field] for field in fields]
            yield from _matrices(zip(fields, holder, strict=True))
        elif array.dtype.kind == "U":
            yield name, array.reshape(-1, 1)
        elif array.ndim == 2 and array.dtype.kind in "biuf":
            yield name, array
        elif array.ndim == 2 and all(np.size(cell) <= 1 for cell in array.flat):
            cells = [cell.item() if cell.size else None for cell in array.flat]
            yield name, np.fromiter(cells, object).reshape(array.shape)
