import numpy as np
import pytest

from foldwise_engine.simd import LANES
from foldwise_engine.transposing import in_row_order, pack_panels

SHAPES = [(1, 1), (3, 20), (8, 8), (16, 9), (23, 5), (70, 131), (129, 64)]


@pytest.mark.parametrize("shape", SHAPES)
def test_column_order_becomes_row_order(shape):
    matrix = np.asfortranarray(np.random.default_rng(0).normal(size=shape))
    assert in_row_order(matrix).flags.c_contiguous
    np.testing.assert_array_equal(in_row_order(matrix), matrix)


@pytest.mark.parametrize("shape", SHAPES)
def test_panels_hold_a_row_in_each_lane(shape):
    rows = np.random.default_rng(0).normal(size=shape)
    panels = np.zeros((-(-len(rows) // LANES), shape[1], LANES))
    pack_panels(rows, 7.0, panels)
    unpacked = panels.transpose(0, 2, 1).reshape(-1, shape[1])
    np.testing.assert_array_equal(unpacked[: len(rows)], rows)
    assert (unpacked[len(rows) :] == 7.0).all()
