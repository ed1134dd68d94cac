"""Running any study from the command line."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from foldwise.cli import display, progress
from foldwise.errors import InputError
from foldwise.running import Running
from foldwise.studies import folder
from foldwise.studies.analysis import Analysis
from foldwise.studies.summary import to_json
from foldwise_engine.executor import Executor


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            "--scheduler needs Dask: install foldwise with its 'dask' extra."
        ) from error
    try:
        return Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from error


def run_study(
    make_study: Callable[[Executor], Analysis],
    *,
    out: Path,
    overwrite: bool,
    jobs: int | None,
    memory: str | None,
    scheduler: str | None,
    backend: str,
) -> None:
    with ExitStack() as resources:
        client = resources.enter_context(_connect(scheduler)) if scheduler else None
        running = Running(jobs, memory, client=client, backend=backend)
        study = make_study(running.executor())
        claim = folder.claim(out, study.inputs["fingerprint"], overwrite, running)
        checkpoint = resources.enter_context(claim)
        display.show_inputs(study.inputs)
        try:
            with progress.track(study.n_fits) as advance:
                results = study.run(checkpoint, advance)
        except KeyboardInterrupt:
            click.echo("\nFinished work is saved: the same command resumes it.", err=True)
            raise
        files = {f"{name}.csv": frame.to_csv(index=False) for name, frame in results.tables.items()}
        folder.write(out, {folder.SUMMARY: to_json(results.summary), **files})
    display.show_leaders(results.assessment)
    display.show_summary(results.summary)
    for remark in results.remarks:
        click.echo(remark)
    click.echo(f"\nWrote {out / folder.RESULTS} and {out / folder.SUMMARY}.")
