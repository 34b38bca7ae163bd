"""Personalise a Haystack retriever."""

from films import data, show, texts
from haystack import Document, Pipeline
from haystack.components.retrievers.in_memory import InMemoryBM25Retriever
from haystack.document_stores.in_memory import InMemoryDocumentStore

import coldrank as cr
from coldrank.integrations.haystack import ColdrankRanker

store = InMemoryDocumentStore()
store.write_documents([Document(id=film, content=text) for film, text in texts.items()])

pipeline = Pipeline()
pipeline.add_component("search", InMemoryBM25Retriever(store, top_k=500))
pipeline.add_component("personalise", ColdrankRanker(cr.model("item-cf").fit(data), top_k=10))
pipeline.connect("search", "personalise")

answer = pipeline.run({"search": {"query": "comedy"}, "personalise": {"history": [1, 364, 588]}})
show("Comedies for this visitor", [found.id for found in answer["personalise"]["documents"]])
