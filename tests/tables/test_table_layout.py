"""Joining, turning, and choosing columns."""

import click
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_array_equal

from foldwise.cli.reading import reading_options
from foldwise.errors import InputError
from foldwise.tables import as_text, read_table

X = np.random.default_rng(0).normal(size=(60, 4))
Y = 1 * (X[:, 0] > 0)
IDS = pd.Index([f"{i:03}" for i in range(60)], name="id")
FEATURES = pd.DataFrame(X, IDS, ["a", "b", "c_time", "d_time"])
LABELS = pd.DataFrame({"y": Y}, IDS)


@pytest.fixture
def save(tmp_path):
    def save(*frames, **options):
        paths = [tmp_path / f"{i}.csv" for i in range(len(frames))]
        for frame, path in zip(frames, paths, strict=True):
            frame.to_csv(path, **options)
        return paths

    return save


@pytest.mark.parametrize("corner", [None, "gene", "id"])
def test_tables_are_joined_by_id_in_either_orientation(save, corner):
    features = FEATURES.T.rename_axis(corner) if corner else FEATURES
    labels = LABELS.rename(index=int).iloc[2:].sample(frac=1, random_state=0)
    table = read_table(save(features, labels), "y", id="id", transpose=bool(corner))
    assert_array_equal(table.values, X[2:])
    assert_array_equal(table.labels, Y[2:])
    assert (table.ids, table.excluded_rows) == (list(IDS[2:]), 2)
    assert any("'000', '001'" in note for note in table.notes)


def test_joins_that_would_be_a_guess_are_refused(save):
    twice = pd.concat([FEATURES, FEATURES[:1]])
    with pytest.raises(InputError, match="never by the order"):
        read_table(save(FEATURES, LABELS), "y")
    with pytest.raises(InputError, match="rows 2 and 62 both have the 'id' '000'"):
        read_table(save(twice, LABELS), "y", id="id")
    with pytest.raises(InputError, match="cannot be paired"):
        read_table(save(twice, pd.concat([LABELS] * 2)), "y", id="id", group="id")
    assert read_table(save(twice, LABELS), "y", id="id", group="id").groups[-1] == 0


@pytest.mark.parametrize("labels", [Y, np.where(Y, "RP", "none")])
@pytest.mark.parametrize("n", [5, 60])
def test_transposing_is_suggested_and_never_guessed(save, labels, n):
    paths = save(FEATURES.assign(y=labels)[:n].T)
    with pytest.raises(InputError, match="--transpose"):
        read_table(paths, "y")
    table = read_table(paths, "y", event=str(labels[Y.argmax()]), transpose=True)
    assert_array_equal(table.values, X[:n])
    assert (table.labels.tolist(), table.ids) == (list(Y[:n]), list(IDS[:n]))


def test_decimal_commas_are_read(save):
    table = read_table(save(FEATURES.join(LABELS), sep=";", decimal=","), "y")
    assert_array_equal(table.values, X)


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({"drop": ["*_TIME"]}, ["a", "b"]),
        ({"keep": ["?_time", "a"], "drop": ["d*"]}, ["a", "c_time"]),
        ({"keep": ["*", "id"], "drop": ["*_time"]}, ["id", "a", "b"]),
    ],
)
def test_patterns(save, options, names):
    assert read_table(save(FEATURES.join(LABELS)), "y", **options).names == names


def test_commands_get_the_arguments_of_read_table(save):
    @click.command()
    @reading_options
    @click.option("--seed")
    def command(reading, seed):
        click.echo(f"{read_table(**reading).names} {seed}")

    options = ["--outcome", "y", "--id", "id", "--keep", "a", "--seed", "3"]
    result = CliRunner().invoke(command, [*map(str, save(FEATURES, LABELS)), *options])
    assert result.output == "['a'] 3\n"


def test_formulas_stay_text():
    assert [as_text(name) for name in ("=1+1", "-PTV", "V20")] == ["'=1+1", "'-PTV", "V20"]
