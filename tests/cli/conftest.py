import json
import shlex
import shutil

import pytest
from click.testing import CliRunner

import coldrank as cr
from coldrank.cli import main
from eval.commands import write_events


@pytest.fixture(scope="session")
def prepared_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    write_events(folder, 5000, 200, 100)
    data, catalog = (
        cr.Interactions.read(folder / "events.csv"),
        cr.Catalog.read(folder / "items.csv"),
    )
    cr.model("item-cf").fit(data, catalog=catalog).save(folder / "model")
    return folder


@pytest.fixture(autouse=True)
def shop(prepared_folder, tmp_path, monkeypatch):
    """The working folder, with events.csv, items.csv and a model fitted on them."""
    shutil.copytree(prepared_folder, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def run():
    def invoke(line, exit_code=0):
        result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return result

    return invoke


@pytest.fixture
def records(run):
    return lambda line: json.loads(run(f"{line} --json").stdout)
