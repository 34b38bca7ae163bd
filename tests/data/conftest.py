import pytest

from coldrank.data.interactions import Interactions


@pytest.fixture
def saved(tmp_path):
    """Writes text or bytes to a file, and gives its path."""

    def save(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(saved):
    return lambda content, **options: Interactions.read(saved(content), **options)


@pytest.fixture(scope="session")
def events():
    """Lists the events of some data as sorted tuples."""
    return lambda data: sorted(
        zip(*(cells.tolist() for cells in data.columns().values()), strict=True)
    )
