"""How much memory there is, and refusing work that needs more."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

_CGROUP = Path("/sys/fs/cgroup")
_ASSUMED = 8 << 30  # Where the system does not say.


class TooLarge(MemoryError):
    """A job cannot fit. The message gives the figures and the way out."""


@cache
def machine_bytes() -> int:
    """The machine's memory, or less where a container, a scheduler or ulimit allows less."""
    if not hasattr(os, "sysconf"):
        return _ASSUMED
    import resource

    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    files = [_CGROUP / "memory" / "memory.limit_in_bytes"]
    with suppress(OSError):
        own = _CGROUP / Path("/proc/self/cgroup").read_text().split("::/")[-1].strip()
        files += [folder / "memory.max" for folder in (own, *own.parents)]
    for file in files:
        with suppress(OSError, ValueError):
            limits.append(int(file.read_text()))
    return min(limit for limit in limits if limit > 0)


def spell_bytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.3g} MB"


def require(needed: float, budget: float, what: str, way_out: str) -> None:
    if needed > budget:
        raise TooLarge(
            f"{what} would take {spell_bytes(needed)}, and the memory budget leaves "
            f"{spell_bytes(budget)}. {way_out}, or raise the budget."
        )
