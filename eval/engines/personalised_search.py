"""Films searched with Lucene's BM25 and personalised by `rerank`, on ML-1M.

Each unseen user searches for one of their held-out likes: by a genre of it, by a word of its
title, or by both. Relevant are their held-out likes that have every word of the query. The films
that they are known to have rated leave every system's hits.

bash integrations/run.sh python -m eval.engines.personalised_search DATA
"""

import argparse
import re
import tempfile
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.stats import sem

import coldrank as cr
from coldrank.evaluation import measure, splits
from coldrank.evaluation.judgements import judgements
from coldrank.integrations.engines.jvm import java
from eval import datasets

DEPTH = 1000
POPULARITY_BOOSTS = (0.03, 0.1, 0.3, 1, 3, 10, 100)
KINDS = ("genre", "title word", "both")


class Search(NamedTuple):
    query: cr.Query
    hits: list[tuple[str, float]]
    relevant: list[str]


class Films:
    """Titles and genres in one field, under Anserini's English analyser and BM25 settings."""

    def __init__(self, catalog, folder):
        analyser = java("io.anserini.index.IndexCollection").DEFAULT_ANALYZER
        stems = cache(
            lambda word: (
                java("io.anserini.analysis.AnalyzerUtils").analyze(analyser, word).toArray()
            )
        )
        indexer = java("io.anserini.index.SimpleIndexer")(folder, 1)
        document = java("io.anserini.collection.JsonCollection$Document")
        self.words, self.genres, self.terms = {}, {}, {}
        for at, film in enumerate(catalog.ids.values.tolist()):
            title, self.genres[film] = catalog.titles[at], catalog.tags_at(at)
            self.words[film] = [word for word in re.findall(r"[A-Za-z]{3,}", title) if stems(word)]
            text = " ".join([title, *self.genres[film]])
            self.terms[film] = {term for word in text.split() for term in stems(word)}
            indexer.addJsonDocument(document.fromFields(film, text))
        indexer.close()
        self.stems, self.searcher = stems, java("io.anserini.search.SimpleSearcher")(folder)
        self.hits = cache(self._hits)

    def _hits(self, text):
        return [(hit.docid, hit.score) for hit in self.searcher.search(text, DEPTH)]

    def match(self, film, text):
        return self.terms[film].issuperset(self.stems(text))


def searches(films, scenario, kind):
    random, histories = np.random.default_rng(0), defaultdict(dict)
    given = scenario.given.columns()
    for user, item, rating in zip(given["user"], given["item"], given["rating"], strict=True):
        histories[user][item] = rating
    for user, grades in judgements(scenario.test).items():
        likes = [film for film, grade in grades.items() if grade and films.words[film]]
        if not likes:
            continue
        film = random.choice(likes)
        genre, word = random.choice(films.genres[film]), random.choice(films.words[film])
        text = str({"genre": genre, "title word": word, "both": f"{genre} {word}"}[kind])
        hits = [hit for hit in films.hits(text) if hit[0] not in histories[user]]
        relevant = [film for film, grade in grades.items() if grade and films.match(film, text)]
        yield Search(cr.Query(history=histories[user]), hits, relevant)


def ndcg(asked, ranking):
    run = {at: ranking(search)[:10] for at, search in enumerate(asked)}
    judged = {at: search.relevant for at, search in enumerate(asked)}
    return measure(run, judged, "nDCG@10").per_query["nDCG@10"]


def boosted(likes, boost):
    """BM25 plus a multiple of the logarithm of each film's likes."""
    gain = defaultdict(float, {film: boost * np.log1p(count) for film, count in likes.items()})
    return lambda search: [
        film for film, _ in sorted(search.hits, key=lambda hit: -hit[1] - gain[hit[0]])
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="coldrank")
    parser.add_argument("--validation", action="store_true", help="leave the test users alone")
    options = parser.parse_args()
    split = splits.unseen_users(datasets.ratings("ml-1m", options.data), (3, 0.8))
    split = split.validation() if options.validation else split
    ranker, events = cr.model(options.model).fit(split.train), split.train.columns()
    likes = Counter(events["item"][split.train.histories.liked].tolist())

    print("| users | query | BM25 | with the best popularity boost | `rerank` | its lead, 95% |")
    print("|---|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        films = Films(datasets.catalog("ml-1m", options.data), folder)
        for scenario in split.scenarios:
            for kind in KINDS:
                asked = list(searches(films, scenario, kind))
                plain = ndcg(asked, boosted(likes, 0))
                boosts = (ndcg(asked, boosted(likes, boost)) for boost in POPULARITY_BOOSTS)
                popular = max(boosts, key=np.mean)
                ours = ndcg(asked, lambda search: ranker.rerank(search.query, search.hits).items)
                means = " | ".join(f"{each.mean():.3f}" for each in (plain, popular, ours))
                lead = f"{np.mean(ours - popular):+.3f} ± {1.96 * sem(ours - popular):.3f}"
                print(f"| {scenario.name} | {kind} | {means} | {lead} |", flush=True)


if __name__ == "__main__":
    main()
