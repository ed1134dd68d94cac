"""Numbers, text columns and identifiers."""

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from foldwise.errors import InputError

DOSES = np.random.default_rng(0).uniform(5, 60, size=30).round(2).tolist()


@pytest.mark.parametrize("mark", ".,")
def test_floats_are_read_to_the_last_bit(read_columns, mark):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(20, 500)) * 10.0 ** rng.integers(-30, 30, size=500)
    values[rng.random(values.shape) < 0.01] = nan
    spelled = np.char.replace(np.char.replace(values.astype(str), ".", mark), "nan", "NA")
    table = read_columns({f"g{j}": column for j, column in enumerate(spelled.T)})
    assert_array_equal(table.values, values)


@pytest.mark.parametrize(
    ("cells", "expected", "note"),
    [
        (["1", "N/A", " ? ", "#DIV/0!", "-", "nan"], [1, nan, nan, nan, nan, nan], None),
        (["\N{MINUS SIGN}2", "1 000", "+3"], [-2, 1000, 3], None),
        ([",427", "1,234", "7"], [0.427, 1.234, 7], "regional format in 'x'"),
        (["1.234,5", "1.234", "7"], [1234.5, 1234, 7], "regional format in 'x'"),
        (["1,234.5", "1,234", "7"], [1234.5, 1234, 7], "regional format in 'x'"),
        (["1.234", "2.345", "7"], [1.234, 2.345, 7], None),
        (["<0.5", "2", "≥ 90"], [0.5, 2, 90], "Bounds are read as numbers in 'x': '<0.5' is 0.5"),
        (["40%", "2.5 %", "7%"], [40, 2.5, 7], "Percent signs are ignored in 'x'"),
    ],
)
def test_numbers_as_people_write_them(read_columns, cells, expected, note):
    table = read_columns({"x": cells})
    assert_array_equal(table.values[:, 0], expected)
    assert [note in text for text in table.notes[: -len(table.warnings) or None]] == (
        [True] if note else []
    )


def test_other_columns_settle_the_decimal_mark(read_columns):
    table = read_columns({"a": ["1,234", "5"], "b": ["0,5", "2"], "c": ["1.234", "950"]})
    assert table.values[0].tolist() == [1.234, 0.5, 1234]
    assert "'a', 'b', 'c'" in table.notes[0]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"x": ["950", "1,234"]}, "column 'x', row 3: '1,234' could have decimals or thousands"),
        ({"x": ["1,234", "5"], "a": ["0,5", "1"], "b": ["0.5", "1"]}, "'1,234' could have"),
        ({"x": ["1", "-Inf"]}, "column 'x', row 3: '-Inf' is infinite"),
        ({"x": ["1e999", "<2", "3"]}, "row 2: '1e999' is infinite"),
        ({"x": [*DOSES, "pending"]}, "column 'x', row 32: 'pending' is not a number"),
    ],
)
def test_doubtful_cells_are_refused_by_column_and_row(read_columns, columns, message):
    with pytest.raises(InputError, match=message):
        read_columns(columns)


def test_text_becomes_indicators_in_its_place(read_columns):
    chemo = ["None", " cisplatin", "Cisplatin.", "NA", "cetuximab", "cisplatin"]
    table = read_columns({"a": DOSES[:6], "chemo": chemo, "b": DOSES[6:12]})
    assert table.names == ["a", "chemo=cetuximab", "chemo=cisplatin", "chemo=None", "b"]
    assert table.n_features == 3
    indicators = [[0, 0, 1], [0, 1, 0], [0, 1, 0], [nan] * 3, [1, 0, 0], [0, 1, 0]]
    assert_array_equal(table.values, np.c_[DOSES[:6], indicators, DOSES[6:12]])


@pytest.mark.parametrize(
    ("cells", "level"),
    [
        (["<50", ">=50"], ">=50"),
        (["inf", "sup"], "sup"),
        (["+", "-"], "-"),
        (["1_2", "2_1"], "2_1"),
    ],
)
def test_levels_that_resemble_numbers_or_gaps_stay_levels(read_columns, cells, level):
    table = read_columns({"x": cells * 3})
    assert table.names == [f"x={level}"]
    assert table.values[:, 0].tolist() == [0, 1] * 3


def test_stages_among_numbers_are_categories_with_a_note(read_columns):
    table = read_columns({"stage": ["2", "10", "4a", "10.0"]})
    assert table.names == ["stage=2", "stage=10", "stage=4a"]
    assert table.notes == [
        "'stage' mixes numbers with text ('4a' in row 4), so it is read as 3 categories."
    ]


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("", DOSES, "no name"),
        ("Unnamed: 0", DOSES, "no name"),
        ("diagnostics_Image-original_Mean", DOSES, "bookkeeping"),
        ("PatientID", [7 * i**2 for i in range(30)], "identifier"),
        ("case no", [i // 2 for i in range(60)], "repeats"),
        ("n", range(101, 131), "row counter"),
        ("n", np.random.default_rng(0).permutation(30), "row counter"),
        ("scan", [f"2020-01-{day:02}" for day in range(1, 31)], "differs in nearly every row"),
        ("town", [f"town {i % 60}" for i in range(120)], "more than 50 levels"),
        ("notes", [""] * 30, "no values"),
    ],
)
def test_bookkeeping_is_left_out_with_a_note(read_columns, name, cells, reason):
    table = read_columns({name: cells, "dose": np.resize(DOSES, len(cells))})
    assert (table.names, table.n_features) == (["dose"], 1)
    [note] = table.notes
    assert name in note
    assert reason in note


def test_features_that_resemble_identifiers_stay(read_columns):
    whole = [7 * i**2 for i in range(30)]
    columns = {"Thyroid": whole, "BID": whole, "ID1": whole, "index": DOSES}
    columns["centre_id"] = [1, 2, 3] * 10
    assert read_columns(columns).names == list(columns)


def test_a_counter_is_seen_across_rows_with_no_outcome(read_columns):
    table = read_columns({"y": [0, 1, ""] * 10, "n": range(30), "dose": DOSES})
    assert table.names == ["dose"]
