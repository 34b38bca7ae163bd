import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real data sets, which the project does not ship."""
    beside_checkout = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("COLDRANK_DATA", beside_checkout))
    if not folder.is_dir():
        pytest.skip("no real data sets: set COLDRANK_DATA")
    return folder
