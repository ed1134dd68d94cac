import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import foldwise_engine.jit

CALLER = """
from engine_copy.callee import answer
from engine_copy.jit import kernel

@kernel
def ask():
    return answer()
"""
CALLEE = "from engine_copy.jit import subroutine\n@subroutine\ndef answer():\n    return {}\n"


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "engine_copy"
    folder.mkdir()
    shutil.copy(foldwise_engine.jit.__file__, folder)
    (folder / "caller.py").write_text(CALLER)
    (folder / "callee.py").write_text(CALLEE.format(1))
    return folder


def ask(package: Path, **variables):
    """The answer, and how many times it came from the disk cache."""
    code = "from engine_copy.caller import ask; print(ask(), sum(ask.stats.cache_hits.values()))"
    environment = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}
    output = subprocess.check_output(
        [sys.executable, "-B", "-c", code], cwd=package.parent, env=environment | variables
    )
    return tuple(map(int, output.split()))


def test_an_edit_to_a_callee_in_another_file_refreshes_the_cache(package):
    assert [ask(package), ask(package)] == [(1, 0), (1, 1)]
    (package / "callee.py").write_text(CALLEE.format(2))
    assert ask(package) == (2, 0)


def test_kernels_run_where_no_cache_can_be_written(package):
    blocker = package / "__pycache__"
    blocker.write_text("A file, so that not even root can make the folder.")
    assert ask(package, HOME=str(blocker), XDG_CACHE_HOME=str(blocker)) == (1, 0)


def test_the_engine_imports_itself_only_in_the_form_that_the_cache_key_follows():
    root = Path(foldwise_engine.jit.__file__).parent
    for path in root.rglob("*.py"):
        for line in re.findall(
            r"^ *(?:from \.|(?:from|import) foldwise_engine).*", path.read_text(), re.M
        ):
            module = re.match(r"from foldwise_engine\.([\w.]+) import", line)
            assert module, f"{path}: {line}"
            assert (root / f"{module[1].replace('.', '/')}.py").is_file(), f"{path}: {line}"
