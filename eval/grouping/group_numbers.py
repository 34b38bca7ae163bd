"""Table 3, the numbers of groups that validation picks: python -m eval.grouping.group_numbers DATA

One short chain for each setting keeps the paper's grid of 71 fits affordable.
"""

import coldrank as cr
from coldrank.evaluation import tune
from eval.grouping.paper import commons_splits
from eval.tables import parser, print_table

OF_USERS, OF_ITEMS = [1, 2, 3, 4, 5, 10, 20, 50], [1, 2, 3, 4, 5, 10, 20]
GRIDS = {
    "user-groups": ({"groups": OF_USERS}, "2"),
    "item-groups": ({"groups": OF_ITEMS}, "2"),
    "two-way": ({"user_groups": OF_USERS, "item_groups": OF_ITEMS}, "4, 2"),
}


def main():
    (split,) = commons_splits(parser(__doc__).parse_args().folder, 1)

    def row(name):
        grid, published = GRIDS[name]
        model = cr.model(name, priors="paper", chains=1, sweeps=48)
        tuned = tune(model, grid, split, "perplexity", scenario="either new")
        picked = ", ".join(map(str, tuned.settings.values()))
        return [f"`{name}`", picked, published, f"{tuned.value:.2f}"]

    print_table(["model", "picked", "published", "validation perplexity"], map(row, GRIDS))


if __name__ == "__main__":
    main()
