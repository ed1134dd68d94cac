import pytest

from foldwise.tables import read_table


@pytest.fixture
def read(tmp_path):
    """Read text or bytes as a table whose outcome is 'y'."""

    def read(content, outcome="y", *, name="cohort.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, outcome, **options)

    return read


@pytest.fixture
def read_columns(read):
    """Read the given columns beside an alternating outcome, unless 'y' is among them."""

    def read_columns(columns, **options):
        n_rows = len(next(iter(columns.values())))
        columns = {"y": [row % 2 for row in range(n_rows)]} | columns
        rows = [columns, *zip(*columns.values(), strict=True)]
        return read("\n".join(";".join(map(str, row)) for row in rows), **options)

    return read_columns
