"""What each expert is worth: the change when the exponents are learned again without it."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np

import coldrank as cr
from coldrank.evaluation import compare, splits
from coldrank.models.default.priors import RANKING_PRIOR
from coldrank.models.default.product import FEATURES, LINEAR, ExpertProduct
from coldrank.models.default.regressions import Regressions
from coldrank.models.default.scorer import ColdrankScorer
from coldrank.models.default.stage import Stage
from coldrank.models.default.trials import learned_exponents
from coldrank.models.default.verdicts import Verdicts
from eval import datasets
from eval.default import common, probabilities, ranking, time_order
from eval.tables import print_table

WHOLE, UNLEARNED = "nothing", "learning the exponents"
TIMELESS = {
    **{name: [name, linear] for name, linear in zip(FEATURES, LINEAR, strict=False)},
    "the linear terms": LINEAR,
    "both regressions": ["regression on likes", "regression on events"],
    "regression on events": ["regression on events"],
    "item groups": ["item groups", "expected popularity"],
    "popularity and approval": ["popularity", "approval"],
}
DESCRIBED = {"content": ["content"]}
TIMED = {"trend": ["trend", "present popularity", "present offset"]}
JUDGED = {
    "user and item groups": ["user groups", "item groups", "both groups"],
    "both groups at once": ["both groups"],
    "offsets": ["user offset", "item offset"],
    "factors": ["factors"],
    "popularity": ["popularity"],
}


@dataclass(frozen=True, kw_only=True)
class Ablated(cr.Coldrank):
    """The variants of one comparison share their experts and rehearsals, through `shared`."""

    left_out: tuple[str, ...] = ()
    learns: bool = True
    ranks: bool = True
    shared: object = field(default=None, repr=False)

    def __post_init__(self):
        pass

    def train(self, training):
        threads = training.threads
        if not self.shared:
            stage = Stage.of(training, self.seed)
            experts = stage.experts(training, stage.sample, Regressions.fit(stage.sample, threads))
            judges, found = (None, stage.trials(threads)) if self.ranks else stage.judged(threads)
            self.shared.extend([experts, judges and judges.refined(training), found])
        experts, judges, found = self.shared
        found = found if self.learns else []
        if self.ranks:
            exponents = learned_exponents(found, threads, self.left_out)
            return ColdrankScorer(ExpertProduct(experts, exponents), None, 0)
        verdicts = Verdicts.learned(judges, found, threads, self.left_out)
        return ColdrankScorer(ExpertProduct(experts, RANKING_PRIOR), verdicts, 0)


def changes(split, metric, variants, **options):
    """For each variant and scenario, the relative change in the metric."""
    whole = Ablated(shared=[], ranks=metric != "log-loss")
    models = {name: replace(whole, left_out=tuple(out)) for name, out in variants.items()}
    models |= {UNLEARNED: replace(whole, learns=False), WHOLE: whole}
    report = compare(models, split, metric, **options)
    for scenario in report.scenarios:
        values = {model: report.value(model, metric, scenario) for model in models}
        base = values.pop(WHOLE)
        yield from ((name, scenario, value / base - 1) for name, value in values.items())


def print_changes(found):
    table = defaultdict(lambda: defaultdict(list))
    for name, column, change in found:
        table[name][column].append(change)
    columns = list(dict.fromkeys(column for row in table.values() for column in row))
    rows = [
        [name, *(f"{np.mean(row[column]):+.1%}" if row[column] else "" for column in columns)]
        for name, row in table.items()
    ]
    print_table(["without", *columns], rows)


def in_cores(folder, names):
    for name in names:
        data = common.five_core(name, folder)
        for recipe in (ranking.unseen_users, ranking.new_items):
            yield from changes(recipe(data, 0), ranking.METRIC, TIMELESS)


def in_time(folder):
    for name in ("movietweetings", "ml-100k"):
        split = time_order.cut_at(datasets.ratings(name, folder), 0.8)
        yield from ((out, name, x) for out, _, x in changes(split, ranking.METRIC, TIMED))


def from_tags(folder):
    split = splits.new_items(datasets.ratings("citeulike", folder), 0, items=0.2)
    return changes(split, "recall@20", DESCRIBED, catalog=datasets.catalog("citeulike", folder))


def in_probabilities(folder):
    for name in ("commons-1997", "ml-100k", "movietweetings"):
        split = probabilities.split_of(name, datasets.ratings(name, folder), 0)
        yield from ((out, name, x) for out, _, x in changes(split, "log-loss", JUDGED))


def main():
    options = common.arguments(__doc__, names=common.CORES)
    print_changes(in_probabilities(options.folder))
    print_changes(in_cores(options.folder, options.data))
    print_changes(in_time(options.folder))
    print_changes(from_tags(options.folder))


if __name__ == "__main__":
    main()
