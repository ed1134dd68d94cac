"""`foldwise search` and `foldwise demo`."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from foldwise.cli.options import protocol_options, running_options, stack

_BUNDLED = Path(__file__).parents[1] / "data"
_GRID_OPTIONS = {
    "kernel": ("LIST", "Of rbf, poly and linear.  [default: all three]"),
    "cost": ("LIST", "The SVM's C.  [default: 1,10,100]"),
    "sigma": ("LIST", "RBF widths: gamma is 1/(2 sigma^2).  [default: 0.5,1,2,3,4,5]"),
    "degree": ("LIST", "Of the polynomial (offset + x.z)^degree.  [default: 1,2,3,4]"),
    "offset": ("LIST", "Likewise.  [default: 0,1]"),
    "top": ("LIST", "How many features to keep, by F-score.  [default: 1-10,all]"),
    "scale": ("NAME", "minmax or zscore.  [default: minmax]"),
    "class_weight": ("NAME", "balanced or none.  [default: balanced]"),
}


_grid_options = stack(
    click.option(
        "--grid",
        "grid_file",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="A TOML file that sets any of the options below.",
    ),
    *(
        click.option(f"--{name.replace('_', '-')}", metavar=kind, help=text)
        for name, (kind, text) in _GRID_OPTIONS.items()
    ),
)


@click.command()
@click.argument("table", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--outcome", required=True, metavar="COLUMN", help="The column to predict.")
@click.option(
    "--event",
    metavar="LABEL",
    help="The event's label, or a rule such as '>=2'. Needed for two classes other than 0/1 or "
    "true/false.",
)
@click.option("--drop", multiple=True, metavar="COLUMN", help="A column to leave out. Repeatable.")
@click.option("--group", metavar="COLUMN", help="Rows that share its value are never separated.")
@protocol_options()
@running_options("foldwise-results")
@_grid_options
def search(table: Path, **options: Any) -> None:
    """Search a grid of models on a table, and estimate how good the best is.

    TABLE is delimited text with a row for each sample. Gaps are filled, and features are scaled and
    ranked, inside each fold.
    """
    reading = {name: options.pop(name) for name in ("outcome", "event", "drop", "group")}
    _search(table, reading, **options)


@click.command()
@protocol_options()
@running_options("foldwise-demo")
@_grid_options
def demo(**options: Any) -> None:
    """Run a search on the bundled hypothyroidism cohort."""
    click.echo(
        "Hypothyroidism after head and neck radiotherapy: clinical and dose-volume data of\n"
        "Tsai et al., Radiother Oncol 189:109911 (2023), under the MIT licence in\n"
        f"{_BUNDLED / 'NOTICE'}. The outcome ignores censoring.\n"
    )
    _search(_BUNDLED / "hypothyroidism.csv.gz", {"outcome": "outcome"}, **options)


def _search(
    path: Path, reading: dict[str, Any], *, compare: Any, grid_file: Path | None, **options: Any
) -> None:
    from foldwise.cli.run import run_study
    from foldwise.studies.assessment import Protocol
    from foldwise.studies.grid import read_grid
    from foldwise.studies.search import Search
    from foldwise.tables import read_table

    chosen = {name: value for name in _GRID_OPTIONS if (value := options.pop(name)) is not None}
    grid = read_grid(grid_file, chosen)
    protocol = Protocol(**{field.name: options.pop(field.name) for field in fields(Protocol)})
    run_study(
        lambda executor: Search(read_table(path, **reading), grid, protocol, compare, executor),
        **options,
    )
