"""The command line. Commands import what they need when they run, so that --help is quick."""

from typing import Any

import click

from foldwise.errors import InputError


class _Commands(click.Group):
    """Reports bad input and file trouble as one message, with no traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly on this one.
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands)
@click.version_option(package_name="foldwise")
def main() -> None:
    """Fast, exact cross-validated model search."""
