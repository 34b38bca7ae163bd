"""RP3beta on LightGCN's Gowalla split, tuned on a part of the training file alone."""

from dataclasses import dataclass, replace

import numpy as np

import coldrank as cr
from coldrank.evaluation import compare, splits, tune
from coldrank.retrieval.sparse import SparseIndex
from eval import datasets
from eval.tables import beside, parser, print_table

# Anelli et al. (2023).
PUBLISHED = {"recall@20": 0.1829, "nDCG@20": 0.1520}
PUBLISHED_SETTINGS = {"alpha": 0.566, "beta": 0.001, "neighbours": 777}
GRID = {"alpha": [0.4, 0.6, 0.8], "beta": [0, 0.1, 0.2, 0.3, 0.4], "neighbours": [300, 1000]}


@dataclass(frozen=True, kw_only=True)
class CutTwice(cr.RP3beta):
    """Also keeps only the largest weights that lead into each item."""

    def train(self, training):
        scorer = super().train(training)
        into = scorer.index.postings.transposed()
        falling = np.lexsort((-into.values, into.owners))
        keep = np.empty(len(falling), bool)
        keep[falling] = np.arange(len(falling)) - into.indptr[into.owners] < self.neighbours
        return replace(scorer, index=SparseIndex(into.where(keep).transposed()))


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--threads", type=int)
    given = arguments.parse_args()
    split = splits.ready_made(*datasets.gowalla(given.folder))
    tuned = tune("rp3beta", GRID, split, "recall@20", threads=given.threads)
    values = [[label, f"{value:.4f}"] for label, value in tuned.values.items()]
    print_table(["settings", "recall@20"], values, "Validation")

    models = {
        f"tuned: {next(iter(tuned.values))}": tuned.model,
        "the published settings": cr.RP3beta(**PUBLISHED_SETTINGS),
        "the same, cut to 777 both ways": CutTwice(**PUBLISHED_SETTINGS),
        "default settings": "rp3beta",
    }
    report = compare(models, split, list(PUBLISHED), threads=given.threads)
    rows = [
        [label, *(beside(report.value(label, name), PUBLISHED[name], 4) for name in PUBLISHED)]
        for label in models
    ]
    print_table(["rp3beta", *PUBLISHED], rows, "Test, with the published figures in brackets")


if __name__ == "__main__":
    main()
