import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from foldwise.cli import main


@pytest.fixture
def cohort(tmp_path, monkeypatch):
    """Writes a table of simulated patients in the working folder, and returns it."""
    monkeypatch.chdir(tmp_path)

    def write(name, seed=0, n_rows=90, signal=1.0, classes=(0, 1), features="abcd"):
        generator = np.random.default_rng(seed)
        labels = generator.permutation(np.arange(n_rows) % 3 % len(classes))
        values = generator.normal(size=(n_rows, 4)) + signal * labels[:, None] * [1.5, 0.7, 0, 0]
        frame = pd.DataFrame(values, columns=list(features)).assign(y=np.array(classes)[labels])
        frame.insert(0, "patient", [f"P{number:03}" for number in range(n_rows)])
        frame.to_csv(name, index=False)
        return frame

    return write


@pytest.fixture
def run():
    return lambda line, *more: CliRunner().invoke(
        main, [*line.split(), *more], catch_exceptions=False
    )


@pytest.fixture
def search(run):
    line = "search train.csv --outcome y --out out --model logistic --top 1,2 --cost 1,10"
    return lambda *more: run(line, *more)
