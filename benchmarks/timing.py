"""Timing, and peak memory in a fresh process."""

import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np

FOLDWISE = str(Path(sys.executable).with_name("foldwise"))


def process(*command):
    return partial(subprocess.run, command, check=True, capture_output=True, text=True)


def seconds(work, rounds=3):
    times = []
    for _ in range(rounds):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return np.median(times)


def run_fresh(code, **options):
    """Run code in a new interpreter, on Linux. Return the numbers it prints, and its peak MB."""
    peak = 'print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])'
    output = subprocess.check_output([sys.executable, "-c", f"{code}\n{peak}"], **options).split()
    return *map(float, output[:-1]), int(output[-1]) * 1024 / 1e6


def typical_seconds(work, patience=0.3):
    """The last result, and the median time of as many rounds as begin within `patience` seconds."""
    times = []
    while sum(times) < patience:
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
    return result, np.median(times)
