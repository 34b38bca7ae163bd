"""The models. Each is imported when first named, through `coldrank.retrieval.registry`."""
