"""Models saved by earlier releases must open and answer as they did.

To add a fixture for a new family or format: python tests/test_saved_fixtures.py NAME
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

import coldrank as cr
from coldrank.data.generate import generated, generated_catalog
from coldrank.retrieval.saving import FORMAT

FIXTURES = Path(__file__).parent / "fixtures"
ITEMS = [f"i{number}" for number in range(12)] + ["late", "unknown"]
QUERIES = [cr.Query(user="u1"), cr.Query(history={"i1": 5, "i2": 1, "late": 4}), cr.Query()]


def answers(ranker):
    found = [ranker.score(query, ITEMS).tolist() for query in QUERIES]
    if "probability" in ranker.model.offers:
        found += [ranker.probability(query, ITEMS).tolist() for query in QUERIES]
    return found


@pytest.mark.parametrize("archive", sorted(FIXTURES.glob("*/*.zip")), ids=lambda path: path.stem)
def test_a_saved_model_opens_whole(archive, tmp_path):
    shutil.unpack_archive(archive, tmp_path)
    ranker = cr.load(tmp_path / "model")
    expected = json.loads((tmp_path / "answers.json").read_text())
    np.testing.assert_allclose(answers(ranker), expected, rtol=1e-3, atol=1e-5)
    updated = ranker.updated(cr.Interactions.from_arrays(["newcomer"], ["i3"]))
    assert updated.search("newcomer").basis == "user"


def write_fixture(name):
    ranker = cr.model(name).fit(generated(200, 40, 12), catalog=generated_catalog(12))
    ranker = ranker.updated(cr.Interactions.from_arrays(["u1", "u2"], ["late", "late"]))
    with tempfile.TemporaryDirectory() as folder:
        ranker.save(Path(folder, "model"))
        Path(folder, "answers.json").write_text(json.dumps(answers(ranker)))
        shutil.make_archive(str(FIXTURES / f"format-{FORMAT}" / name), "zip", folder)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        write_fixture(name)
