"""Neighbourhood models: text retrieval over an index of similar items or users."""
