"""Mixing a search engine's scores with a ranker's, whatever the scale of either."""

import numpy as np

from coldrank.data.arrays import Doubles, Floats, Indices

DEFAULT_WEIGHT = 0.5
# At that weight, our first place is worth so many standard deviations of the engine's scores
# more than our last. Chosen on the validation users of eval/engines/personalised_search.py.
DEVIATIONS = 8


def blend(engine: Doubles, ours: Floats, tie_places: Indices, weight: float) -> Doubles:
    """A weighted mean of the engine's standardised scores and the logarithm of our ranks.

    Small differences between like matches then give way to taste, while a match that stands out
    from the rest keeps its lead. Ranks mean the same for every model, which scores do not.
    """
    if not len(engine):
        return engine
    gaps = engine / 2 - engine.min() / 2  # Halved, so that no difference overflows.
    if gaps.any():
        gaps /= gaps.max()
        gaps /= gaps.std()
    _, rank = np.unique(np.column_stack([-ours, tie_places]), axis=0, return_inverse=True)
    suited = 1 - np.log1p(rank.ravel()) / np.log(max(len(engine), 2))
    return np.asarray((1 - weight) * gaps / DEVIATIONS + weight * suited)
