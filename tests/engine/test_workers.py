import multiprocessing
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from foldwise_engine.workers import Threads


def count_crew():
    return sum(thread.name == "foldwise" for thread in threading.enumerate())


def blas_threads(_=None):
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_threads_keep_no_data_and_soon_leave():
    data = np.zeros(3)
    watch = weakref.ref(data)
    Threads(3).run([[lambda worker, held=data: None] * 3])
    del data
    assert watch() is None
    deadline = time.monotonic() + 30
    while count_crew() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert count_crew() == 0


@pytest.mark.parametrize("is_quick", [False, True])
def test_calls_that_overlap_have_buffers_of_their_own(is_quick):
    def call(number):
        def fill(worker):
            values = worker.buffers.floats("shared name", 100)
            values[:] = number
            Threads(1).call(lambda inner: inner.buffers.floats("shared name", 9).fill(-1), is_quick)
            time.sleep(0.001)
            return set(values)

        return Threads(1).call(fill, is_quick)

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(call, range(200))) == [{number} for number in range(200)]


def test_blas_is_held_to_one_thread_and_then_restored():
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(4) as pool:
        before = blas_threads()
        assert all(found <= {1} for found in pool.map(Threads(2).call, [blas_threads] * 8))
        assert blas_threads() == before


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_forked_child_starts_its_own_threads():
    Threads(2).call(id)
    child = multiprocessing.get_context("fork").Process(target=Threads(2).call, args=(id,))
    child.start()
    child.join(30)
    child.kill()
    assert child.exitcode == 0
