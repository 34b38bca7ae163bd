import os
import subprocess
import sys
from pathlib import Path

import pandas as pd

import coldrank as cr

EXAMPLE = Path(__file__).parents[2] / "examples" / "spark.py"
ON_LOOPBACK = {
    "SPARK_LOCAL_IP": "127.0.0.1",
    "PYSPARK_PYTHON": sys.executable,
    "PYSPARK_SUBMIT_ARGS": "--master local[2] --conf spark.ui.enabled=false pyspark-shell",
}


def test_spark_ranks_as_the_ranker_does(split, tmp_path):
    ranker = cr.model("item-cf").fit(split.train)
    ranker.save(tmp_path / "model")
    users = sorted([*ranker.users, "stranger"])
    pd.DataFrame({"user": users}).to_parquet(tmp_path / "users.parquet")
    command = [sys.executable, EXAMPLE, "model", "users.parquet", "top"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | ON_LOOPBACK, check=True)
    top = pd.read_parquet(tmp_path / "top").sort_values(["user", "rank"], ignore_index=True)
    pd.testing.assert_frame_equal(top, ranker.batch_search(users).to_frame().drop(columns="query"))
