"""Models that draw on similar users, similar items, and both at once."""

from coldrank.models.fusion.parzen import Parzen
from coldrank.models.fusion.similarity_fusion import SimilarityFusion

__all__ = ["Parzen", "SimilarityFusion"]
