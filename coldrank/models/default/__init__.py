"""The default model: a product of experts whose exponents are learned from imitated cold starts."""

from coldrank.models.default.model import Coldrank

__all__ = ["Coldrank"]
