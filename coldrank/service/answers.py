"""A ranker's results as plain values with titles, for the service and the command line."""

from collections import defaultdict
from heapq import nlargest
from typing import Any

from coldrank.data.ids import Id, id_text
from coldrank.retrieval.query import Query
from coldrank.retrieval.ranker import Ranker
from coldrank.retrieval.requests import resolve
from coldrank.retrieval.results import Explanation, Hits
from coldrank.retrieval.scorer import Scorer

MOST_REASONS = 2
# A reason is worth a mention if it weighs this share of the strongest one.
SMALLEST_SHARE = 0.5
LONGEST_PROBED = 100
IMPERSONAL = "a good choice in general"

_TERMS = ("word", "tag")


def title(ranker: Ranker, item: Id) -> str:
    return id_text(item) if ranker.catalog is None else ranker.catalog.title(item)


def titled(ranker: Ranker, hits: Hits) -> dict[str, Any]:
    found = [{"item": item, "title": title(ranker, item), "score": score} for item, score in hits]
    return {"basis": hits.basis, "hits": found}


def explained(ranker: Ranker, query: Query, item: Id) -> dict[str, Any]:
    explanation = ranker.explain(query, item)
    return {
        "item": item,
        "title": title(ranker, item),
        "score": explanation.score,
        "reasons": _reasons(ranker, query, explanation),
        "parts": [part._asdict() for part in explanation],
    }


def _reasons(ranker: Ranker, query: Query, explanation: Explanation) -> list[str]:
    """The strongest personal reasons in an item's favour, in words."""
    known, parts = ranker.collection, explanation.parts
    history, _ = resolve(known, [query])
    rated = known.items.values[history.indices].tolist()
    if not rated or "personal" not in ranker.model.offers:
        return [IMPERSONAL]
    if len(rated) <= LONGEST_PROBED and not any(kind in ("item", *_TERMS) for kind, *_ in parts):
        # Factors and groups mean little to a reader: see what the score loses without each item.
        index = known.item_indices([explanation.item]).item()
        losses = (
            part for part in Scorer.explain(ranker.scorer, history, index) if part[0] == "item"
        )
        parts = [part._replace(name=known.items.values.item(part.name)) for part in losses]
    is_liked = dict(zip(rated, history.liked.tolist(), strict=True))
    weights = defaultdict[Any, float](float)
    for kind, name, value, _ in parts:
        if kind in _TERMS or (kind == "item" and name in is_liked):
            weights[kind in _TERMS, name] += value
    least = SMALLEST_SHARE * max([0.0, *weights.values()])
    best = [
        each
        for each in nlargest(MOST_REASONS, weights, weights.__getitem__)
        if weights[each] > least
    ]
    phrases = [
        f'matches "{name}"'
        if is_term
        else f"you {'liked' if is_liked[name] else 'disliked'} {title(ranker, name)}"
        for is_term, name in best
    ]
    return phrases or [
        "fits your history as a whole" if len(rated) > LONGEST_PROBED else IMPERSONAL
    ]
