"""Small dense tables of ratings, in which 0 is no event, for comparing models with formulas."""

import numpy as np

import coldrank as cr


def random_ratings(n_users, n_items, share=0.45, seed=0):
    """Every user and every item has a like."""
    random = np.random.default_rng(seed)
    ratings = random.integers(1, 6, (n_users, n_items)) * (
        random.random((n_users, n_items)) < share
    )
    diagonal = np.arange(max(n_users, n_items))
    ratings[diagonal % n_users, diagonal % n_items] = 5
    return ratings.astype(float)


def interactions(ratings):
    """Users and items are named by their positions."""
    users, items = np.nonzero(ratings)
    return cr.Interactions.from_arrays(
        users, items, ratings[users, items], kind="ratings", liked_from=4
    )


def as_query(row):
    return cr.Query(history={int(item): row[item] for item in np.flatnonzero(row)})


def score_table(ranker, ratings):
    """Every item's score for each row, asked as a history."""
    return np.array([ranker.score(as_query(row), range(len(row))) for row in ratings])
