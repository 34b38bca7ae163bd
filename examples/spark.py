"""Rank for every user of a Spark frame with a saved model.

python examples/spark.py MODEL USERS.parquet OUTPUT

MODEL is a folder that every executor can read, and USERS.parquet has a column "user".
"""

import sys
from pathlib import Path

import pyarrow as pa
from pyspark.sql import SparkSession

import coldrank as cr


def top_items(users, model, k=10):
    def rank(batches):
        ranker = cr.load(model)  # Once a partition; executors on one machine share its arrays.
        for batch in batches:
            hits = ranker.batch_search(batch["user"].to_pylist(), k, threads=1).columns()
            yield pa.record_batch(
                {
                    "user": pa.array(map(str, hits["user"]), pa.string()),
                    "item": pa.array(map(str, hits["item"]), pa.string()),
                    "rank": hits["rank"],
                    "score": hits["score"],
                }
            )

    return users.mapInArrow(rank, "user string, item string, rank long, score float")


if __name__ == "__main__":
    model, users, output = sys.argv[1:]
    spark = SparkSession.builder.getOrCreate()
    top_items(spark.read.parquet(users), Path(model).resolve()).write.parquet(output)
    spark.stop()
