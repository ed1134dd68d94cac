"""Warnings as plain lines on the standard error stream."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import click


@contextmanager
def warnings_as_notes() -> Iterator[None]:
    with warnings.catch_warnings(action="always", category=UserWarning):
        warnings.showwarning = lambda message, *_, **__: click.echo(f"Note: {message}", err=True)
        yield
