"""The simulator checks no types, so every kernel is also compiled for an H100. It needs no GPU."""

import importlib
import pkgutil
import re
from types import SimpleNamespace

import numba
import numpy as np
import pytest

pytest.importorskip("numba_cuda", reason="the compiler comes with the extra: foldwise[cuda]")
if numba.config.ENABLE_CUDASIM:
    pytest.skip("the simulator has no compiler", allow_module_level=True)

from numba import cuda

import foldwise_engine.cuda as package
from foldwise_engine.cuda.block import MAX_ROWS, shared_bytes, threads_for
from foldwise_engine.cuda.wave import DEVICE_JOB, WALK, Wave

CAPABILITY = 9, 0
KERNELS = {
    name: value.py_func
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
    for name, value in vars(importlib.import_module(module.name)).items()
    if isinstance(value, cuda.dispatcher.CUDADispatcher) and not value.targetoptions["device"]
}


@pytest.mark.parametrize("name", KERNELS)
def test_kernel_compiles(name, monkeypatch):
    # Numba asks the current device what to compile a kernel's callees for.
    h100 = SimpleNamespace(compute_capability=CAPABILITY)
    monkeypatch.setattr(cuda.dispatcher, "get_current_device", lambda: h100)
    types = {"walks": WALK, "jobs": DEVICE_JOB} | dict.fromkeys(
        ("n_handed", "seats", "listed"), int
    )
    wave = Wave(*(np.empty(1, types.get(field, float)) for field in Wave._fields))
    signature = (numba.typeof(wave), numba.int64)[: KERNELS[name].__code__.co_argcount]
    ptx, _ = cuda.compile_ptx(KERNELS[name], signature, cc=CAPABILITY)
    assert ".target sm_90" in ptx
    assert ".entry" in ptx
    assert not re.search(r"\b(atom|red)\.\S*f64", ptx), "atomic sums would not repeat"
    assert not re.search(r"ld\.global\.u8", ptx), "a record is being read a byte at a time"


def test_the_largest_block_fits_any_device():
    assert shared_bytes(threads_for(MAX_ROWS), MAX_ROWS) <= 48 * 1024
    assert threads_for(MAX_ROWS) * 255 <= 65536  # Even with the most registers a thread can have.
