"""Running pairs on the device, in waves that fit its memory."""

import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import cuda

from foldwise_engine.cuda.block import (
    IS_SIMULATED,
    MAX_ROWS,
    N_VECTORS,
    WARP,
    shared_bytes,
    threads_for,
)
from foldwise_engine.cuda.gram import fill_grams
from foldwise_engine.cuda.large import solve_seated, spread, steer
from foldwise_engine.cuda.pairs import Attempt, Pair
from foldwise_engine.cuda.small import take_walks
from foldwise_engine.cuda.wave import DEVICE_JOB, OVER, Wave, device_bytes, list_walks
from foldwise_engine.memory import TooLarge, spell_bytes

_WIDE_BLOCK = 2 if IS_SIMULATED else 4 * WARP  # Threads, where their number changes no result.
_STRIPE = 16  # Rows of a Gram matrix for each block that builds it.
_MOST_STRIPES = 1 if IS_SIMULATED else 65535
_ROUNDS = 8  # Queued between looks at the walks, so that the device never waits for Python.

_IN_USE = threading.Lock()  # Searches that run at once would each count on the same free memory.


class Limits(NamedTuple):
    """All but the last fix the solver's route, and so the last bits of its results."""

    block_rows: int = MAX_ROWS  # A multiple of four warps. Larger problems use a working set.
    patience: int = 16  # SMO steps for each row, before a fit goes to the CPU.
    large_patience: int = 64
    memory: float | None = None  # On the device, in bytes. By default, half of what is free.


def _stripes(length: int, each: int) -> int:
    return min(-(-int(length) // each), _MOST_STRIPES)


def _empty(size: Any, dtype: type = np.float64) -> Any:
    return cuda.device_array(max(int(size), 1), dtype)


def _run_small(wave: Wave, walks: np.ndarray) -> None:
    size = int(walks["size"].max())
    n_threads = threads_for(size)
    fill_grams[(len(walks), _stripes(size, _STRIPE)), _WIDE_BLOCK](wave, 0)
    take_walks[len(walks), n_threads, 0, shared_bytes(n_threads, size)](wave)


def _run_large(wave: Wave, walks: np.ndarray, check_cancelled: Callable[[], None]) -> None:
    count, size = len(walks), int(walks["gram_rows"][0])
    n_threads, n_stripes = threads_for(size), _stripes(walks["n_columns"].max(), _WIDE_BLOCK)
    while (wave.walks.copy_to_host()["phase"] != OVER).any():
        check_cancelled()
        for _ in range(_ROUNDS):
            steer[count, n_threads, 0, shared_bytes(n_threads)](wave)
            fill_grams[(count, _stripes(size, _STRIPE)), _WIDE_BLOCK](wave, size)
            solve_seated[count, n_threads, 0, shared_bytes(n_threads, size)](wave)
            spread[(count, n_stripes), _WIDE_BLOCK](wave)


def _fetch(wave: Wave, pairs: Sequence[Pair]) -> Iterator[Attempt]:
    """Bring back the scores, and the multipliers of only those walks that stopped short."""
    walks, scores = wave.walks.copy_to_host(), wave.scores.copy_to_host()
    handed = wave.handed[: max(int(wave.n_handed.copy_to_host()[0]), 1)].copy_to_host()
    jobs_left, places = walks["end"] - walks["job"], walks["handed"]
    first_walk = first_score = 0
    for pair in pairs:
        runs = []
        for walk in np.flatnonzero(jobs_left[first_walk : first_walk + pair.n_walks]).tolist():
            end, place = pair.edges[walk + 1], places[first_walk + walk]
            runs.append((end - jobs_left[first_walk + walk], end, handed[place:][: pair.size]))
        shape = len(pair.jobs), pair.table.shape[1] - pair.size
        yield Attempt(scores[first_score:][: pair.n_scores].reshape(shape), runs)
        first_walk, first_score = first_walk + pair.n_walks, first_score + pair.n_scores


class Launcher:
    """For one thread at a time. It keeps its room for Gram matrices from wave to wave."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._budget = limits.memory or cuda.current_context().get_memory_info().free / 2
        self._grams = _empty(0)

    def run(self, pairs: Sequence[Pair], check_cancelled: Callable[[], None]) -> list[Attempt]:
        attempts: dict[int, Attempt] = {}
        for numbers in self._plan_waves(pairs):
            check_cancelled()
            members = [pairs[number] for number in numbers]
            with _IN_USE:
                attempts.update(zip(numbers, self._run_wave(members, check_cancelled), strict=True))
        return [attempts[number] for number in range(len(pairs))]

    def _plan_waves(self, pairs: Sequence[Pair]) -> Iterator[list[int]]:
        """Group pairs that need the same number of threads, as many as there is room for."""
        block_rows = self.limits.block_rows
        waves: dict[int, tuple[list[int], int]] = {}
        for number, pair in enumerate(pairs):
            needed = device_bytes(pair, block_rows)
            if needed > self._budget:
                raise TooLarge(
                    f"One fold would take {spell_bytes(needed)} on the GPU, which can spare "
                    f"{spell_bytes(self._budget)}. Free its memory, or use the CPU backend."
                )
            shape = threads_for(min(pair.size, block_rows + 1))
            numbers, used = waves.get(shape, ([], 0))
            if used + needed > self._budget:
                yield numbers
                numbers, used = [], 0
            numbers.append(number)
            waves[shape] = numbers, used + needed
        yield from (numbers for numbers, _ in waves.values())

    def _run_wave(self, pairs: list[Pair], check_cancelled: Callable[[], None]) -> list[Attempt]:
        block_rows, patience, large_patience, _ = self.limits
        is_large = pairs[0].size > block_rows
        walks = list_walks(pairs, block_rows, large_patience if is_large else patience)
        wave = self._upload(pairs, walks, is_large)
        if is_large:
            _run_large(wave, walks, check_cancelled)
        else:
            _run_small(wave, walks)
        return list(_fetch(wave, pairs))

    def _upload(self, pairs: list[Pair], walks: np.ndarray, is_large: bool) -> Wave:
        n_entries, n_rows = walks["gram_rows"] @ walks["gram_columns"], walks["size"].sum()
        if self._grams.size < n_entries:
            self._grams = None  # So that the old and the new need not both fit.
            self._grams = _empty(n_entries)
        # Joined as integers, because NumPy is slow to compare the types of records.
        jobs = np.concatenate([pair.jobs.view(np.int64) for pair in pairs]).view(DEVICE_JOB)
        n_seats = walks["gram_rows"].sum() if is_large else walks["n_columns"].max()
        return Wave(
            walks=cuda.to_device(walks),
            jobs=cuda.to_device(jobs),
            values=cuda.to_device(np.concatenate([pair.table.ravel() for pair in pairs])),
            grams=self._grams,
            scores=_empty(sum(pair.n_scores for pair in pairs)),
            handed=_empty(n_rows),
            n_handed=cuda.to_device(np.zeros(1, np.int64)),
            seats=cuda.to_device(np.arange(n_seats, dtype=np.int64)),
            vectors=_empty(is_large * (N_VECTORS + 1) * n_rows),
            listed=_empty(is_large * n_rows, np.int64),
        )
