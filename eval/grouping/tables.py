"""Tables 4, 5, 9 and 10: python -m eval.grouping.tables DATA biclusters|commons"""

from coldrank.evaluation import compare
from eval.grouping.paper import (
    PUBLISHED,
    SCENARIOS,
    bicluster_splits,
    commons_splits,
    paper_model,
)
from eval.tables import beside, parser, print_table


def row(name, data, splits):
    groups = (3, 3) if data == "biclusters" else (4 if name == "two-way" else 2, 2)
    report = compare({name: paper_model(name, data, *groups)}, splits, ["perplexity", "accuracy"])

    def cells(metric, published, unit, digits):
        pairs = zip(SCENARIOS, published or [None] * len(SCENARIOS), strict=True)
        return [beside(report.value(name, metric, s) * unit, theirs, digits) for s, theirs in pairs]

    perplexities, accuracies = PUBLISHED[data][name]
    accuracy = ", ".join(cells("accuracy", accuracies, 100, 0))
    return [f"`{name}`", *cells("perplexity", perplexities, 1, 2), accuracy]


def main():
    arguments = parser(__doc__)
    arguments.add_argument("data", choices=PUBLISHED)
    given = arguments.parse_args()
    splits = bicluster_splits(10) if given.data == "biclusters" else commons_splits(given.folder, 5)
    rows = (row(name, given.data, splits) for name in PUBLISHED[given.data])
    print_table(["model", *SCENARIOS, "accuracy, %"], rows)


if __name__ == "__main__":
    main()
