"""Tables 4, 5, 9 and 10: python -m eval.grouping.tables DATA biclusters|commons"""

import sys
from pathlib import Path

from coldrank.evaluation import compare
from eval.grouping.paper import (
    PUBLISHED,
    SCENARIOS,
    bicluster_splits,
    commons_splits,
    paper_model,
)


def beside(measured, published, digits):
    if published is None:
        return [f"{ours:.{digits}f}" for ours in measured]
    pairs = zip(measured, published, strict=True)
    return [f"{ours:.{digits}f} ({theirs:.{digits}f})" for ours, theirs in pairs]


def main(folder, data):
    splits = bicluster_splits(10) if data == "biclusters" else commons_splits(folder, 5)
    print(f"| model | {' | '.join(SCENARIOS)} | accuracy, % |\n|{'---|' * 6}")
    for name, (perplexities, accuracies) in PUBLISHED[data].items():
        groups = (3, 3) if data == "biclusters" else (4 if name == "two-way" else 2, 2)
        report = compare(
            {name: paper_model(name, data, *groups)}, splits, ["perplexity", "accuracy"]
        )
        perplexity, accuracy = (
            [report.value(name, metric, scenario) * unit for scenario in SCENARIOS]
            for metric, unit in (("perplexity", 1), ("accuracy", 100))
        )
        cells = [*beside(perplexity, perplexities, 2), ", ".join(beside(accuracy, accuracies, 0))]
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
