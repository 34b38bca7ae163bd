"""Neighbourhood models: text retrieval over an index of similar items or users."""

from coldrank.models.neighbours.models import (
    BM25,
    TF,
    TFIDF,
    Binary,
    ItemCF,
    LMDirichlet,
    LMJelinekMercer,
    RP3beta,
    UserCF,
)

__all__ = [
    "BM25",
    "TF",
    "TFIDF",
    "Binary",
    "ItemCF",
    "LMDirichlet",
    "LMJelinekMercer",
    "RP3beta",
    "UserCF",
]
