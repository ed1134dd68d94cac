"""The argument and options that say how to read a table, the same for every command."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

_NAMES = ("paths", "outcome", "event", "id", "group", "drop", "keep", "transpose")
_PARAMETERS = [
    click.argument(
        "paths",
        metavar="TABLE...",
        nargs=-1,
        required=True,
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
    ),
    click.option("--outcome", required=True, metavar="COLUMN", help="The column to predict."),
    click.option(
        "--event",
        metavar="LABEL",
        help="The event's label, or a rule such as '>=2'. Needed for two classes other than 0/1 "
        "or true/false.",
    ),
    click.option("--id", metavar="COLUMN", help="Names the samples, and joins several tables."),
    click.option(
        "--group", metavar="COLUMN", help="Rows that share its value are never separated."
    ),
    click.option(
        "--drop",
        multiple=True,
        metavar="PATTERN",
        help="Columns to leave out: a name, or a pattern such as '*_time'. Repeatable.",
    ),
    click.option(
        "--keep",
        multiple=True,
        metavar="PATTERN",
        help="Use only these columns, even if they look like identifiers. Repeatable.",
    ),
    click.option("--transpose", is_flag=True, help="Samples run across a table's columns."),
]


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add TABLE... and its options. The command gets `reading`, for `read_table(**reading)`."""

    @wraps(command)
    def gathered(**options: Any) -> Any:
        reading = {name: options.pop(name) for name in _NAMES}
        return command(reading=reading, **options)

    for parameter in reversed(_PARAMETERS):
        parameter(gathered)
    return gathered
