"""Recommend from a Lucene index, and personalise a Pyserini text search."""

import tempfile

from films import data, show, texts
from pyserini.index.lucene import LuceneIndexer
from pyserini.search.lucene import LuceneImpactSearcher, LuceneSearcher

import coldrank as cr
from coldrank.integrations import lucene

ranker = cr.model("bm25").fit(data)
visitor = cr.Query(history=[1, 364, 588])  # Toy Story, The Lion King, Aladdin

with tempfile.TemporaryDirectory() as folder:
    served = lucene.export(ranker, f"{folder}/weights")
    show("Through Lucene", served.search(visitor).items)

    searcher = LuceneImpactSearcher(f"{folder}/weights", lucene.QueryEncoder(ranker))
    show("Pyserini's own searcher", [hit.docid for hit in searcher.search(visitor)])

    indexer = LuceneIndexer(f"{folder}/text", threads=1)
    indexer.add_batch_dict([{"id": film, "contents": text} for film, text in texts.items()])
    indexer.close()
    hits = LuceneSearcher(f"{folder}/text").search("comedy", k=500)
    show("Search for comedy", [hit.docid for hit in hits])
    show("Personalised", lucene.rerank(ranker, visitor, hits).items)
