"""nDCG@10 for unseen users and new items on five 5-cores, beside the best tuned peer.

The peers' whole grid runs on the first seed, and the best settings of each scenario on the rest.
"""

from collections import defaultdict

import numpy as np

from coldrank.evaluation import compare, splits
from eval.default import common
from eval.default.peers import ranking_peers
from eval.tables import print_table

METRIC = "nDCG@10"
GROUPS = {
    "unseen users, 1, 3 and 10 known": ("1 known", "users, 3 known", "10 known"),
    "unseen users, 80% known": ("80% known",),
    "new items, 3 known": ("items, 3 known",),
}


def unseen_users(data, seed):
    return splits.unseen_users(data, (1, 3, 10, 0.8), users=0.2, seed=seed)


def new_items(data, seed):
    return splits.new_items(data, 3, items=data.n_items // 5, more_than=6, seed=seed)


def cells(data, seeds, cache):
    for recipe in (unseen_users, new_items):
        repeats = [recipe(data, seed) for seed in seeds]
        peers = common.shortlist(ranking_peers(data), repeats[0], METRIC, cache)
        report = compare(["coldrank", *peers], repeats, METRIC, executor=common.Remembering(cache))
        yield from ((name, common.Cell.of(report, METRIC, name)) for name in report.scenarios)


def main():
    options = common.arguments(__doc__, seeds=3, names=common.CORES)
    rows, means = [], defaultdict(list)
    for name in options.data:
        found = dict(cells(common.five_core(name, options.folder), options.seeds, options.cache))
        rows += [[name, scenario, *cell.columns()] for scenario, cell in found.items()]
        for group, endings in GROUPS.items():
            own = [cell for scenario, cell in found.items() if scenario.endswith(endings)]
            # One data set's cells share their users, so their margins do not average out.
            means[group].append(np.mean([(cell.ratio, cell.margin) for cell in own], axis=0))
    print_table(["data", "scenario", *common.CELL_HEADINGS], rows)
    summary = []
    for group, by_data in means.items():
        ratios, margins = np.transpose(by_data)
        summary.append(
            [group, f"{ratios.mean():.3f} ± {np.linalg.norm(margins) / len(margins):.3f}"]
        )
    print_table(["scenarios", "mean ratio to the best peer"], summary)


if __name__ == "__main__":
    main()
