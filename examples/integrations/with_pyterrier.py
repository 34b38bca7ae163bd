"""`bm25 >> personalise` in a PyTerrier experiment. Tantivy's BM25 needs no Java."""

import pandas as pd
import pyterrier as pt
import tantivy
from films import data, texts

import coldrank as cr
from coldrank.evaluation import splits
from coldrank.integrations.pyterrier import Personalise, Retrieve

schema = tantivy.SchemaBuilder().add_text_field("docno", stored=True).add_text_field("text").build()
index = tantivy.Index(schema)
with index.writer(num_threads=1) as writer:
    for film, text in texts.items():
        writer.add_document(tantivy.Document(docno=film, text=text))
index.reload()


def search(topic):
    searcher = index.searcher()
    hits = searcher.search(index.parse_query(topic["query"].iloc[0], ["text"]), 500).hits
    found = [{"docno": searcher.doc(at)["docno"][0], "score": score} for score, at in hits]
    return topic.merge(pd.DataFrame(found), how="cross")


split = splits.per_user(data)
ranker = cr.model("item-cf").fit(split.train)

# Each user searches for a comedy, and wants the held-out ones that they liked.
held = pd.DataFrame(split.test.columns()).query("rating >= 4 and user <= 100").astype(str)
wanted = held[held["item"].map(texts).str.contains("Comedy")]
qrels = pd.DataFrame({"qid": wanted["user"], "docno": wanted["item"], "label": 1})
topics = qrels[["qid"]].drop_duplicates().assign(query="comedy", user=lambda frame: frame["qid"])

bm25 = pt.apply.by_query(search)
systems = {"BM25": bm25, "personalised": bm25 >> Personalise(ranker), "no text": Retrieve(ranker)}
print(pt.Experiment(list(systems.values()), topics, qrels, ["ndcg_cut_10"], names=list(systems)))
