"""Finding the cells: encodings, separators, the header and damaged files."""

import gzip

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from foldwise.errors import InputError
from foldwise.tables import read_table

CLEAN = "dose,größe,site,y\n1.5,170,oral,0\n2.25,,larynx,1\n-3,165,oral,1\n4,180,larynx,0\n"
HEADER, BODY = CLEAN.split("\n", 1)
SAVED_AS = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",,", ",NA,").replace(",", "  "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "padding": CLEAN.replace(",", " , "),
    "quotes": CLEAN.replace("oral", '"oral"').replace(",y", ',"y"'),
    "title": '"Lung" study, 2020\ny\n\n' + CLEAN,
    "group header": "plan,body,tumour,result\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "trailing separators": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "repeated header": CLEAN.replace("-3", HEADER + "\n-3"),
    "units": f"{HEADER}\nGy,cm,,\n{BODY}",
    "summary": CLEAN + "Total,515,,2\nMean,171,,0.5\n",
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_every_way_of_saving_gives_the_same_table(read, content):
    table = read(content)
    expected = [[1.5, 170, 1], [2.25, np.nan, 0], [-3, 165, 1], [4, 180, 0]]
    assert_array_equal(table.values, expected)
    assert table.values.flags.c_contiguous
    assert table.names == ["dose", "größe", "site=oral"]
    assert table.labels.dtype == np.int64
    assert table.labels.tolist() == [0, 1, 1, 0]


def test_outcome_is_found_in_any_case_but_exact_spelling_wins(read):
    assert read(CLEAN, " Y ").outcome == "y"
    table = read("Y,y\n1,0\n0,1\n")
    assert (table.names, table.labels.tolist()) == (["Y"], [0, 1])


def test_header_cells_may_hold_line_breaks_and_separators(read):
    assert read('"mean\ndose";"V20, %";y\n1;5;0\n3;2;1\n').names == ["mean dose", "V20, %"]


def test_repeated_names_are_numbered(read):
    table = read("a,a,a (2),y\n1,2,3,0\n4,5,6,1\n")
    assert table.names == ["a", "a (3)", "a (2)"]
    assert "share a name" in table.notes[0]


def test_drop_ignores_case_and_spares_the_column_from_checks(read):
    table = read(CLEAN.replace("1.5", "inf"), drop=["DOSE", "site"])
    assert (table.names, table.n_features) == (["größe"], 1)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        (HEADER, {}, "no rows under its header"),
        ("y\n0\n1\n", {}, "two or more columns"),
        (CLEAN, {"outcome": "doze"}, r"no column 'doze'\. Did you mean 'dose'\?"),
        (CLEAN, {"outcome": "oral"}, "no column 'oral'"),
        (CLEAN, {"outcome": " "}, "name is empty"),
        (CLEAN, {"drop": ["stage"]}, "no column 'stage'"),
        (CLEAN, {"drop": ["y"]}, "is the outcome"),
        (CLEAN, {"drop": ["dose", "größe", "site"]}, "no feature columns"),
        ("y,a,y\n0,1,0\n1,2,1\n", {}, "columns 1 and 3 are both called 'y'"),
        (CLEAN + "5,17", {}, "row 6 .* has 2 cells, but the header, row 1, has 4.*cut off"),
        (CLEAN.replace("1.5", "1,5"), {}, "row 2 .* has 5 cells"),
        (CLEAN.replace("larynx,1", 'larynx,"1'), {}, "row 3: a quotation mark"),
        ("gene,s1,s2,s3\nTP53,1.5,2,3\ny,0,1,0\n", {}, "transpose"),
        (gzip.compress(CLEAN.encode())[:-9], {}, "cut-off gzip"),
        (b"PK\x03\x04\x14\x00\x00\x00" * 9, {}, "not a text file"),
        (b"PK\x03\x04", {"name": "cohort.XLSX"}, "cannot be read as a workbook"),
    ],
)
def test_unusable_files_get_a_message(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*absent\.csv"):
        read_table(tmp_path / "absent.csv", "y")
