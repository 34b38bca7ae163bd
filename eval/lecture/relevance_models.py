"""P@5 of RM1 and RM2 (Parapar, Bellogín, Castells and Barreiro 2013) on ML-100K's five folds.

The candidates are the items of the test fold, and any test rating is relevant.
"""

import coldrank as cr
from coldrank.evaluation import compare, splits, tune
from eval import datasets
from eval.tables import beside, parser, print_table

PAPER = {"feedback": "raw", "clusters": 50}
PUBLISHED = {
    "PPC+RM1": (cr.RM1(smoothing=0.3, temper=0, **PAPER), 0.320),
    "PPC+RM2": (cr.RM2(smoothing=0.7, **PAPER), 0.327),
}
OTHERS = {
    "PPC+RM1, tempered": cr.RM1(smoothing=0.3, **PAPER),
    "RM1, nearest users": cr.RM1(feedback="raw"),
    "RM2, nearest users": cr.RM2(feedback="raw"),
    "popularity": cr.Popularity(),
}
PROTOCOL = {"relevance": "any", "candidates": "test"}
SMOOTHINGS = {"smoothing": [0.1, 0.3, 0.5, 0.7, 0.9]}


def main() -> None:
    folder = parser(__doc__).parse_args().folder
    folds = [splits.ready_made(*datasets.ml100k_fold(folder, n)) for n in range(1, 6)]

    def row(name: str, model: cr.Model, published: float | None = None) -> list[str]:
        value = compare({name: model}, folds, ["P@5"], **PROTOCOL).value(name)
        return [name, str(getattr(model, "smoothing", "")), beside(value, published)]

    rows = []
    for name, (model, published) in PUBLISHED.items():
        tuned = tune(model, SMOOTHINGS, folds, "P@5", **PROTOCOL).model
        rows += [row(name, model, published), row(f"{name}, validated lambda", tuned, published)]
    rows += [row(name, model) for name, model in OTHERS.items()]
    print_table(["method", "lambda", "P@5"], rows, "ML-100K")


if __name__ == "__main__":
    main()
