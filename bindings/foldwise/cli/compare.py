"""`foldwise compare`."""

from typing import Any

import click

from foldwise.cli.options import Decorator, protocol_options, running_options, stack, take_protocol
from foldwise.cli.reading import reading_options
from foldwise.cli.search import grid_options, take_grid

_PAPER_REPEATS = 30


def compare_options(default_folder: str, repeats: int) -> Decorator:
    """What `run_comparison` takes."""
    return stack(
        protocol_options(repeats=repeats, metric="mcc"),
        running_options(default_folder),
        click.option(
            "--as-published",
            is_flag=True,
            help="Also select features on all rows, as the paper did, and show that leaky result.",
        ),
        grid_options("infogain,chisquared,rfe,cfs", "svm,bayes,forest,tree"),
    )


def run_comparison(reading: dict[str, Any], default_repeats: int, options: dict[str, Any]) -> None:
    from foldwise.cli.run import run_study
    from foldwise.studies.compare import PAPER_GRID, Comparison
    from foldwise.tables import read_table

    grid, protocol = take_grid(options, PAPER_GRID), take_protocol(options)
    own = grid, options.pop("as_published"), options.pop("compare"), default_repeats
    run_study(
        lambda executor: Comparison(read_table(**reading), protocol, executor, *own), **options
    )


@click.command()
@reading_options
@compare_options("foldwise-compare", _PAPER_REPEATS)
def compare(reading: dict[str, Any], **options: Any) -> None:
    """Compare feature selectors and classifiers, as Oh et al. (2009) did.

    32 feature sets and 48 classifiers are tried on 30 repeats of 10 folds, with
    selection inside each fold. --class-weight 3 gives the paper's 3:1 weights.
    """
    run_comparison(reading, _PAPER_REPEATS, options)
