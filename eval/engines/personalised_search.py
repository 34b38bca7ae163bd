"""Films searched with Tantivy's BM25 and personalised by `rerank`, on ML-1M.

Each unseen user searches for one of their held-out likes: by a genre of it, by a word of its
title, or by both. Relevant are their held-out likes that have every word of the query. The films
that they are known to have rated leave every system's hits.

python -m eval.engines.personalised_search DATA
"""

import re
from collections import Counter, defaultdict
from functools import cache
from typing import NamedTuple

import numpy as np
import tantivy
from scipy.stats import sem

import coldrank as cr
from coldrank.evaluation import measure, splits
from coldrank.evaluation.judgements import judgements
from eval import datasets
from eval.tables import parser, print_table

DEPTH = 1000
POPULARITY_BOOSTS = (0.03, 0.1, 0.3, 1, 3, 10, 100)
STOP_WORDS = {"the", "and", "for", "with"}
KINDS = ("genre", "title word", "both")


class Search(NamedTuple):
    query: cr.Query
    hits: list[tuple[str, float]]
    relevant: list[str]


class Films:
    """Titles and genres in one stemmed field of a Tantivy index."""

    def __init__(self, catalog):
        self.ids, self.words, self.genres = catalog.ids.values.tolist(), {}, {}
        schema = tantivy.SchemaBuilder().add_text_field("text", tokenizer_name="en_stem").build()
        self.index = tantivy.Index(schema)
        with self.index.writer(num_threads=1) as writer:  # One segment, in the order of the ids.
            for at, film in enumerate(self.ids):
                title, genres = catalog.titles[at].lower(), catalog.tags_at(at)
                self.words[film] = sorted(set(re.findall(r"\b[a-z]{3,}\b", title)) - STOP_WORDS)
                self.genres[film] = [
                    " ".join(re.findall(r"\w\w+", each.lower())) for each in genres
                ]
                writer.add_document(tantivy.Document(text=" ".join([title, *genres])))
        self.index.reload()
        self.hits, self.matching = cache(self._hits), cache(self._matching)

    def _hits(self, text, depth=DEPTH):
        found = self.index.searcher().search(self.index.parse_query(text, ["text"]), depth)
        return [(self.ids[address.doc], score) for score, address in found.hits]

    def _matching(self, text):
        return {film for film, _ in self._hits(" AND ".join(text.split()), len(self.ids))}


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
        relevant = [
            film for film, grade in grades.items() if grade and film in films.matching(text)
        ]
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
    arguments = parser(__doc__)
    arguments.add_argument("--model", default="coldrank")
    arguments.add_argument("--validation", action="store_true", help="leave the test users alone")
    options = arguments.parse_args()
    split = splits.unseen_users(datasets.ratings("ml-1m", options.folder), (3, 0.8))
    split = split.validation() if options.validation else split
    ranker, events = cr.model(options.model).fit(split.train), split.train.columns()
    likes = Counter(events["item"][split.train.histories.liked].tolist())
    films = Films(datasets.catalog("ml-1m", options.folder))

    def row(scenario, kind):
        asked = list(searches(films, scenario, kind))
        plain = ndcg(asked, boosted(likes, 0))
        boosts = (ndcg(asked, boosted(likes, boost)) for boost in POPULARITY_BOOSTS)
        popular = max(boosts, key=np.mean)
        ours = ndcg(asked, lambda search: ranker.rerank(search.query, search.hits).items)
        means = [f"{each.mean():.3f}" for each in (plain, popular, ours)]
        lead = f"{np.mean(ours - popular):+.3f} ± {1.96 * sem(ours - popular):.3f}"
        return [scenario.name, kind, *means, lead]

    systems = ["BM25", "with the best popularity boost", "`rerank`"]
    rows = (row(scenario, kind) for scenario in split.scenarios for kind in KINDS)
    print_table(["users", "query", *systems, "its lead, 95%"], rows)


if __name__ == "__main__":
    main()
