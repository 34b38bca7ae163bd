import json
from pathlib import Path

import pytest

import coldrank as cr
from coldrank.evaluation import compare, splits, tune


@pytest.fixture
def data():
    return cr.Interactions.read("events.csv")


def values(rows):
    return [(row["scenario"], row["model"], row["metric"], row["value"], row["p"]) for row in rows]


@pytest.mark.parametrize(
    ("flags", "split"),
    [
        ("", splits.cold_start),
        (
            "--given 1 5 --new-users 30",
            lambda d: [splits.cold_start(d, n, new_users=30) for n in (1, 5)],
        ),
        ("--split unseen-users --given 2,0.5", lambda d: splits.unseen_users(d, (2, 0.5))),
        ("--split new-items --new-items 0.3", lambda d: splits.new_items(d, items=0.3)),
        (
            "--split random --seed 4 --repeats 2",
            lambda d: [splits.random(d, seed=s) for s in (4, 5)],
        ),
        (
            "--split per-user k-fold --test 1 --folds 2",
            lambda d: [splits.per_user(d, 1), splits.k_fold(d, 2)],
        ),
        ("--split by-time --at 2023-09-01", lambda d: splits.by_time(d, at="2023-09-01")),
    ],
)
def test_evaluate_equals_the_library(records, data, flags, split):
    report = compare(["item-cf", "popularity"], split(data), ["P@5"], baseline="popularity")
    rows = records(f"evaluate events.csv --models item-cf popularity --metrics P@5 {flags}")
    assert values(rows) == values(report.rows())


@pytest.mark.parametrize(
    "line",
    [
        "events.csv --models bm25:k1=1,b=0.5 item-cf",
        "events.csv --models bm25:k1=1,b=0.5,item-cf",
        "events.csv -m bm25:k1=1,b=0.5 -m item-cf",
        "--models bm25:k1=1,b=0.5 item-cf events.csv",
    ],
)
def test_ways_to_list_models(records, line):
    rows = records(f"evaluate {line} --split random --metrics P@5")
    assert [row["model"] for row in rows] == ["bm25:k1=1,b=0.5", "item-cf"]


def test_evaluate_with_a_test_file(records):
    header, *lines = Path("events.csv").read_text().splitlines()
    Path("a.csv").write_text("\n".join([header, *lines[::2]]))
    Path("b.csv").write_text("\n".join([header, *lines[1::2]]))
    split = splits.ready_made(*map(cr.Interactions.read, ("a.csv", "b.csv")))
    rows = records("evaluate a.csv --test-file b.csv -m item-cf")
    assert values(rows) == values(compare("item-cf", split).rows())


def test_evaluate_prints_a_table_and_writes_reports(run):
    shown = run("evaluate events.csv -m item-cf popularity --report r.html --report r.json").stdout
    for expected in ("new user", "both new", "unseen users, 10 known", "nDCG@10", "perplexity"):
        assert expected in shown
    assert "<svg" in Path("r.html").read_text()
    assert json.loads(Path("r.json").read_text())


def test_the_usual_models_suit_the_data(records):
    rows = records("evaluate events.csv --rating none --split per-user --metrics P@5")
    assert [row["model"] for row in rows] == [
        "coldrank",
        "item-cf",
        "bm25",
        "lm-dirichlet",
        "popularity",
    ]


def test_evaluate_fails_when_nothing_could_run(run):
    assert "dislikes" in run("evaluate events.csv --rating none -m poe", 1).stdout


def test_tune_equals_the_library(records, data):
    grid = {"k1": [0.2, 3], "neighbours": [2, 30]}
    tuned = tune("bm25:b=0.1", grid, splits.cold_start(data), "P@5", scenario="new user")
    flags = "--grid k1=0.2,3 --grid neighbours=2,30 --metric P@5 --scenario 'new user'"
    rows = records(f"tune events.csv -m bm25:b=0.1 {flags}")
    assert [row["P@5"] for row in rows] == list(tuned.values.values())
    assert cr.model(rows[0]["model"]) == tuned.model


def test_score(records):
    Path("run").write_text("q1 Q0 x 1 2.0 tag\nq1 Q0 a 2 1.0 tag\n")
    Path("qrels").write_text("q1 0 a 1\nq2 0 b 1\n")
    first, second = records("score run qrels --per-query")
    assert (first["P@10"], first["nDCG@10"]) == pytest.approx((0.1, 0.6309), abs=1e-4)
    assert second == {"query": "q2", "P@10": 0, "nDCG@10": 0, "MAP": 0}
    assert records("score run qrels --metrics MRR") == [{"queries": 2, "MRR": 0.25}]


def test_models_lists_settings_that_can_be_typed_back(run, records):
    described = records("models")
    assert [row["name"] for row in described] == cr.model_names()
    for row in described:
        typed = ",".join(each for each in row["settings"] if not each.endswith("="))
        assert cr.model(f"{row['name']}:{typed}") == cr.model(row["name"])
    assert "k1" in run("models bm25").stdout
