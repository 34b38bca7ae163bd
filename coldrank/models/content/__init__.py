"""Ranking by what items say about themselves."""

from coldrank.models.content.model import Content
from coldrank.models.content.terms import Vocabulary, item_vectors

__all__ = ["Content", "Vocabulary", "item_vectors"]
