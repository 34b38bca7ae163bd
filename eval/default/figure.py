"""Draw docs/figures/cold-start.png: unseen users' nDCG@10 against the number of known events."""

from pathlib import Path

import matplotlib.pyplot as plt

from coldrank.evaluation import compare
from eval.default import common, ranking
from eval.default.peers import ranking_peers

TITLES = {"ml-1m": "MovieLens 1M", "lastfm": "Last.fm", "citeulike": "CiteULike-a"}
FAMILIES = {
    "coldrank": "coldrank",
    "user-knn": "user-kNN",
    "rp3beta": "RP3beta",
    "ease": "EASE",
    "item-cf": "item-kNN",
    "implicit-als": "ALS (implicit)",
    "popularity": "popularity",
}
KNOWN = ["1", "3", "10", "80%"]


def draw(axis, report):
    """Each peer at its best setting for each point."""
    for family, label in FAMILIES.items():
        columns = (report.column(ranking.METRIC, scenario) for scenario in report.scenarios)
        values = [max(r.value for r in column if common.family(r) == family) for column in columns]
        is_ours = family == "coldrank"
        style = {"color": "black", "linewidth": 2.6, "zorder": 3} if is_ours else {"linewidth": 1.2}
        axis.plot(KNOWN, values, marker="o", markersize=4, label=label, **style)
    axis.set_xlabel("events known of a new user")
    axis.spines[["top", "right"]].set_visible(False)


def main():
    options = common.arguments(__doc__)
    figure, axes = plt.subplots(1, len(TITLES), figsize=(11, 3.8), layout="constrained")
    for axis, (name, title) in zip(axes, TITLES.items(), strict=True):
        data = common.five_core(name, options.folder)
        models, executor = ["coldrank", *ranking_peers(data)], common.Remembering(options.cache)
        draw(
            axis, compare(models, ranking.unseen_users(data, 0), ranking.METRIC, executor=executor)
        )
        axis.set_title(title)
    axes[0].set_ylabel("nDCG@10 on the rest of their likes")
    labels = axes[0].get_legend_handles_labels()
    figure.legend(*labels, loc="outside lower center", ncols=len(FAMILIES), frameon=False)
    figure.savefig(Path(__file__).parents[2] / "docs/figures/cold-start.png", dpi=110)


if __name__ == "__main__":
    main()
