"""MovieTweetings, unfiltered and in real time order: ranking the next weeks, and updating."""

import time
from collections import defaultdict

import numpy as np

import coldrank as cr
from coldrank.evaluation import compare, measure, splits
from eval import datasets
from eval.default import common
from eval.default.peers import recent_peers, untimed_peers
from eval.tables import print_table

METRIC = "nDCG@10"
# Shares of the events that come before each cut. The next two weeks are the test.
CUTS = (0.6, 0.7, 0.8, 0.9)
TEST_SECONDS = 14 * 86_400
NEW_UP_TO = 3


def cut_at(data, share):
    at = float(np.quantile(data.histories.times, share))
    return splits.by_time(data, at=at, until=at + TEST_SECONDS)


def new_likes_found(split, run):
    """How many test likes fall on items with few events at the cut, and how many a run finds."""
    known, test = split.train.histories.item_counts().events, split.test.columns()
    is_new = known[split.train.items.find_all(test["item"])] <= NEW_UP_TO
    wanted = is_new & split.test.feedback.liked(test["rating"])
    likes = set(zip(test["user"][wanted], test["item"][wanted], strict=True))
    hits = run.columns()
    return len(likes), len(likes & set(zip(hits["user"], hits["item"], strict=True)))


def ranking(data, cuts, cache):
    peers = [*recent_peers(), *untimed_peers()]
    rows, ratios, found, values = [], [], {}, defaultdict(list)
    for share in cuts:
        split = cut_at(data, share)
        executor = common.Remembering(cache)
        report = compare(["coldrank", *peers], split, METRIC, keep_runs=True, executor=executor)
        [scenario] = report.scenarios
        cell = common.Cell.of(report, METRIC, scenario)
        for model in report.models:
            values[model].append(report.value(model, METRIC, scenario))
            found[model] = found.get(model, 0) + np.array(
                new_likes_found(split, report.run(model, scenario))
            )
        rows.append([split.name, *cell.columns()])
        ratios.append(cell.ratio)
    print_table(["test period", *common.CELL_HEADINGS], rows)
    likes, ours = found.pop("coldrank")
    rival = max(found, key=lambda model: found[model][1])
    own = values.pop("coldrank")
    steady = min(np.mean(np.divide(own, theirs)) for theirs in values.values())
    print(f"Mean ratio to each cut's best peer: {np.mean(ratios):.3f};")
    print(f"to the best that keeps one setting for all cuts: {steady:.3f}.")
    print(f"Of {likes} likes of items with at most {NEW_UP_TO} events, the top 10 finds {ours};")
    print(f"the best peer at that, {rival}, finds {found[rival][1]}.\n")


def timed(work):
    started = time.process_time()
    return work(), time.process_time() - started


def updating(data, cuts):
    rows = []
    for share in cuts:
        split = cut_at(data, share)
        train, model = split.train, cr.model("coldrank")
        is_late = train.histories.times > np.quantile(train.histories.times, 0.9)
        stale, news = model.fit(train.select(~is_late)), train.select(is_late)
        users = split.test.users.values.tolist()

        def ready(ranker, user=users[0]):
            """The first search counts too, since it completes some tables."""
            ranker.search(user)
            return ranker

        ready(stale.updated(news))
        updated, quick = timed(lambda: ready(stale.updated(news)))  # noqa: B023
        refitted, slow = timed(lambda: ready(model.fit(train)))  # noqa: B023
        before, after, whole = (
            measure(ranker.batch_search(users), split.test, METRIC)[METRIC]
            for ranker in (stale, updated, refitted)
        )
        values = [f"{value:.3f}" for value in (before, after, whole, after / whole, quick / slow)]
        rows.append([split.name, *values])
    headings = ["not updated", "updated", "refitted", "updated / refitted", "share of its CPU time"]
    print_table(["test period", *headings], rows)


def main():
    options = common.arguments(__doc__)
    data = datasets.ratings("movietweetings", options.folder)
    ranking(data, CUTS, options.cache)
    updating(data, CUTS)


if __name__ == "__main__":
    main()
