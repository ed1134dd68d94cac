"""Runs `cases.py` in a process of its own, since Numba chooses the simulator as it is imported."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from foldwise.devices import list_devices
from foldwise.errors import InputError


def run_cases(**environment):
    cases = Path(__file__).with_name("cases.py")
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", cases]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_on_the_simulator():
    result = run_cases(NUMBA_ENABLE_CUDASIM="1")
    assert result.returncode == 0, result.stdout + result.stderr


def test_on_a_device():
    try:
        list_devices()
    except InputError as error:
        pytest.skip(str(error))
    result = run_cases()
    assert result.returncode == 0, result.stdout + result.stderr
