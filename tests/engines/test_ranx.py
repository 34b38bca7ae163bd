import pickle
import subprocess
import sys

import numpy as np
import pytest

import coldrank as cr
from coldrank.evaluation import compare, measure, splits, trec
from coldrank.integrations import ranx

SAME = {"P@10": "precision@10", "nDCG@10": "ndcg@10", "bpref": "bpref"}


@pytest.fixture(scope="module")
def split(data):
    return splits.per_user(data)


@pytest.fixture(scope="module")
def tied_run(split):
    run = (
        cr.model("binary", neighbours=5).fit(split.train).batch_search(split.test.users.values, 30)
    )
    assert (np.diff(run.scores) == 0).mean() > 0.3
    return run


def test_ranx_metrics_in_compare_equal_ours(split):
    metrics = [*SAME, *(f"ranx:{name}" for name in SAME.values()), "hit_rate@10"]
    report = compare(["binary"], split, metrics, relevance="graded")
    for ours, theirs in SAME.items():
        expected = report.result("binary", ours).per_user
        np.testing.assert_allclose(
            report.result("binary", f"ranx:{theirs}").per_user, expected, atol=1e-9
        )
    assert (
        report.value("binary", "hit_rate@10")
        == (report.result("binary", "P@10").per_user > 0).mean()
    )


def test_ranxs_report_agrees_on_tied_scores(tied_run, split, tmp_path):
    trec.write_run(tied_run, tmp_path / "run")
    runs = {"served": tied_run, "file": trec.read_run(tmp_path / "run"), "nothing": {}}
    report = ranx.report(runs, split.test, ["precision@10", "ndcg@10"])
    ours = measure(tied_run, split.test, ["P@10", "nDCG@10"])
    for name in ours:
        assert report.results["served"][SAME[name]] == pytest.approx(ours[name], abs=1e-9)
        assert report.results["file"][SAME[name]] == pytest.approx(ours[name], abs=1e-9)
        assert report.results["nothing"][SAME[name]] == 0
    assert "served" in str(report)


def test_runs_and_judgements_go_to_ranx_and_back(tied_run, split):
    run = ranx.from_ranx(ranx.to_run(tied_run))
    assert [list(run[user]) for user in tied_run.users] == [hits.items for hits in tied_run]
    qrels = ranx.from_ranx(ranx.to_qrels(split.test))
    assert dict(measure(run, qrels)) == pytest.approx(dict(measure(tied_run, split.test)))
    assert ranx.from_ranx(ranx.to_qrels({1: [2]})) == {"1": {"2": 1}}
    with pytest.raises(cr.DataError, match="whole numbers"):
        ranx.to_qrels({"q": {"a": 1.5}})


def test_fusion_keeps_ids_and_queries_that_one_run_lacks():
    fused = ranx.fuse([{1: [10, 20], 2: [30]}, {"1": {"20": 7.0, "x": 7.0}}], norm=None, k=1)
    assert fused[1] == pytest.approx({20: 1 / 3 + 1 / 3, 10: 1 / 2, "x": 1 / 2})
    assert next(iter(fused[1])) == 20
    assert fused[2] == {30: 1 / 2}


def test_ties_stay_ties_under_a_norm():
    runs = [{"q": {"a": 2.0, "b": 2.0, "c": 2.0}}, {"q": {"a": 3.0, "b": 2.0, "c": 1.0}}]
    assert ranx.fuse(runs, "sum")["q"] == pytest.approx({"a": 1, "b": 0.5, "c": 0}, abs=1e-5)


def test_unknown_names_are_setting_errors():
    with pytest.raises(cr.SettingError, match="nothing"):
        ranx.metric("nothing@10")
    with pytest.raises(cr.SettingError, match="nothing"):
        ranx.fuse([{"q": ["a"]}] * 2, "nothing", norm=None)
    assert pickle.loads(pickle.dumps(ranx.metric("f1@5"))).depth == 5


def test_no_side_effect_reaches_the_caller():
    script = """
import numba, pytest, warnings
from coldrank.evaluation import measure
from coldrank.integrations import ranx
before = numba.config.THREADING_LAYER, list(warnings.filters)
assert measure({"q": ["x", "a"]}, {"q": ["a"]}, "ranx:precision@10")["ranx:precision@10"] == 0.1
ranx.to_run({"q": ["a"]})
assert (numba.config.THREADING_LAYER, warnings.filters) == before
pytest.raises(ValueError, numba.threading_layer)  # None has been started.
assert numba.get_num_threads() == numba.config.NUMBA_NUM_THREADS
"""
    subprocess.run([sys.executable, "-c", script], check=True)
