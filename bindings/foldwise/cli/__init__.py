"""The command line. Commands import what they need when they run, so that --help is quick."""

import io
import sys
from typing import Any

import click

from foldwise.cli.compare import compare
from foldwise.cli.demo import demo
from foldwise.cli.dvh import dvh
from foldwise.cli.info import info
from foldwise.cli.predict import predict
from foldwise.cli.search import search
from foldwise.cli.signature import signature
from foldwise.cli.stepwise import stepwise
from foldwise.errors import InputError


class _Commands(click.Group):
    """Reports bad input and file trouble as one message, with no traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly on this one.
        except (InputError, OSError, MemoryError) as error:
            raise click.ClickException(str(error) or "Out of memory.") from error


@click.group(
    cls=_Commands, commands=[search, demo, dvh, compare, stepwise, signature, predict, info]
)
@click.version_option(package_name="foldwise")
def main() -> None:
    """Fast, exact cross-validated model search."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A terminal may lack letters in users' names.
