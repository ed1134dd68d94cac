"""Tables as people have them, read into arrays for the engine.

A format's only job is to give a `Grid` of text cells. Numbers, levels, the outcome and
identifiers are all read from that grid, so they mean the same in every format.
"""

from foldwise.tables.table import Table, read_table

__all__ = ["Table", "read_table"]
