"""`Ranker.rerank` for hosts whose hits are rows or documents that must all come back."""

from collections.abc import Sequence

from coldrank.data.ids import Id, id_text
from coldrank.retrieval.query import Query
from coldrank.retrieval.ranker import Ranker


def reranked(
    ranker: Ranker, query: Query, items: Sequence[Id], scores: Sequence[float], weight: float
) -> list[tuple[int, float]]:
    """Positions and new scores, best first. Hits on one item stay together, by the best of them."""
    best_first = sorted(range(len(items)), key=lambda at: -scores[at])
    hits = ranker.rerank(query, [(items[at], scores[at]) for at in best_first], weight)
    places = {id_text(item): place for place, item in enumerate(hits.items)}
    best_first.sort(key=lambda at: places[id_text(items[at])])
    return [(at, hits.scores[places[id_text(items[at])]]) for at in best_first]
