import csv
import subprocess
import sys

import pandas as pd

import coldrank as cr


def coldrank(*arguments, cwd=None):
    command = [sys.executable, "-m", "coldrank", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, check=False)


def test_fit_and_rank_everyone(client, parquet, tmp_path):
    there = "--scheduler", client.scheduler.address
    fitted = coldrank("fit", parquet, "--model", "item-cf", "-o", "model", *there, cwd=tmp_path)
    assert fitted.returncode == 0, fitted.stderr
    ranked = coldrank("recommend", "model", "--all", "-o", "top.parquet", *there, cwd=tmp_path)
    assert ranked.returncode == 0, ranked.stderr
    top = pd.read_parquet(tmp_path / "top.parquet")
    assert top["user"].nunique() == 2_000
    assert (
        top[top["user"] == "u5"]["item"].tolist() == cr.load(tmp_path / "model").search("u5").items
    )


def test_evaluate_and_tune_print_what_they_do_locally(client, parquet):
    there = "--scheduler", client.scheduler.address
    for command in (
        ("evaluate", parquet / "0.parquet", "--models", "item-cf", "--metrics", "P@10", "--csv"),
        ("tune", parquet / "0.parquet", "--model", "item-cf", "--grid", "neighbours=2,50", "--csv"),
    ):
        spread, local = (coldrank(*command, *extra) for extra in (there, ()))
        assert spread.returncode == 0, spread.stderr
        assert without_times(spread.stdout) == without_times(local.stdout)


def without_times(table):
    rows = list(csv.reader(table.splitlines()))
    kept = [at for at, name in enumerate(rows[0]) if not name.endswith(("seconds", "_ms"))]
    return [[row[at] for at in kept] for row in rows]
