import signal

import pytest
from benchmarks.tables import PUBLIC_DATA, load_table


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets, which may not be redistributed with the project."""
    if not PUBLIC_DATA.is_dir():
        pytest.skip("the public data sets are not beside this checkout")
    return PUBLIC_DATA


@pytest.fixture(scope="session")
def public_table(public_data):
    """Load a public table by name, as (features, outcome)."""
    return load_table


def pytest_configure():
    # A shell starts background jobs with SIGINT ignored, and some tests send it.
    signal.signal(signal.SIGINT, signal.default_int_handler)
