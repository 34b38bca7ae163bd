"""Recall@20 and nDCG@20 on LightGCN's Gowalla split, with no tuning."""

import resource
import time

from coldrank.evaluation import compare, splits
from eval import datasets
from eval.default import common
from eval.tables import print_table

METRICS = ["recall@20", "nDCG@20"]


def main():
    options = common.arguments(__doc__)
    split = splits.ready_made(*datasets.gowalla(options.folder))
    started = time.process_time()
    report = compare("coldrank", split, METRICS, threads=1)
    seconds = time.process_time() - started
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    values = [common.with_margin(report.result("coldrank", metric), 4) for metric in METRICS]
    headings = [*METRICS, "CPU seconds to fit and rank", "peak GB"]
    print_table(headings, [[*values, f"{seconds:.0f}", f"{gigabytes:.1f}"]])


if __name__ == "__main__":
    main()
