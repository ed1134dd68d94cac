"""The command that describes this machine."""

import platform
from collections.abc import Iterator

import click

from foldwise.errors import InputError

_PACKAGES = "foldwise", "numpy", "numba", "scipy", "scikit-learn", "numba-cuda"
_VECTOR_SETS = "sse2", "avx", "avx2", "fma", "avx512f", "neon", "sve"


def _facts() -> Iterator[tuple[str, str]]:
    from importlib.metadata import PackageNotFoundError, version

    from llvmlite.binding import get_host_cpu_name
    from numba.core.codegen import get_host_cpu_features

    from foldwise.cores import count_jobs
    from foldwise.devices import list_devices
    from foldwise_engine.memory import machine_bytes, spell_bytes

    for package in _PACKAGES:
        try:
            yield package, version(package)
        except PackageNotFoundError:
            yield package, "not installed"
    yield "Python", f"{platform.python_version()} on {platform.system()} {platform.machine()}"
    yield "Cores", f"{count_jobs(None)} ({get_host_cpu_name()})"
    features = get_host_cpu_features().split(",")
    sets = [name for name in _VECTOR_SETS if f"+{name}" in features]
    yield "Vector instructions", ", ".join(sets) or "none detected"
    yield "Memory", spell_bytes(machine_bytes())
    try:
        yield "Devices", "; ".join(list_devices())
    except InputError as error:
        yield "Devices", f"none. {error}"


@click.command()
def info() -> None:
    """Show versions, cores, vector instructions, memory and GPUs."""
    for name, value in _facts():
        click.echo(f"{name:<21}{value}")
