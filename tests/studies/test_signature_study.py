import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import foldwise
from foldwise.cli import main
from foldwise.errors import InputError
from foldwise.report import signature as report
from foldwise.report.section import Chart
from foldwise.report.style import styled, to_svg

LABELS = np.repeat([0, 1], [9, 18])


def intensities(n_features=1000, effect=0.7):
    logs = np.random.default_rng(0).normal(8, 0.5, size=(27, n_features))
    logs[:, :4] += effect * LABELS[:, None]
    return 2**logs


@pytest.fixture
def read(tmp_path):
    def through_a_file(values, labels=LABELS):
        frame = pd.DataFrame(values).add_prefix("g").assign(outcome=labels)
        frame.to_csv(tmp_path / "genes.csv", index=False)
        return foldwise.read_table(tmp_path / "genes.csv", "outcome")

    return through_a_file


def draw(results):
    with styled():
        parts = [part for section in report.sections(results) for part in section.parts]
        return {part.name: to_svg(part.figure) for part in parts if isinstance(part, Chart)}


def nearest(rows, labels, query):
    distances = np.linalg.norm(rows - query, axis=1)
    return int(np.median(distances[labels == 1]) <= np.median(distances[labels == 0]))


def slow_signature(X, y):
    """The paper's steps, one at a time. Return the signature and the accuracy curve."""
    events, others = X[y == 1], X[y == 0]
    change = np.log2(events.mean(0) / others.mean(0))
    fisher = (events.mean(0) - others.mean(0)) ** 2 / (
        events.var(0, ddof=1) + others.var(0, ddof=1)
    )
    low, high = np.percentile(change, [0.5, 99.5])
    kept = np.flatnonzero(((change <= low) | (change >= high)) & (fisher > 0.25))
    ranking = kept[np.argsort(-fisher[kept])]
    Z, curve = X / X.std(0, ddof=1), []
    for k in range(1, len(ranking) + 1):
        rows = Z[:, ranking[:k]]
        said = [nearest(np.delete(rows, i, 0), np.delete(y, i), rows[i]) for i in range(len(y))]
        curve.append(np.mean(said == y))
    return ranking[: np.argmax(curve) + 1], curve


def test_the_signature_and_every_held_out_vote_match_the_papers_steps(read):
    X = intensities()
    results = foldwise.signature_study(read(X), as_published=True, resampling="folds", folds=3)
    signature, curve = slow_signature(X, LABELS)
    found = results.summary["signature"]
    assert found["features"] == [f"g{column}" for column in signature]
    assert found["as_published"]["accuracy"] == pytest.approx(max(curve))
    assert results.tables["ranking"]["optimistic_accuracy"].tolist() == pytest.approx(curve)

    held_out, shares = results.assessment.held_out, np.empty(27)
    for split in range(3):
        test = held_out.rows[held_out.entries(split)]
        train = np.setdiff1d(np.arange(27), test)
        own, _ = slow_signature(X[train], LABELS[train])
        Z = X[:, own] / X[train][:, own].std(0, ddof=1)
        for row in test:
            widths = range(1, len(own) + 1)
            shares[row] = np.mean(
                [nearest(Z[train, :k], LABELS[train], Z[row, :k]) for k in widths]
            )
    assert results.tables["votes"]["votes_for_event"].tolist() == pytest.approx(shares)


def test_noise_is_perfect_as_published_and_not_honestly(read):
    results = foldwise.signature_study(read(intensities(5000, effect=0)), as_published=True)
    assert results.summary["signature"]["as_published"]["accuracy"] == 1
    assert results.summary["estimate"]["accuracy"].value < 0.75
    assert "leaky" in results.remarks[-1]


@pytest.mark.parametrize(
    ("rescale", "rule", "words"),
    [
        (np.asarray, "ratio", "log2 of the mean"),
        (np.log2, "difference", "log scale"),
        (lambda X: np.log2(X) - 8, "difference", "log scale"),
        (lambda X: X - 200, "skipped", "was skipped"),
    ],
)
def test_each_scale_works_and_is_named(read, rescale, rule, words):
    X = rescale(intensities(effect=2))
    results = foldwise.signature_study(read(X))
    assert results.summary["signature"]["fold_change"] == rule
    assert words in results.remarks[0]
    assert words in report.methods(results)
    assert results.summary["estimate"]["accuracy"].value > 0.85
    assert len(draw(results)) == 5


def test_gaps_empty_and_constant_columns(read):
    X = intensities(effect=2)
    X[np.random.default_rng(1).random(X.shape) < 0.05] = np.nan
    X = np.c_[np.full(27, np.nan), np.full(27, 50.0), X]
    best = foldwise.signature_study(read(X)).tables["signature"].iloc[0]
    column = pd.Series(X[:, int(best["feature"][1:])])
    by_class = column.fillna(column.mean()).groupby(LABELS)
    assert best["feature"] in ("g2", "g3", "g4", "g5")
    assert best["fisher_ratio"] == pytest.approx(
        by_class.mean().diff()[1] ** 2 / by_class.var().sum()
    )
    assert best["fold_change"] == pytest.approx(np.log2(by_class.mean()).diff()[1])


def test_one_feature_that_fails_the_filter(read):
    results = foldwise.signature_study(read(intensities(1, effect=0)), min_fisher=5)
    assert results.summary["signature"]["features"] == ["g0"]
    assert "stands alone" in results.remarks[1]
    assert len(draw(results)) == 5


@pytest.mark.parametrize(
    ("labels", "options", "cause"),
    [
        (np.arange(27) % 3, {}, "two classes"),
        (1 * (np.arange(27) < 2), {}, "too few"),
        (LABELS, {"tails": (99, 1)}, "percentiles"),
        (LABELS, {"min_fisher": np.nan}, "Fisher"),
        (LABELS, {"average": "mode"}, "median"),
    ],
)
def test_bad_input_names_its_cause(read, labels, options, cause):
    with pytest.raises(InputError, match=cause):
        foldwise.signature_study(read(intensities(10), labels), **options)


def test_the_command(read, tmp_path):
    read(intensities(30))
    options = "--outcome outcome --no-tails --raw-scale --max-features 2 --as-published --out"
    arguments = ["signature", str(tmp_path / "genes.csv"), *options.split(), str(tmp_path / "out")]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert "As published" in result.stdout
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert summary["signature"]["cuts"] is None
    assert summary["search"]["log_scale"] is False
    assert len(pd.read_csv(tmp_path / "out" / "ranking.csv")) == 2
