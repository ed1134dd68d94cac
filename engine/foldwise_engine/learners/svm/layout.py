"""Arranging rows as the solver wants them: by class, in segments of whole vectors."""

from itertools import pairwise
from typing import Any

import numpy as np

from foldwise_engine.buffers import Buffers
from foldwise_engine.jit import Floats, Ints, read_only
from foldwise_engine.learners.svm.gram import DENSE, GIVEN, SPARSE, Points
from foldwise_engine.simd import LANES, whole_vectors
from foldwise_engine.transposing import pack_panels

_DENSE_SHARE = 0.15  # With more entries than this, vector arithmetic beats skipping zeros.
_NO_INTS = np.empty(0, np.int64)
_NO_FLOATS = np.empty(0)
_NO_MATRIX = np.empty((0, 0))
_NO_PANELS = np.empty((0, 0, 0))


def pad_segments(segments: list[Ints]) -> tuple[Ints, Ints, Ints]:
    """Join lists of indices, repeating each one's first to fill its last vector.

    Return the joined list, where each segment starts, and where the real entries are.
    """
    starts = np.cumsum([0] + [whole_vectors(len(segment)) for segment in segments])
    joined = np.empty(starts[-1], np.int64)
    real = []
    for segment, start, stop in zip(segments, starts, starts[1:], strict=False):
        joined[start:stop] = segment[:1]
        joined[start : start + len(segment)] = segment
        real.append(np.arange(start, start + len(segment)))
    return joined, starts, np.concatenate(real)


def make_points(
    rows: Any,
    columns: Any,
    starts: Ints,
    buffers: Buffers,
    keep_measures: bool = False,
    owner: str = "",
) -> Points:
    """Pack two dense or two sparse (CSR) matrices of features. Dense columns may lack padding."""
    (n_rows, width), n_columns = rows.shape, starts[-1]
    measures = (
        buffers.floats((owner, "measures"), n_rows, n_columns) if keep_measures else _NO_MATRIX
    )
    depths = np.zeros((n_rows, len(starts) - 1), np.int64)
    if not isinstance(rows, np.ndarray) and rows.nnz > _DENSE_SHARE * n_rows * width:
        rows, columns = rows.toarray(), columns.toarray()
    if isinstance(rows, np.ndarray):
        panels = buffers.floats((owner, "panels"), n_columns // LANES, width, LANES)
        pack_panels(read_only(np.ascontiguousarray(columns)), 0.0, panels)
        unused = _NO_INTS, _NO_INTS, _NO_FLOATS, _NO_FLOATS
        return Points(DENSE, starts, rows, panels, measures, depths, *unused)

    parts = [rows, *(columns[a:b].tocsc() for a, b in pairwise(starts))]
    lengths = np.concatenate([[0], *(np.diff(part.indptr) for part in parts)])
    indices = [part.indices + start for part, start in zip(parts, [0, *starts], strict=False)]
    norms = [np.asarray(side.multiply(side).sum(axis=1)).ravel() for side in (rows, columns)]
    return Points(
        SPARSE,
        starts,
        _NO_MATRIX,
        _NO_PANELS,
        measures,
        depths,
        np.cumsum(lengths, dtype=np.int64),
        np.concatenate(indices, dtype=np.int64),
        np.concatenate([part.data for part in parts]),
        np.concatenate(norms),
    )


def given_points(matrix: Floats, starts: Ints) -> Points:
    """Wrap a precomputed kernel matrix whose columns are already in segments."""
    depths = np.zeros((len(matrix), len(starts) - 1), np.int64)
    unused = _NO_INTS, _NO_INTS, _NO_FLOATS, _NO_FLOATS
    return Points(
        GIVEN, starts, _NO_MATRIX, _NO_PANELS, np.ascontiguousarray(matrix), depths, *unused
    )
