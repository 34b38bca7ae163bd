"""The paper's "focused biclusters" (Figure 3), rebuilt from its description."""

import numpy as np

import coldrank as cr

USER_BLOCKS, ITEM_BLOCKS = (50, 100, 50), (75, 150, 75)
IN_CORNERS, ELSEWHERE = 12_000, 6_000
# The corners are certain and the other third of the ratings are coin flips.
BEST_PERPLEXITY = 2 ** (1 / 3)


def biclusters(seed: int) -> cr.Interactions:
    """200 users by 300 items. Two opposite corners are all likes, the other two all dislikes."""
    random = np.random.default_rng(seed)
    lean = np.outer(*(np.repeat([1, 0, -1], blocks) for blocks in (USER_BLOCKS, ITEM_BLOCKS)))
    corners = random.choice(np.flatnonzero(lean), IN_CORNERS, replace=False)
    noise = random.choice(np.flatnonzero(lean == 0), ELSEWHERE, replace=False)
    votes = np.concatenate([lean.flat[corners] > 0, random.random(ELSEWHERE) < 0.5])
    users, items = np.unravel_index(np.concatenate([corners, noise]), lean.shape)
    return cr.Interactions.from_arrays(users, items, votes, kind="votes")
