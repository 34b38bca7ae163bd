"""CiteULike-a articles with no events, ranked among themselves from their tags."""

from coldrank.evaluation import compare, splits
from eval import datasets
from eval.default import common
from eval.tables import print_table

METRIC = "recall@20"


def main():
    options = common.arguments(__doc__, seeds=1)
    data, tags = (
        load("citeulike", options.folder) for load in (datasets.ratings, datasets.catalog)
    )
    repeats = [splits.new_items(data, 0, items=0.2, seed=seed) for seed in options.seeds]
    report = compare(["coldrank", "content"], repeats, METRIC, catalog=tags)
    [scenario] = report.scenarios
    print_table(common.CELL_HEADINGS, [common.Cell.of(report, METRIC, scenario).columns()])


if __name__ == "__main__":
    main()
