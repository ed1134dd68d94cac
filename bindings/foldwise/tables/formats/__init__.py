"""Each format turns a file into the sheets that might be its table, the likeliest first."""

from collections.abc import Generator
from pathlib import Path

from foldwise.errors import InputError
from foldwise.tables.delimited import read_delimited
from foldwise.tables.formats import arff, excel, libsvm, matlab, parquet
from foldwise.tables.request import Request
from foldwise.tables.sheet import Sheet
from foldwise.tables.text import read_bytes, read_utf8


def read_sheets(path: Path, request: Request) -> Generator[Sheet, None, None]:
    source, suffix = str(path), Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in excel.SUFFIXES:
        yield from excel.read_excel(source, read_bytes(path))
    elif suffix == ".mat":
        yield matlab.read_matlab(source, read_bytes(path), request)
    elif suffix in parquet.SUFFIXES:
        yield parquet.read_parquet(source, read_bytes(path))
    elif not (data := read_utf8(path)) or data.isspace():
        raise InputError(f"{path} is empty. It needs a header and a row for each sample.")
    elif suffix == ".arff":
        yield arff.read_arff(source, data.decode())
    elif suffix in libsvm.SUFFIXES or libsvm.FIRST_LINE.match(data):
        yield libsvm.read_libsvm(source, data, request)
    else:
        yield from read_delimited(source, data)
