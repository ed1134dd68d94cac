import numpy as np
import pytest

from foldwise.errors import InputError
from foldwise.studies.candidates import list_candidates
from foldwise.studies.grid import read_grid

GRID = """selector = ["fscore", "cfs"]
model = ["svm", "knn"]
kernel = "rbf"
cost = [0.1, 1]
sigma = "1, 2"
top = ["1-2", "all"]
neighbours = 3
class_weight = 3
"""
SCRAPS = [
    *'[]{}"=,-.#\n 019',
    "inf",
    "nan",
    "true",
    "1e999",
    "2027-01-01",
    "[[1]]",
    "{a=1}",
    "é",
    "",
]


def count_candidates(path, text):
    path.write_text(text, encoding="utf-8")
    return len(list_candidates(read_grid(path, {}), n_columns=5, n_classes=2, seed=0)[1])


def test_as_editors_save_it(tmp_path):
    for text in GRID, "\ufeff" + GRID, GRID.upper(), "# Mine\n\n" + GRID.replace("_", "-"):
        assert count_candidates(tmp_path / "grid.toml", text) == 4 * 5


@pytest.mark.parametrize("seed", range(4))
def test_a_mangled_file_gives_candidates_or_a_clear_error(tmp_path, seed):
    rng, outcomes = np.random.default_rng(seed), set()
    for _ in range(250):
        start = rng.integers(len(GRID))
        text = GRID[:start] + rng.choice(SCRAPS) + GRID[start + rng.integers(5) :]
        try:
            outcomes.add(count_candidates(tmp_path / "grid.toml", text) > 0)
        except InputError as error:
            outcomes.add("grid" in str(error) and "refused")
    assert outcomes == {True, "refused"}
