"""A ranker's results as plain values with titles, for the service and the command line."""

from collections import defaultdict
from collections.abc import Iterable
from operator import itemgetter
from typing import Any

from coldrank.data.ids import Id, id_text
from coldrank.retrieval.query import Queries, Query
from coldrank.retrieval.ranker import Ranker
from coldrank.retrieval.requests import resolve
from coldrank.retrieval.results import Explanation, Hits, Part
from coldrank.retrieval.scorer import Scorer

# A reason is worth a mention if it weighs this share of the other.
SMALLEST_SHARE = 0.25
LONGEST_PROBED = 100
IMPERSONAL = "a good choice in general"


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
    """In words, the history item and the word or tag that speak most for an item."""
    known, parts = ranker.collection, explanation.parts
    history, _ = resolve(known, [query])
    rated = known.items.values[history.indices].tolist()
    if not rated or "personal" not in ranker.model.offers:
        return [IMPERSONAL]
    is_probed = len(rated) <= LONGEST_PROBED
    if is_probed and not any(part.kind == "item" for part in parts):
        parts = [*parts, *_losses(ranker, history, explanation.item)]
    is_liked = dict(zip(rated, history.liked.tolist(), strict=True))
    item, by_item = _strongest(p for p in parts if p.kind == "item" and p.name in is_liked)
    term, by_term = _strongest(p for p in parts if p.kind in ("word", "tag"))
    reasons = []
    if by_item > SMALLEST_SHARE * by_term:
        reasons.append(f"you {'liked' if is_liked[item] else 'disliked'} {title(ranker, item)}")
    if by_term > SMALLEST_SHARE * by_item:
        reasons.append(f'matches "{term}"')
    return reasons or [IMPERSONAL if is_probed else "fits your history as a whole"]


def _losses(ranker: Ranker, history: Queries, item: Id) -> list[Part]:
    """What the score loses without each history item: it says more than factors or groups do."""
    known = ranker.collection
    parts = Scorer.explain(ranker.scorer, history, known.item_indices([item]).item())
    return [p._replace(name=known.items.values.item(p.name)) for p in parts if p.kind == "item"]


def _strongest(parts: Iterable[Part]) -> tuple[Any, float]:
    """The name whose parts add up to most, and that sum; or None and 0."""
    totals = defaultdict[Any, float](float, {None: 0.0})
    for part in parts:
        totals[part.name] += part.value
    return max(totals.items(), key=itemgetter(1))
