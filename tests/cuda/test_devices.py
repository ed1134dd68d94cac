"""What a user without a GPU sees."""

import os
import subprocess
import sys

from click.testing import CliRunner

from foldwise.cli.info import info

SEARCH = """
import sys, foldwise
from sklearn.svm import SVC
from tests.reference import make_rows
foldwise.GridSearchCV(SVC(), {"C": [1]}, backend=sys.argv[1]).fit(*make_rows(0))
assert not [name for name in sys.modules if name.startswith(("numba.cuda", "foldwise_engine.cuda"))]
"""


def search(backend, root):
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": "", "NUMBA_ENABLE_CUDASIM": "0"}
    command = [sys.executable, "-c", SEARCH, backend]
    return subprocess.run(command, env=hidden, cwd=root, capture_output=True, text=True)


def test_the_default_backend_never_touches_cuda(pytestconfig):
    result = search("cpu", pytestconfig.rootpath)
    assert result.returncode == 0, result.stderr


def test_asking_for_a_missing_gpu_says_what_to_install(pytestconfig):
    message = search("cuda", pytestconfig.rootpath).stderr.splitlines()[-1]
    assert "InputError: The CUDA backend needs" in message
    assert "Install" in message


def test_info_describes_the_machine():
    result = CliRunner().invoke(info)
    facts = {line[:21].strip(): line[21:] for line in result.output.splitlines()}
    assert result.exit_code == 0
    assert int(facts["Cores"].split()[0]) >= 1
    assert all(facts[name] for name in ("numba", "Vector instructions", "Memory", "Devices"))
