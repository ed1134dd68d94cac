"""`foldwise signature`."""

from typing import Any

import click

from foldwise.cli.options import number, protocol_options, running_options, take_protocol
from foldwise.cli.reading import reading_options


@click.command()
@reading_options
@protocol_options(resampling="leave-one-out", metric="accuracy")
@running_options("foldwise-signature")
@click.option(
    "--as-published",
    is_flag=True,
    help="Also show the paper's leaky figure: the peak of the accuracy curve on all rows.",
)
@click.option(
    "--tails",
    type=(float, float),
    default=(0.5, 99.5),
    show_default=True,
    metavar="LOW HIGH",
    help="Keep fold changes at or beyond these percentiles.",
)
@click.option("--no-tails", is_flag=True, help="Keep any fold change, as few features call for.")
@click.option(
    "--min-fisher",
    default=0.25,
    show_default=True,
    metavar="RATIO",
    help="Keep Fisher ratios above this.",
)
@click.option(
    "--log-scale/--raw-scale",
    default=None,
    help="Whether the values are logarithms.  [default: yes, if all are under 32 in size]",
)
@click.option(
    "--average",
    type=click.Choice(["median", "mean"], case_sensitive=False),
    default="median",
    show_default=True,
    help="Of a sample's distances to a class.",
)
@number("--max-features", 1, None, "The longest signature to try.")
def signature(
    reading: dict[str, Any], compare: Any, as_published: bool, no_tails: bool, **options: Any
) -> None:
    """Find a short gene signature for two classes, as Saligan et al. (2014) did.

    Features are filtered by fold change and Fisher ratio, ranked, and cut to the
    shortest list that classifies best. All of that is repeated inside each split.
    """
    from foldwise.cli.run import run_study
    from foldwise.studies.signature import Recipe, SignatureSearch
    from foldwise.tables import read_table

    given = {name: value for name in Recipe._fields if (value := options.pop(name)) is not None}
    recipe = Recipe(**(given | {"tails": None} if no_tails else given))
    protocol, own = take_protocol(options), (recipe, as_published, compare)
    run_study(
        lambda executor: SignatureSearch(read_table(**reading), protocol, executor, *own), **options
    )
