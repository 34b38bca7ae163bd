"""A third party's package, found by its entry point in a process that never imports it by name."""

import os
import subprocess
import sys

PLUGIN = """
from dataclasses import dataclass

import coldrank as cr
from coldrank.data.rows import Rows
from coldrank.retrieval.factored import Factored
from coldrank.retrieval.sparse import SparseIndex


@dataclass(frozen=True, eq=False)
class TinyScorer(Factored):
    def encode(self, queries):
        return queries.weighted(queries.liked)


@dataclass(frozen=True, kw_only=True)
class Tiny(cr.Model):
    name = "tiny"
    power: float = 1.0

    def train(self, training):
        likes = training.histories.weighted(training.histories.liked).to_scipy()
        return TinyScorer(SparseIndex(Rows.from_scipy((likes.T @ likes).power(self.power))))
"""
FIT = """
import coldrank as cr
from coldrank.testing import check_model
assert "tiny" in cr.model_names()
check_model("tiny")
cr.model("tiny:power=2").fit(cr.Interactions.from_arrays([1, 1, 2], list("abc"))).save("saved")
"""
LOAD = "import coldrank as cr; print(cr.load('saved').search(cr.Query(history=['a'])).items)"


def test_a_plugin_is_found_checked_saved_and_loaded(tmp_path):
    (tmp_path / "tiny_plugin.py").write_text(PLUGIN)
    about = tmp_path / "tiny_plugin-1.0.dist-info"
    about.mkdir()
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: tiny-plugin\nVersion: 1.0\n")
    (about / "entry_points.txt").write_text("[coldrank.models]\ntiny = tiny_plugin:Tiny\n")
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}

    def run(script):
        command = [sys.executable, "-c", script]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    run(FIT)
    assert run(LOAD).strip() == "['b', 'c']"
