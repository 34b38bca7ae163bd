"""What Lucene and OpenSearch have in common: positive postings, and a ranker in front of them."""
