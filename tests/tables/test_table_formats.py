"""Every format gives the same table, and a message when it is damaged or too large."""

import gzip
import io
import sys
from contextlib import suppress

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.io import savemat

from foldwise.errors import InputError
from foldwise.tables import read_like

FRAME = pd.DataFrame(
    {"dose": [1.234, np.nan, 0.1 + 0.7, 40], "site": ["oral", "größe", None, "oral"]}
).assign(y=[0, 1, 1, 0])
ARFF = """% A comment
@RELATION cohort
@attribute dose numeric
@attribute 'site' {größe, 'oral', unused}
@attribute y {0,1,2}
@data
1.234,'oral',0
?, größe, 1 % Another
{0 0.7999999999999999, 1 ?, 2 1}
{0 40, 1 oral}
"""


def saved(write):
    write(file := io.BytesIO())
    return file.getvalue()


def workbook(*sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    return saved(book.save)


def matlab(**variables):
    return saved(lambda file: savemat(file, variables))


ROWS = [list(FRAME), *FRAME.astype(object).where(FRAME.notna(), None).to_numpy().tolist()]
FILES = {
    "t.csv": FRAME.to_csv(index=False).encode(),
    "t.arff": ARFF.encode(),
    "t.xlsx": workbook([["key", "meaning"], ["dose", "Gy"]], [["Title"], [], *ROWS]),
    "t.parquet": FRAME.astype({"site": "category"}).to_parquet(),
    "t.mat": matlab(
        dose=FRAME.dose.to_numpy(),
        site=FRAME.site.fillna("").to_numpy(object),
        y=FRAME.y.to_numpy(),
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_formats_agree(read, name):
    table = read(FILES[name], name=name)
    assert table.names == ["dose", "site=oral"]
    assert_array_equal(table.values, np.c_[FRAME.dose, [1, 0, np.nan, 1]])
    assert (table.classes, table.labels.tolist()) == (["0", "1"], [0, 1, 1, 0])


def test_stored_numbers_are_not_thousands_beside_typed_commas(read):
    content = workbook([["x", "y"], [1.234, 0], ["0,5", 1]])
    assert read(content, name="t.xlsx").values[:, 0].tolist() == [1.234, 0.5]


def test_declared_levels_are_categories_whatever_they_look_like(read):
    header = "@attribute g {1,2,unknown}\n@attribute y {0,1}\n@data\n"
    table = read(header + "1,0\n2,1\nunknown,1\n", name="t.arff")
    assert table.names == ["g=1", "g=2", "g=unknown"]
    with pytest.raises(InputError, match="column 'g', row 5: '3' is not among"):
        read(header + "1,0\n3,1\n", name="t.arff")


def test_libsvm_rows_may_stop_short_of_the_last_feature(read, tmp_path):
    table = read("1 1:0.5 3:2\n0 2:-1\n", "toxicity", name="no_suffix")
    assert (table.outcome, table.names) == ("toxicity", ["x1", "x2", "x3"])
    assert table.values.tolist() == [[0.5, 0, 2], [0, -1, 0]]
    (new := tmp_path / "new.libsvm").write_text("0 1:7\n")
    assert read_like(new, table.schema).values.tolist() == [[7, 0, 0]]


def test_a_matlab_matrix_is_turned_only_on_request(read):
    genes = np.random.default_rng(0).normal(size=(7, 4))
    content = matlab(X=genes, y=[0, 1, 0, 1])
    with pytest.raises(InputError, match="Add --transpose"):
        read(content, name="t.mat")
    assert_array_equal(read(content, name="t.mat", transpose=True).values, genes.T)


def test_parquet_names_its_extra(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(InputError, match=r"foldwise\[parquet\]"):
        read(FILES["t.parquet"], name="t.parquet")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv.gz", gzip.compress(b"1,0\n" * 500_000)),
        ("t.libsvm", b"1 1:1\n0 2000000000:1\n"),
        ("t.xlsx", workbook([["x", "y"]], [{1: 1}, *[[]] * 99, {16000: 1}])),
    ],
    ids=["gzip", "libsvm", "xlsx"],
)
def test_files_that_would_not_fit_are_refused(read, monkeypatch, name, content):
    monkeypatch.setattr("foldwise_engine.memory.machine_bytes", lambda: 10**6)
    with pytest.raises(InputError, match=r"would take about .* GB"):
        read(content, name=name)


@pytest.mark.parametrize("name", [*FILES, "t.libsvm"])
def test_a_mutated_file_gives_a_table_or_a_message(read, name):
    rng = np.random.default_rng(0)
    for _ in range(8 if name == "t.mat" else 150):
        data = bytearray(FILES.get(name, b"1 1:0.5 3:2\n0 2:-1\n1 1:4\n"))
        for start in rng.integers(len(data), size=rng.integers(1, 4)):
            filler = rng.choice(list(b"\n\r\"',; {}?-.e019y\xff"), rng.integers(3))
            data[start : start + rng.integers(4)] = filler.tolist()
        with suppress(InputError):
            table = read(bytes(data), name=name, transpose=rng.random() < 0.2)
            assert table.values.shape == (len(table.labels), len(table.names))
