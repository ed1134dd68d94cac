"""LIBSVM's sparse text. The label takes the outcome's name, and index 7 becomes 'x7'."""

import io
import re
from dataclasses import replace

from foldwise.tables.cells import CELL_BYTES
from foldwise.tables.formats.damage import refusing_damage
from foldwise.tables.request import Request
from foldwise.tables.room import require_room
from foldwise.tables.sheet import Sheet, sheet_of_arrays

SUFFIXES = {".libsvm", ".svm", ".svmlight"}
FIRST_LINE = re.compile(rb"[-+]?[\d.]+([ \t]+\d+:[-+\d.eE]+)+[ \t]*[\r\n]")  # Many have no suffix.
FEATURE = re.compile(r"x(\d+)")
NAME_BYTES = 400  # A column's name and statistics outweigh the cells of a few rows.


def read_libsvm(source: str, data: bytes, request: Request) -> Sheet:
    from sklearn.datasets import load_svmlight_file

    way_out = "Each line must look like '1 3:0.5 7:2', with rising indices."
    with refusing_damage(source, "LIBSVM data", way_out):
        lines = io.BytesIO(data.replace(b"\r", b"\n"))
        matrix, labels = load_svmlight_file(lines, zero_based=True)
    # Zeros are not written, so new rows may stop short of a model's last feature.
    wanted = [int(match[1]) for match in map(FEATURE.fullmatch, request.features) if match]
    first = min(1, matrix.indices.min(initial=1), *wanted)
    stop = max(matrix.shape[1], max(wanted, default=0) + 1)
    require_room(source, stop * (len(labels) * CELL_BYTES + NAME_BYTES))
    matrix.resize(len(labels), stop)
    names = [request.outcome, *(f"x{index}" for index in range(first, stop))]
    sheet = sheet_of_arrays(source, names, [labels[:, None], matrix[:, first:].toarray()])
    return replace(sheet, is_upright=True)
