"""Perplexity and calibration in the four cold-start scenarios of Savia et al., beside myFM."""

import numpy as np

from coldrank.evaluation import compare, splits
from eval import datasets
from eval.default import common
from eval.default.factorisation import MyFM
from eval.tables import print_table

NAMES = ("commons-1997", "commons-2001", "ml-100k", "movietweetings")
METRICS = ["perplexity", "calibration-error"]
# The best of any model in the paper's Parliament table.
PAPER = {"new item": 1.19, "new user": 1.22, "either new": 1.20, "both new": 1.45}


def split_of(name, data, seed):
    """In the Commons, as many new members and divisions as in the paper; elsewhere a tenth."""
    sizes = {"new_users": 35, "new_items": 65} if name.startswith("commons") else {}
    return splits.cold_start(data, given=3, seed=seed, **sizes)


def peers(name):
    """Commons 1997 is measured against the paper instead."""
    ranks = {"commons-1997": [], "commons-2001": [4]}.get(name, [4, 12])
    return [MyFM(rank=rank) for rank in ranks]


def main():
    options = common.arguments(__doc__, seeds=5, names=NAMES)
    rows, shares = [], []
    for name in options.data:
        data = datasets.ratings(name, options.folder)
        repeats = [split_of(name, data, seed) for seed in options.seeds]
        executor = common.Remembering(options.cache)
        report = compare(["coldrank", *peers(name)], repeats, METRICS, executor=executor)
        for scenario in report.scenarios:
            ours, *others = report.column("perplexity", scenario)
            row = [name, scenario]
            for each in (ours, *sorted(others, key=lambda result: result.value)[:1]):
                error = report.value(each.model, METRICS[1], scenario)
                row += [common.with_margin(each), f"{error:.3f}"]
            rows.append([*row, "", ""][:6])
            if name == "commons-1997":
                shares.append(np.log(ours.value) / np.log(PAPER[scenario]))
    headings = ["perplexity", "calibration error", "myFM's perplexity", "myFM's error"]
    print_table(["data", "scenario", *headings], rows)
    if shares:
        print(f"Commons 1997: log loss is on average {np.mean(shares):.2f} of the paper's best.")


if __name__ == "__main__":
    main()
