"""Classes and the event."""

import pytest

from foldwise.errors import InputError


@pytest.fixture
def read_labels(read_columns):
    def read_labels(cells, event=None):
        return read_columns({"y": cells, "dose": [1.5] * len(cells)}, event=event)

    return read_labels


@pytest.mark.parametrize(
    ("cells", "event", "classes", "labels"),
    [
        (["1", "0", "1.0", "0,0"], None, ["0", "1"], [1, 0, 1, 0]),
        (["TRUE", "FALSE", "true", "TRUE"], None, ["FALSE", "TRUE"], [1, 0, 1, 1]),
        (["0", "1"], "0", ["1", "0"], [1, 0]),
        (["1.0", "2.0"], "1", ["2", "1"], [1, 0]),
        (["RP", "none", " rp ", "RP"], "rp", ["none", "RP"], [1, 0, 1, 1]),
        (["<50", ">=50"], "<50", [">=50", "<50"], [1, 0]),
        (["10", "2", "1"], None, ["1", "2", "10"], [2, 1, 0]),
        (["a", "b", "c"], "b", ["not b", "b"], [0, 1, 0]),
        (["0", "1", "2", "3"], ">=2", ["<2", ">=2"], [0, 0, 1, 1]),
        (["0", "1", "2", "3"], "> 2", ["<=2", ">2"], [0, 0, 0, 1]),
        (["0", "1", "2", "3"], "≤1", [">1", "<=1"], [1, 1, 0, 0]),
        (["0,2", "1,7", "0,6"], "<0.5", [">=0.5", "<0.5"], [1, 0, 0]),
    ],
)
def test_classes(read_labels, cells, event, classes, labels):
    table = read_labels(cells * 2, event)
    assert (table.classes, table.labels.tolist()) == (classes, labels * 2)


def test_rows_with_no_outcome_are_counted(read):
    table = read("x,y\n5,0\n7,\n2,NA\n9,1\n")
    assert table.values.tolist() == [[5], [9]]
    assert table.notes == ["Left out 2 rows with no outcome, starting at row 3."]


@pytest.mark.parametrize(
    ("cells", "event", "message"),
    [
        (["RP", "none"], None, "Say which is the event"),
        (["1", "2"], None, "Say which is the event"),
        (["-1", "1"], None, "Say which is the event"),
        (["1", "1.0", ""], None, "only one class, '1'"),
        (["", "NA"], None, "has no values"),
        (["RP", "none"], "yes", "no class 'yes'. Give --event one of 'none', 'RP'"),
        ([i % 25 for i in range(100)], None, "looks continuous.*--event '>=12'"),
        (["0.3", "1.7", "2.2", "0.9"], "0.3", "looks continuous"),
        (["a", "b", "c", "d"], None, "too many"),
        (["0", "1", "2"], ">2", "leaves only one class.*from 0 to 2"),
        (["0", "3a", "2"], ">=2", "row 3: '3a' is not a plain number"),
        (["0", "1", "2"], ">=two", "needs a plain number"),
    ],
)
def test_unusable_outcomes_get_a_message(read_labels, cells, event, message):
    with pytest.raises(InputError, match=message):
        read_labels(cells, event)
