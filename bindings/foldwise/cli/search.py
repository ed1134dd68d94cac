"""`foldwise search`, and the options that set a grid."""

from pathlib import Path
from typing import Any

import click

from foldwise.cli.options import Decorator, protocol_options, running_options, stack, take_protocol
from foldwise.cli.reading import reading_options

_GRID_OPTIONS = {
    "selector": ("LIST", "Of fscore, infogain, chisquared, fisher, chi2, cfs, rfe, wald and lr."),
    "top": ("LIST", "How many features a ranking keeps.  [default: 1-10,all]"),
    "model": ("LIST", "Of svm, logistic, knn, nearest, bayes, tree and forest."),
    "kernel": ("LIST", "Of rbf, poly and linear.  [default: all three]"),
    "cost": ("LIST", "The C of SVMs and logistic models.  [default: 1,10,100]"),
    "sigma": ("LIST", "RBF widths: gamma is 1/(2 sigma^2).  [default: 0.5,1,2,3,4,5]"),
    "degree": ("LIST", "Of the polynomial (offset + x.z)^degree.  [default: 1,2,3,4]"),
    "offset": ("LIST", "Likewise.  [default: 0,1]"),
    "l1_ratio": ("LIST", "A logistic penalty, from ridge (0) to lasso (1).  [default: 0]"),
    "neighbours": ("LIST", "For knn.  [default: 1,3,5,9,15]"),
    "trees": ("LIST", "For forest.  [default: 100]"),
    "scale": ("NAME", "minmax or zscore.  [default: minmax]"),
    "class_weight": (
        "NAME",
        "Of SVMs and logistic models: balanced, none, or the event's weight.  [default: balanced]",
    ),
}


def grid_options(selector: str = "fscore", model: str = "svm") -> Decorator:
    """The fields of `Grid`. The arguments are a study's defaults, for the help text."""
    endings = {"selector": f"  [default: {selector}]", "model": f"  [default: {model}]"}
    return stack(
        click.option(
            "--grid",
            "grid_file",
            type=click.Path(exists=True, dir_okay=False, path_type=Path),
            help="A TOML file that sets any of the options below.",
        ),
        *(
            click.option(
                f"--{name.replace('_', '-')}", metavar=kind, help=text + endings.get(name, "")
            )
            for name, (kind, text) in _GRID_OPTIONS.items()
        ),
    )


def take_grid(options: dict[str, Any], defaults: dict[str, Any] | None = None) -> Any:
    """Remove the options of `grid_options`, and return them as a Grid."""
    from foldwise.studies.grid import read_grid

    chosen = {name: value for name in _GRID_OPTIONS if (value := options.pop(name)) is not None}
    return read_grid(options.pop("grid_file"), chosen, defaults)


@click.command()
@reading_options
@protocol_options()
@running_options("foldwise-results")
@grid_options()
def search(reading: dict[str, Any], compare: Any, **options: Any) -> None:
    """Search a grid of models on a table, and estimate how good the best is.

    TABLE has a row for each sample. Gaps are filled, and features are scaled and
    ranked, inside each fold.
    """
    import msgspec

    from foldwise.cli.run import run_study
    from foldwise.studies.analysis import Analysis
    from foldwise.studies.candidates import list_candidates
    from foldwise.tables import read_table

    grid, protocol = take_grid(options), take_protocol(options)

    def make_study(executor: Any) -> Analysis:
        table = read_table(**reading)
        listed = list_candidates(grid, len(table.names), len(table.classes), protocol.seed)
        described = {"grid": msgspec.to_builtins(grid)}
        return Analysis(table, *listed, protocol, compare, executor, described)

    run_study(make_study, **options)
