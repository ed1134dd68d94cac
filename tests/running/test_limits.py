import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from sklearn.svm import SVC
from tests.reference import make_rows

import foldwise
from foldwise.running import read_size


def test_sizes():
    assert [read_size(each) for each in ("4GB", "1.5 g", "512MiB", 1e6)] == [4e9, 1.5e9, 2**29, 1e6]
    with pytest.raises(foldwise.InputError, match="must look like"):
        read_size("4")


def test_a_search_keeps_to_its_budget_and_gives_the_same_bits():
    X, y = make_rows(0, 3000, 40, signal=0.2)
    search = foldwise.GridSearchCV(SVC(), {"gamma": [0.01, 0.02]}, cv=3, refit=False, n_jobs=4)
    expected = search.fit(X, y).held_out_.scores
    tracemalloc.start()
    search.set_params(memory="110MB").fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * 110e6
    np.testing.assert_array_equal(search.held_out_.scores, expected)
    with pytest.raises(MemoryError, match=r"would take \d.* MB, and the memory budget leaves"):
        search.set_params(memory="20MB").fit(X, y)


def test_memory_does_not_grow_with_permutations():
    peaks = []
    for count in 1, 3, 30:
        tracemalloc.start()
        foldwise.assess(
            SVC(), {"C": np.arange(1, 60)}, *make_rows(0), folds=3, permutations=count, n_jobs=1
        )
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    one_search = 59 * 80 * 10  # Bytes of held-out outputs, of which a leak would keep 27.
    assert peaks[2] - peaks[1] < 4 * one_search


@pytest.mark.skipif(sys.platform != "linux", reason="sets a cap with setrlimit")
def test_a_billion_cells_are_refused_under_a_cap_on_memory_and_time():
    code = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
import foldwise
grid = dict.fromkeys(["C", "gamma", "coef0"], range(1, 1001))
try:
    foldwise.GridSearchCV(foldwise.SVC(), grid, cv=2).fit([[0], [1], [2], [3]], [0, 1, 0, 1])
except MemoryError as error:
    print(error)"""
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "1,000,000,000 candidates" in output
    assert "leaves 1.0 GB" in output
