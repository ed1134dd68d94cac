"""What the device is given: the walks that share a launch, packed into a few flat arrays."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from foldwise_engine.cuda.block import N_VECTORS
from foldwise_engine.cuda.pairs import Pair
from foldwise_engine.learners.svm.path import JOB

# A walk's phases. Only large ones pause between launches, in the middle two.
FRESH, SOLVING, CHECKING, OVER = range(4)

# Records are declared aligned, or the device would read them a byte at a time.
DEVICE_JOB = np.dtype(JOB.descr, align=True)
WALK = np.dtype(
    [
        ("values", np.int64),  # Where its part of the wave's array begins, like the next three.
        ("grams", np.int64),
        ("scores", np.int64),  # Less that of the wave's job 0, were it this walk's.
        ("vectors", np.int64),
        ("size", np.int64),  # Training rows.
        ("n_columns", np.int64),  # Those, then the test rows.
        ("gram_rows", np.int64),
        ("gram_columns", np.int64),
        ("end", np.int64),  # Just past its last job.
        ("patience", np.int64),  # The steps that one fit may take.
        # The device changes the rest.
        ("phase", np.int64),
        ("job", np.int64),  # The first that is not yet certified.
        ("handed", np.int64),  # Where that job's multipliers are, if the walk stopped short.
        ("steps", np.int64),
        ("n_listed", np.int64),
        ("target", np.float64),  # The violation that it is solving to.
        ("block_target", np.float64),
    ],
    align=True,
)


class Wave(NamedTuple):
    """Flat arrays on the device. The last three are scratch for the working-set solver."""

    walks: Any
    jobs: Any
    values: Any  # Each pair's table.
    grams: Any
    scores: Any
    handed: Any  # Multipliers for the CPU, packed in the order in which walks stop.
    n_handed: Any  # (1,)
    seats: Any  # The table's columns behind Gram matrices' rows and columns.
    vectors: Any  # A walk's dual, then the factors of its listed rows.
    listed: Any  # Rows whose kernel values are to be added to the residuals.


def gram_shape(pair: Pair, block_rows: int) -> tuple[int, int]:
    """The whole matrix with its test columns, or a working set's."""
    is_large = pair.size > block_rows
    return (block_rows, block_rows) if is_large else (pair.size, pair.table.shape[1])


def device_bytes(pair: Pair, block_rows: int) -> int:
    n_rows, n_columns = gram_shape(pair, block_rows)
    each = n_rows * n_columns + (N_VECTORS + 4) * pair.size + WALK.itemsize
    return pair.host_bytes + 8 * each * pair.n_walks


def _starts(lengths: Any) -> np.ndarray:
    return np.cumsum(lengths) - lengths


def list_walks(pairs: Sequence[Pair], block_rows: int, patience: int) -> np.ndarray:
    """Every pair's walks in turn, with their places in the wave. Patience is in steps per row."""
    shapes = [
        (pair.size, *pair.table.shape, *gram_shape(pair, block_rows), len(pair.jobs), pair.n_walks)
        for pair in pairs
    ]
    size, n_lines, n_columns, gram_rows, gram_columns, n_jobs, n_walks = np.array(shapes).T
    first_job, n_test = _starts(n_jobs), n_columns - size
    of_pair = {
        "values": _starts(n_lines * n_columns),
        "scores": _starts(n_jobs * n_test) - first_job * n_test,
        "size": size,
        "n_columns": n_columns,
        "gram_rows": gram_rows,
        "gram_columns": gram_columns,
        "patience": patience * size,
        "job": first_job,
        "end": first_job,
    }
    walks = np.zeros(n_walks.sum(), WALK)
    for name, values in of_pair.items():
        walks[name] = np.repeat(values, n_walks)
    walks["job"] += np.concatenate([pair.edges[:-1] for pair in pairs])
    walks["end"] += np.concatenate([pair.edges[1:] for pair in pairs])
    walks["grams"] = _starts(walks["gram_rows"] * walks["gram_columns"])
    walks["vectors"] = _starts(walks["size"])
    return walks
