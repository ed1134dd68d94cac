"""Parquet files."""

from foldwise.errors import InputError
from foldwise.tables.cells import CELL_BYTES
from foldwise.tables.formats.damage import refusing_damage
from foldwise.tables.room import require_room
from foldwise.tables.sheet import Sheet, sheet_of_arrays

SUFFIXES = {".parquet", ".pq"}


def read_parquet(source: str, data: bytes) -> Sheet:
    try:
        import pyarrow  # type: ignore[import-untyped]
        import pyarrow.parquet  # type: ignore[import-untyped]
    except ImportError as error:
        raise InputError(
            f"{source} is a Parquet file, which needs pyarrow: pip install 'foldwise[parquet]'."
        ) from error

    with refusing_damage(source, "Parquet", "Copy it again, or save it as CSV."):
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
        require_room(source, file.metadata.num_rows * file.metadata.num_columns * CELL_BYTES)
        table = file.read()
        # Decoded first, or the nulls of a categorical column would become a level.
        columns = [
            column.cast(column.type.value_type)
            if pyarrow.types.is_dictionary(column.type)
            else column
            for column in table.columns
        ]
        arrays = [column.to_numpy()[:, None] for column in columns]
        return sheet_of_arrays(source, table.column_names, arrays)
