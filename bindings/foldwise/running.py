"""Where and how a search runs: threads, memory, backend, cluster and checkpoint."""

import re
from collections.abc import Callable, Iterator, Sized
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from foldwise.cores import count_jobs
from foldwise.errors import InputError
from foldwise_engine.checkpoint import Checkpoint, Store, engine_digest
from foldwise_engine.cluster import Cluster
from foldwise_engine.executor import Executor
from foldwise_engine.memory import require

CHECKPOINT = "checkpoint.sqlite"

_CANDIDATE_BYTES = 1500  # Its parameters, settings and job.
_SIZE = re.compile(r"(\d+\.?\d*)\s*([kmgt])(i?)b?", re.IGNORECASE)


def read_size(size: float | str | None) -> float | None:
    """A number of bytes, or text such as "4GB" or "512 MiB"."""
    if size is None or (isinstance(size, int | float) and size > 0):
        return size
    if not (match := _SIZE.fullmatch(str(size).strip())):
        raise InputError(f"The memory budget '{size}' must look like 4GB or 512MB.")
    return float(match[1]) * (1024 if match[3] else 1000) ** (1 + "kmgt".index(match[2].lower()))


@dataclass(frozen=True)
class Running:
    """The options that change how long a run takes, and not what it finds."""

    n_jobs: int | None = None
    memory: float | str | None = None
    checkpoint: str | PathLike[str] | None = None
    client: Any = None
    backend: str = "cpu"

    def executor(self) -> Executor:
        """Without the checkpoint, which `resuming` opens."""
        executor = Executor(count_jobs(self.n_jobs), read_size(self.memory))
        if self.backend not in ("cpu", "cuda"):
            raise InputError(f"backend must be 'cpu' or 'cuda', not {self.backend!r}.")
        if self.backend == "cuda":
            if self.client is not None:
                raise InputError("The CUDA backend runs on this machine, and not on a cluster.")
            from foldwise.devices import cuda_backend

            return replace(executor, backend=cuda_backend())
        if self.client is not None:
            return replace(executor, backend=Cluster(self.client, executor.memory))
        return executor

    @contextmanager
    def resuming(self, identify: Callable[[], str]) -> Iterator[Checkpoint | None]:
        """Open the checkpoint, if there is one, under a digest of the data, plan and seed."""
        if self.checkpoint is None:
            yield None
            return
        key, folder = f"{engine_digest()}-{self.backend}-{identify()}", Path(self.checkpoint)
        folder.mkdir(parents=True, exist_ok=True)
        with closing(Store(folder / CHECKPOINT)) as store:
            yield Checkpoint(store, key)

    def check_size(self, grid: Sized, bytes_each: float = 0.0) -> None:
        """Refuse a grid that is too large, before its candidates are listed."""
        count = grid.__len__()  # len() itself could overflow.
        needed, budget = count * (_CANDIDATE_BYTES + bytes_each), self.executor().budget
        require(needed, budget, f"A grid of {count:,} candidates", "Use a smaller grid")
