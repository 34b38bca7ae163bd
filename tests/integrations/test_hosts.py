import sys
from importlib import import_module

import pytest

from coldrank.data.generate import generated
from coldrank.integrations.implicit import ImplicitALS


@pytest.mark.parametrize("name", ["pyterrier", "lenskit", "haystack"])
def test_a_missing_framework_names_its_extra(name, monkeypatch):
    monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(ImportError, match=rf"coldrank\[{name}\]"):
        import_module(f"coldrank.integrations.{name}")


@pytest.mark.parametrize("name", ["lucene", "opensearch", "ranx"])
def test_importing_an_adapter_leaves_its_host_alone(name):
    import_module(f"coldrank.integrations.{name}")
    assert not {"pyserini", "jnius", "opensearchpy", "ranx"} & sys.modules.keys()


def test_a_missing_library_names_its_extra_on_first_use(monkeypatch):
    monkeypatch.setitem(sys.modules, "implicit", None)
    with pytest.raises(ImportError, match=r"coldrank\[implicit\]"):
        ImplicitALS().fit(generated(200, 20, 20))
