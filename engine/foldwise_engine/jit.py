"""How every kernel is compiled and cached."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core.types import unliteral
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

Function = TypeVar("Function", bound=Callable[..., Any])


_ROOT = Path(__file__).parent
_IMPORT = re.compile(rf"^from {_ROOT.name}\.([\w.]+) import".encode(), re.MULTILINE)


@cache
def hash_sources(path: Path) -> str:
    """A digest of a file, and of the engine's modules that it imports, directly or not."""
    source = path.read_bytes()
    digest = hashlib.sha256(source + bytes([bool(numba.config.BOUNDSCHECK)]))
    for module in _IMPORT.findall(source):
        digest.update(hash_sources(_ROOT / f"{module.decode().replace('.', '/')}.py").encode())
    return digest.hexdigest()[:12]


def _compile(function: Function, **options: bool | str) -> Any:
    # Without Numba's runtime, passing an array costs no atomic reference count. The price is that
    # kernels cannot allocate: their callers hand them every buffer.
    compiled: Any = numba.njit(
        nogil=True, error_model="numpy", _nrt=False, no_cfunc_wrapper=True, **options
    )(function)
    # Numba would compile it again for each constant argument, even a counter's first value.
    resolve = compiled.get_call_template
    compiled.get_call_template = lambda types, named: resolve(list(map(unliteral, types)), named)
    return compiled


def kernel(function: Function) -> Function:
    """Compile a serial function that releases the GIL, and cache it on disk."""
    # Numba notices edits only to a function's own file, so it would serve stale callees.
    function.__qualname__ += f"_{hash_sources(Path(function.__code__.co_filename))}"
    compiled = _compile(function)
    with suppress(RuntimeError):  # No folder is writable: compile in each process.
        compiled.enable_caching()
    return compiled


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call. It is cached as part of them."""
    return _compile(function, no_cpython_wrapper=True)


def inlined(function: Function) -> Function:
    """A subroutine for inner loops, where passing its arrays would cost more than its work."""
    return _compile(function, no_cpython_wrapper=True, forceinline=True)


def spliced(function: Function) -> Function:
    """A subroutine with one caller and large callees, which would be optimised again for it."""
    return _compile(function, inline="always")


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """A view that cannot be written, so that a kernel compiles once for both kinds of input."""
    view = array.view()
    view.flags.writeable = False
    return view
