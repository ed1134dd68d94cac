import numpy as np
import pytest
from scipy import sparse
from tests.reference import kernel_matrix

from foldwise_engine.buffers import Buffers
from foldwise_engine.jit import kernel
from foldwise_engine.learners.svm.gram import Kernel, fill_rows
from foldwise_engine.learners.svm.layout import make_points, pad_segments
from foldwise_engine.learners.svm.rules import LINEAR, POLYNOMIAL, RBF, SIGMOID

KERNELS = {
    "linear": (LINEAR, 1.0, 0.0, 1),
    "poly": (POLYNOMIAL, 0.3, 1.5, 5),
    "rbf": (RBF, 0.2, 0.0, 1),
    "sigmoid": (SIGMOID, 0.1, -0.5, 1),
}


@kernel
def fill(points, function, rows, out):
    for segment in range(len(points.starts) - 1):
        fill_rows(points, function, rows, rows, len(rows), segment, out, 0)


def compute(A, B, settings, widths, keep=False):
    order, starts, real = pad_segments(np.array_split(np.arange(B.shape[0]), 2))
    points = make_points(A, B[order], starts, Buffers(), keep)
    out = np.empty((A.shape[0], len(order)))
    for width in widths:
        fill(points, Kernel(*settings, width), np.arange(A.shape[0]), out)
    return out[:, real]


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize(
    ("storage", "width"), [(np.asarray, 7), (np.asarray, 2100), (sparse.csr_array, 90)]
)
def test_values_match_numpy(name, storage, width):
    rng = np.random.default_rng(0)
    A, B = (rng.normal(size=(n, width)) * (rng.random((n, width)) < 7 / width) for n in (23, 45))
    _, gamma, coef0, degree = KERNELS[name]
    expected = kernel_matrix(A, B, name, gamma, coef0, degree)
    found = compute(storage(A), storage(B), KERNELS[name], [width])
    np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-14)


def test_exponential_is_accurate_over_its_range():
    B = np.sqrt(np.r_[0, np.geomspace(1e-12, 600, 2000)])[:, None]
    (found,) = compute(np.zeros((1, 1)), B, (RBF, 1.0, 0.0, 1), [1])
    squares = B[:, 0] ** 2
    assert found[0] == 1.0
    # Rounding the exponent itself costs a relative error in proportion to it.
    assert (np.abs(found / np.exp(-squares) - 1) < 4e-16 * (1 + squares)).all()


@pytest.mark.parametrize("name", ["rbf", "poly"])
@pytest.mark.parametrize("widths", [[1, 2, 6], [9, 6], [6, 6]])
def test_growing_by_feature_gives_the_same_bits(name, widths):
    A = np.random.default_rng(1).normal(size=(30, 9))
    grown = compute(A, A, KERNELS[name], widths, keep=True)
    np.testing.assert_array_equal(grown, compute(A, A, KERNELS[name], [6]))
    np.testing.assert_array_equal(grown, grown.T)
