"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from collections.abc import Iterator

from foldwise.tables.cells import CELL_BYTES
from foldwise.tables.formats.damage import refusing_damage
from foldwise.tables.room import require_room
from foldwise.tables.sheet import Sheet, sheet_of_rows
from foldwise.tables.text import COPIES

SUFFIXES = {".ods", ".xls", ".xlsb", ".xlsm", ".xlsx"}
LAST_CELL = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')


def read_excel(source: str, data: bytes) -> Iterator[Sheet]:
    from python_calamine import CalamineWorkbook

    way_out = "If it has a password, remove it; otherwise copy it again, or save it as CSV."
    with refusing_damage(source, "a workbook", way_out):
        if zipfile.is_zipfile(io.BytesIO(data)):
            require_room(source, _unpacked_bytes(data))
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for name in workbook.sheet_names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            rows = sheet.to_python(skip_empty_area=False)
            yield sheet_of_rows(f"{source} (sheet '{name}')", rows)


def _unpacked_bytes(data: bytes) -> int:
    """Count the text, and the blank cells up to a stray one in a far corner."""
    total = 0
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for member in archive.infolist():
            total += COPIES * member.file_size
            with archive.open(member) as file:
                corner = LAST_CELL.search(file.read(4096))
            if corner:
                width = sum((letter - 64) * 26**i for i, letter in enumerate(corner[1][::-1]))
                total += width * int(corner[2]) * CELL_BYTES
    return total
