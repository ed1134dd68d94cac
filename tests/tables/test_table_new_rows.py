"""New rows, read into a fitted model's columns."""

import msgspec
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from foldwise.errors import InputError
from foldwise.tables import Schema, read_like

TRAINING = "dose,stage,sex,y\n1.5,2,F,0\n2.5,4a,M,1\n3,3,M,2\n5,2,F,0\n6,3,M,1\n7,2,F,2\n"


@pytest.fixture
def read_new(read, tmp_path):
    def read_new(text, event=None, columns=None, **options):
        schema = read(TRAINING, event=event).schema
        schema = schema if columns is None else schema.narrow(columns)
        (path := tmp_path / "new.csv").write_text(text)
        restored = msgspec.json.decode(msgspec.json.encode(schema), type=Schema)
        return read_like(path, restored, **options)

    return read_new


def test_sources(read):
    assert read(TRAINING).sources == [(0, None), (1, "2"), (1, "3"), (1, "4a"), (2, "M")]


def test_one_row_in_any_order_and_case(read_new):
    table = read_new("New patients\nSEX;mrn;Stage;dose\nm;007;3.0;2,5\n", id="mrn")
    assert table.values.tolist() == [[2.5, 0, 1, 0, 1]]
    assert (table.labels.tolist(), table.ids) == ([-1], ["007"])


def test_unseen_levels_give_zeros_and_a_note(read_new):
    table = read_new("dose,stage,sex\n,1,\n")
    assert_array_equal(table.values, [[np.nan, 0, 0, 0, np.nan]])
    assert "'stage' has levels that the model never saw" in table.notes[0]


@pytest.mark.parametrize(("event", "labels"), [(">=2", [0, -1, 1]), ("1", [1, -1, 0])])
def test_the_training_rule_reads_the_outcome(read_new, event, labels):
    assert read_new("dose,y\n1,1\n2,\n3,5\n", event, [0]).labels.tolist() == labels


def test_a_narrowed_schema_needs_only_its_features(read_new):
    table = read_new("dose,stage\n9,4a\n", columns=[3, 0])
    assert (table.names, table.values.tolist()) == (["stage=4a", "dose"], [[1, 9]])
    assert read_new("dose\n9\n", columns=[0]).values.tolist() == [[9]]
    assert read_new("name,p1\ndose,9\n", columns=[0], transpose=True).ids == ["p1"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("stage,age\n2,60\n", "lacks 2 columns that the model needs: 'dose', 'sex'"),
        ("dose,stage,sex\nhigh,2,F\n", "column 'dose', row 2: 'high' is not a number"),
        ("dose,stage,sex,y\n1,2,F,7\n", "'7' is not among the model's classes"),
        ("dose,stage,sex,dose\n1,2,F,7\n", "'dose' twice"),
    ],
)
def test_rows_that_do_not_fit_get_a_message(read_new, text, message):
    with pytest.raises(InputError, match=message):
        read_new(text)
