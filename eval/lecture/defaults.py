"""nDCG@10 of the default settings, for users unseen in training with 3 or 80% of their events."""

from coldrank.evaluation import compare, splits
from eval import datasets
from eval.tables import parser, print_table

DATA = ("ml-100k", "movietweetings", "lastfm")
MODELS = (
    *("spectral", "ease", "uir-item", "uir-user", "relevance-bm25", "rm1", "rm2"),
    *("similarity-fusion", "parzen", "item-cf", "popularity"),
)


def main() -> None:
    folder = parser(__doc__).parse_args().folder
    held_out = {
        name: splits.unseen_users(datasets.ratings(name, folder), (3, 0.8)) for name in DATA
    }
    report = compare(MODELS, held_out, ["nDCG@10"])
    rows = (
        [f"`{model}`", *(f"{report.value(model, scenario=each):.3f}" for each in report.scenarios)]
        for model in MODELS
    )
    print_table(["model", *report.scenarios], rows, "nDCG@10")


if __name__ == "__main__":
    main()
