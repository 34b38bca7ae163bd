import pytest
from fastapi.testclient import TestClient

import coldrank as cr
from coldrank.data.generate import generated, generated_catalog
from coldrank.service.app import create_app


@pytest.fixture(scope="session")
def ranker():
    return cr.model("coldrank").fit(generated(), catalog=generated_catalog())


@pytest.fixture(scope="session")
def plain_ranker():
    """One with no probabilities, no questions and no catalogue."""
    return cr.model("bm25").fit(generated())


@pytest.fixture
def folder(plain_ranker, tmp_path):
    plain_ranker.save(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture(scope="session")
def connect():
    def client(folder, token=None, source="127.0.0.1"):
        app = create_app(folder, token)
        return TestClient(app, base_url="http://localhost:8000", client=(source, 50000))

    return client


@pytest.fixture(scope="session")
def client(ranker, connect, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    ranker.save(folder)
    with connect(folder) as started:
        yield started
