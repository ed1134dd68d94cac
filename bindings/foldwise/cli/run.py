"""Running any study from the command line."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from foldwise.cli import display, progress
from foldwise.errors import InputError
from foldwise.report.output import write_results
from foldwise.running import Running
from foldwise.studies import folder
from foldwise.studies.analysis import Analysis
from foldwise.studies.external import require_outcomes
from foldwise.studies.summary import take_fingerprint
from foldwise.tables import Table, read_like
from foldwise_engine.executor import Executor

_REPORT_LIBRARIES = "matplotlib.figure", "matplotlib.backends.backend_svg", "jinja2"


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


def _read_test(paths: Sequence[Path], training: Table) -> Table:
    """Read the external rows with the options that the running command read its own with."""
    given = click.get_current_context().params
    reading = {name: given[name] for name in ("id", "group", "drop", "transpose") if name in given}
    test = read_like(paths, training.schema, **reading)
    require_outcomes(test)
    return test


def run_study(
    make_study: Callable[[Executor], Analysis],
    *,
    out: Path,
    overwrite: bool,
    jobs: int | None,
    memory: str | None,
    scheduler: str | None,
    backend: str,
    test: Sequence[Path] = (),
    no_report: bool = False,
) -> None:
    with ExitStack() as resources:
        client = resources.enter_context(_connect(scheduler)) if scheduler else None
        running = Running(jobs, memory, client=client, backend=backend)
        study = make_study(running.executor())
        external = _read_test(test, study.table) if test else None
        fingerprint = study.inputs["fingerprint"]
        if external:
            fingerprint = take_fingerprint(fingerprint, external)
        checkpoint = resources.enter_context(folder.claim(out, fingerprint, overwrite, running))
        if not no_report:  # The fits release the GIL, so the slow imports can overlap them.
            importer = resources.enter_context(ThreadPoolExecutor(1))
            for name in _REPORT_LIBRARIES:
                importer.submit(import_module, name)
        display.show_inputs(study.inputs)
        for note in external.notes if external else ():
            click.echo(f"Note on the test table: {note}")
        try:
            with progress.track(study.n_fits) as advance:
                results = study.run(checkpoint, advance)
        except KeyboardInterrupt:
            click.echo("\nFinished work is saved: the same command resumes it.", err=True)
            raise
        if external:
            results.validate(external)
        write_results(results, out, report=not no_report)
    display.show_leaders(results.assessment)
    display.show_summary(results.summary)
    for remark in results.remarks:
        click.echo(remark)
    display.show_model(results)
    if external:
        display.show_external(results.summary["external"])
    start = out / (folder.SUMMARY if no_report else folder.REPORT)
    click.echo(f"\nWrote {start}, with the tables and the saved model beside it.")
