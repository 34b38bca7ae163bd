"""How the neighbourhood models' defaults were chosen, and how well they rank.

A fifth of the users of each 5-core is held out, and queried by 1, 3 and 80% of their events.
With --search, settings are compared on a validation split of the other users alone.
"""

from itertools import product

import numpy as np

import coldrank as cr
from coldrank.evaluation import compare, splits
from eval import datasets
from eval.tables import parser, print_table

NAMES = ("ml-100k", "ml-1m", "movietweetings", "lastfm", "citeulike")
GIVEN = {"1 known": 1, "3 known": 3, "80% known": 0.8}
MODELS = ["item-cf", "user-cf", "binary", "tfidf", "bm25", "lm-jm", "lm-dirichlet", "rp3beta"]
GRIDS = [
    ("item-cf", {"similarity": ["cosine", "jaccard"], "shrinkage": [0, 30, 100]}),
    ("item-cf", {"damping": [0, 0.1, 0.15, 0.2, 0.3], "neighbours": [100, 300]}),
    ("user-cf", {"neighbours": [30, 50, 100, 200]}),
    ("binary", {"neighbours": [10, 30, 100]}),
    ("bm25", {"k1": [0.1, 1.2], "b": [0, 0.05, 0.75]}),
    ("lm-jm", {"smoothing": [0.1, 0.3, 0.5, 0.8], "popularity": [1, 2, 3]}),
    ("lm-dirichlet", {"mu": [500, 1000, 2000, 4000], "popularity": [0.03, 0.1, 0.3]}),
    ("rp3beta", {"alpha": [0.3, 0.5, 0.7], "beta": [0, 0.1, 0.2, 0.3]}),
]


def ndcg(model, held_out, threads):
    """nDCG@10, data sets by the number of known events."""
    reports = [compare(model, split, "nDCG@10", threads=threads) for split in held_out]
    return np.array([[result.value for result in report.results] for report in reports])


def mean_ratio(values, reference):
    return np.exp(np.log(values / reference).mean(axis=0))


def print_search(held_out, threads):
    validation = [split.validation() for split in held_out]
    popularity = ndcg("popularity", validation, threads)

    def row(model):
        ratios = mean_ratio(ndcg(model, validation, threads), popularity)
        return [f"`{model}`", *(f"{ratio:.3f}" for ratio in (*ratios, mean_ratio(ratios, 1)))]

    models = (
        cr.model(name, **dict(zip(grid, values, strict=True)))
        for name, grid in GRIDS
        for values in product(*grid.values())
    )
    title = "Validation nDCG@10 over that of popularity, geometric mean of the data sets"
    print_table(["model", *GIVEN, "all"], map(row, models), title)


def print_test(held_out, threads):
    def row(model):
        values = ndcg(model, held_out, threads)
        return [f"`{model}`", *(" / ".join(f"{v:.3f}" for v in each) for each in values)]

    title = f"Test nDCG@10 with {' / '.join(GIVEN)}"
    print_table(["model", *NAMES], map(row, ["popularity", *MODELS]), title)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--search", action="store_true")
    arguments.add_argument("--threads", type=int)
    given = arguments.parse_args()
    cores = [datasets.core(datasets.ratings(name, given.folder), 5) for name in NAMES]
    held_out = [splits.unseen_users(data, GIVEN.values()) for data in cores]
    (print_search if given.search else print_test)(held_out, given.threads)


if __name__ == "__main__":
    main()
