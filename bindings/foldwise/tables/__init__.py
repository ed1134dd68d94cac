"""Tables as people have them, read into arrays for the engine.

A format's only job is to give `Sheet`s of cells. `layout` finds their headers, turns and joins
them into one `Grid`. Numbers, levels, the outcome and identifiers are all read from that grid, so
they mean the same in every format. Modules with kernels load only when a table is read.
"""

from foldwise.tables.audit import Finding
from foldwise.tables.schema import Schema
from foldwise.tables.table import Table, read_like, read_table
from foldwise.tables.wording import as_text

__all__ = ["Finding", "Schema", "Table", "as_text", "read_like", "read_table"]
