import numpy as np
import pytest

import coldrank as cr


@pytest.fixture(scope="session")
def stars():
    """Users by items, with NaN for no rating. Half stars make equal similarities rare."""
    random = np.random.default_rng(0)
    rated = random.random((40, 25)) < np.outer(
        random.uniform(0.3, 1, 40), random.uniform(0.2, 1, 25)
    )
    return np.where(rated, random.integers(2, 11, rated.shape) / 2, np.nan)


@pytest.fixture(scope="session")
def interactions():
    """Turns such a matrix into data whose ids are its row and column numbers."""

    def convert(matrix):
        users, items = np.nonzero(~np.isnan(matrix))
        return cr.Interactions.from_arrays(
            users, items, matrix[users, items], kind="ratings", liked_from=3
        )

    return convert


@pytest.fixture(scope="session")
def pairwise():
    """The similarity of every two rows of such a matrix, straight from the definitions."""

    def between(a, b, measure, shrinkage, damping):
        both = ~np.isnan(a) & ~np.isnan(b)
        if measure in ("pearson", "adjusted-cosine"):
            x, y = a[both], b[both]
            if measure == "pearson" and both.any():
                x, y = x - x.mean(), y - y.mean()
            norms = np.linalg.norm(x) * np.linalg.norm(y)
            return x @ y / norms * both.sum() / (both.sum() + shrinkage) if norms > 1e-9 else 0
        x, y = np.nan_to_num(a), np.nan_to_num(b)
        if measure == "correlation":
            x, y = x - x.mean(), y - y.mean()
        spread = {
            "jaccard": np.count_nonzero(x + y),
            "conditional": np.count_nonzero(x) * np.count_nonzero(y) ** damping,
        }.get(measure, np.linalg.norm(x) * np.linalg.norm(y))
        return x @ y / (spread + shrinkage) if spread else 0

    def similarities(rows, measure, shrinkage=0, damping=0):
        if measure == "adjusted-cosine":
            rows = rows - np.nanmean(rows, axis=0)
        found = np.array([[between(a, b, measure, shrinkage, damping) for b in rows] for a in rows])
        np.fill_diagonal(found, 0)
        return np.where(found > 1e-9, found, 0)

    return similarities
