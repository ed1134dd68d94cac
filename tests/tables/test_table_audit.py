"""What is flagged before fitting."""

import numpy as np
import pytest

RNG = np.random.default_rng(0)
Y = np.arange(100) % 2
NOISE = RNG.normal(size=100).round(3)


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("grade", Y * RNG.integers(1, 5, 100), "separate the classes"),
        ("status", np.where(Y, "ill", "well"), "separate the classes"),
        ("onset", np.where(Y, NOISE.astype(str), ""), "only one class"),
        ("severe", Y * (NOISE > -0.3), "only in rows with the event"),
        ("follow_up", NOISE - Y, "named like follow-up"),
    ],
)
def test_leaks_are_flagged_and_kept(read_columns, name, cells, reason):
    table = read_columns({name: cells, "dose": NOISE + 2 * Y})
    [finding] = table.warnings
    assert (finding.kind, finding.columns, table.n_features) == ("leak", [name], 2)
    assert reason in table.notes[-1]


def test_separation_by_luck_is_not_flagged(read_columns):
    genes = np.random.default_rng(1).normal(size=(3000, 10))
    assert (genes[:, ::2].max(axis=1) < genes[:, 1::2].min(axis=1)).any()
    assert not read_columns({f"g{j}": gene for j, gene in enumerate(genes)}).warnings


def test_constants_copies_and_contradictions(read_columns):
    table = read_columns({"a": [1, 1, 7, ""], "k": [3, 3, "", 3], "b": [1, 1.0, 7, "NA"]})
    assert [(w.kind, w.columns, w.rows) for w in table.warnings] == [
        ("constant", ["k"], []),
        ("duplicate", ["b"], []),
        ("contradiction", [], [0, 1]),
    ]
