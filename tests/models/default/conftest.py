import pytest

import coldrank as cr
from coldrank.data.generate import generated, generated_catalog


@pytest.fixture(scope="package")
def data():
    return generated(12_000, 500, 400, seed=1)


@pytest.fixture(scope="package")
def ranker(data):
    return cr.model("coldrank").fit(data, catalog=generated_catalog(400, 1))
