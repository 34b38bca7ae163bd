"""Probabilistic models of relevance, from information retrieval."""

from coldrank.models.relevance.models import RM1, RM2, RelevanceBM25, UIRItem, UIRUser

__all__ = ["RM1", "RM2", "RelevanceBM25", "UIRItem", "UIRUser"]
