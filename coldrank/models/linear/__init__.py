"""Models that are one linear map from a history to scores."""

from coldrank.models.linear.ease import EASE
from coldrank.models.linear.spectral import Spectral

__all__ = ["EASE", "Spectral"]
