"""Recommend from OpenSearch, and personalise a text search inside the server."""

import os

from films import data, show, texts
from opensearchpy import OpenSearch, helpers

import coldrank as cr
from coldrank.integrations import opensearch

INDEX = "coldrank-example-films"
client = OpenSearch(os.environ["OPENSEARCH_URL"], timeout=120)
client.indices.create(index=INDEX)
try:
    helpers.bulk(client, [{"_id": film, "text": text} for film, text in texts.items()], index=INDEX)
    published = opensearch.publish(cr.model("item-cf").fit(data), client, INDEX)
    visitor = cr.Query(history=[1, 364, 588])  # Toy Story, The Lion King, Aladdin
    show("Through the ranker", published.ranker.search(visitor).items)

    comedy = {"query": {"match": {"text": "comedy"}}}
    for heading, body in {
        "By a request": published.request(visitor),
        "Search for comedy": comedy,
        "Personalised": {**comedy, "rescore": published.rescore(visitor, window=500)},
    }.items():
        hits = client.search(index=INDEX, body=body)["hits"]["hits"]
        show(heading, [hit["_id"] for hit in hits])
finally:
    client.indices.delete(index=INDEX)
