"""How device code is compiled, and how the threads of a block work together.

Two rules keep the kernels free of races and hangs. Element t of a vector is written only by thread
t % n_threads, and other threads read it only across a barrier. And a function that holds a barrier
is called by the whole block, on conditions that every thread computes from the same values.
"""

import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba import config, cuda, float64, int32

from foldwise_engine.jit import Floats, Function, hash_sources

IS_SIMULATED = bool(config.ENABLE_CUDASIM)
WARP = 1 if IS_SIMULATED else 32  # The simulator has no shuffles, and warps of one need none.
ROWS_EACH = 4  # Of a dense block, for each thread.
MAX_ROWS = 1024  # Their vectors take 44 KB of shared memory, and every device grants 48 KB.

_EVERY_LANE = 0xFFFFFFFF
_REGISTERS = 128  # Left alone the compiler takes more, and too few blocks run to hide memory.

# Multipliers, residuals, lower bounds, upper bounds, and the kernel's diagonal.
Dual = tuple[Floats, Floats, Floats, Floats, Floats]
N_VECTORS = 5

# A search with few fits cannot fill a device, and its user can do nothing about that.
warnings.filterwarnings("ignore", ".*Grid size .* under-utilization")


def device(function: Function) -> Function:
    """Compile a function that kernels call."""
    return function if IS_SIMULATED else cuda.jit(device=True, forceinline=True)(function)


def launchable(function: Callable[..., None]) -> Any:
    """Compile a kernel, and cache it on disk as `jit.kernel` does."""
    if IS_SIMULATED:
        # The simulator stands in for `cuda` only in the module of the function that it launches.
        return cuda.jit(lambda *arguments: function(*arguments))
    function.__qualname__ += f"_{hash_sources(Path(function.__code__.co_filename))}"
    compiled = cuda.jit(max_registers=_REGISTERS)(function)
    with suppress(RuntimeError):
        compiled.enable_caching()
    return compiled


def threads_for(n_rows: int) -> int:
    """Whole warps. The count fixes the order of sums, so it must depend on nothing else."""
    return -(-n_rows // (ROWS_EACH * WARP)) * WARP


def shared_bytes(n_threads: int, n_rows: int = 0) -> int:
    """Two slots a thread for reductions, then the vectors of a dense block."""
    return 8 * (2 * n_threads + N_VECTORS * n_rows)


@device
def position() -> tuple[int, int]:
    """This thread's number, and how many the block has."""
    return cuda.threadIdx.x, cuda.blockDim.x


@device
def place_in_grid() -> tuple[int, int, int]:
    """The block's walk, its number among the blocks on that walk, and how many those are."""
    return cuda.blockIdx.x, cuda.blockIdx.y, cuda.gridDim.y


@device
def own(count: int) -> range:
    """This thread's elements of a vector."""
    return range(cuda.threadIdx.x, count, cuda.blockDim.x)


@device
def carve(memory: Floats, start: int, size: int) -> Dual:
    a, b, c, d = start + size, start + 2 * size, start + 3 * size, start + 4 * size
    return memory[start:a], memory[a:b], memory[b:c], memory[c:d], memory[d : d + size]


@device
def shared_dual(size: int) -> Dual:
    return carve(cuda.shared.array(0, float64), 2 * cuda.blockDim.x, size)


@device
def barrier() -> None:
    cuda.syncthreads()


@device
def anyone(condition: bool) -> bool:
    """Whether it holds on any thread. Like all that follows, this is also a barrier."""
    return cuda.syncthreads_or(1 if condition else 0) != 0


@device
def _publish(value: float, index: int) -> int:
    """Put each warp's result where all threads can read it. Return the number of warps."""
    slots, thread = cuda.shared.array(0, float64), cuda.threadIdx.x
    cuda.syncthreads()  # The last reduction may still have readers.
    if thread % WARP == 0:
        slots[2 * (thread // WARP)], slots[2 * (thread // WARP) + 1] = value, index
    cuda.syncthreads()
    return cuda.blockDim.x // WARP


@device
def locate(value: float, index: int) -> tuple[float, int]:
    """The largest of the threads' values, and the last of the indices that go with it."""
    distance, at = WARP // 2, int32(index)
    while distance:
        other = cuda.shfl_xor_sync(_EVERY_LANE, value, distance)
        other_at = cuda.shfl_xor_sync(_EVERY_LANE, at, distance)
        if (other > value) | ((other == value) & (other_at > at)):
            value, at = other, other_at
        distance //= 2
    slots, warp = cuda.shared.array(0, float64), _publish(value, at) - 1
    best, best_at = slots[0], slots[1]
    while warp > 0:  # Unlike a range, this shows the compiler that no index is negative.
        rival, rival_at = slots[2 * warp], slots[2 * warp + 1]
        if (rival > best) | ((rival == best) & (rival_at > best_at)):
            best, best_at = rival, rival_at
        warp -= 1
    return best, int(best_at)


@device
def largest(value: float) -> float:
    return locate(value, 0)[0]


@device
def total(value: float) -> float:
    """The sum over threads, in a fixed order."""
    distance = WARP // 2
    while distance:
        value += cuda.shfl_xor_sync(_EVERY_LANE, value, distance)
        distance //= 2
    slots, result = cuda.shared.array(0, float64), 0.0
    for warp in range(_publish(value, 0)):
        result += slots[2 * warp]
    return result


@device
def count_before(count: int) -> int:
    """The sum of the counts of lower-numbered threads."""
    slots, result = cuda.shared.array(0, float64), 0.0
    cuda.syncthreads()
    slots[cuda.threadIdx.x] = count
    cuda.syncthreads()
    for thread in range(cuda.threadIdx.x):
        result += slots[thread]
    return int(result)


@device
def reserve(counter: Any, count: int) -> int:
    """Add to a counter that all blocks share, once for this block. Return what it held."""
    held = cuda.atomic.add(counter, 0, count) if cuda.threadIdx.x == 0 else 0
    return int(total(float(held)))
