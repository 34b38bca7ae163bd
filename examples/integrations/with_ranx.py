"""One of ranx's metrics in a comparison, then its fusion and its report."""

from films import data

from coldrank.evaluation import compare, splits
from coldrank.integrations import ranx

split = splits.per_user(data)
compared = compare(["item-cf", "popularity"], split, ["nDCG@10", "ranx:ndcg@10"], keep_runs=True)
print(compared)

runs = {model: compared.run(model) for model in compared.models}
runs["fused"] = ranx.fuse(list(runs.values()), method="rrf", norm=None)
print(ranx.report(runs, split.test, ["ndcg@10"]))
