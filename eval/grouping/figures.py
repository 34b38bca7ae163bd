"""Figures 4 and 5, and the Commons' groups: python -m eval.grouping.figures DATA OUTPUT_FOLDER"""

from collections import Counter
from pathlib import Path

from matplotlib.figure import Figure

import coldrank as cr
from coldrank.evaluation import compare
from eval import datasets
from eval.grouping.biclusters import BEST_PERPLEXITY
from eval.grouping.paper import SCENARIOS, bicluster_splits, paper_model
from eval.tables import parser, print_table

KNOWN = (3, 5, 10, 20)
MODELS = ("two-way", "poe", "user-groups", "item-groups")
DATA_SETS = 3


def known_ratings(path):
    models = {name: paper_model(name, "biclusters", 3, 3) for name in MODELS}
    reports = [compare(models, bicluster_splits(DATA_SETS, n), ["perplexity"]) for n in KNOWN]
    figure = Figure(figsize=(11, 3), layout="constrained")
    for axes, scenario in zip(figure.subplots(1, 4, sharey=True), SCENARIOS, strict=True):
        for name, marker in zip(MODELS, "os^v", strict=True):
            values = [report.value(name, "perplexity", scenario) for report in reports]
            axes.plot(KNOWN, values, marker=marker, label=name)
        axes.axhline(BEST_PERPLEXITY, color="grey", linestyle="--", label="optimum")
        axes.set(title=scenario, xlabel="known ratings", xticks=KNOWN)
    figure.axes[0].set_ylabel("perplexity")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=90)


def parties(folder, path):
    data = datasets.ratings("commons-1997", folder)
    party = datasets.commons_parties("commons-1997", folder)
    ranker = cr.model("two-way", user_groups=3, item_groups=4).fit(data)
    path.write_text(cr.describe_groups(ranker).svg(), encoding="utf-8")
    groups = cr.describe_groups(cr.model("user-groups", groups=4).fit(data), top=data.n_users)

    def row(group):
        largest = Counter(party[member] for member in group.members).most_common(3)
        return [group.name, group.size, ", ".join(f"{name} {count}" for name, count in largest)]

    print_table(["group", "members", "largest parties"], map(row, groups.user_groups))


def main():
    arguments = parser(__doc__)
    arguments.add_argument("output", type=Path, help="the folder for the figures")
    given = arguments.parse_args()
    parties(given.folder, given.output / "commons-groups.svg")
    known_ratings(given.output / "known-ratings.png")


if __name__ == "__main__":
    main()
