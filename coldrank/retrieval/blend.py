"""Mixing a search engine's scores with a ranker's, whatever the scale of either."""

import numpy as np

from coldrank.data.arrays import Doubles, Floats, Indices

DEFAULT_WEIGHT = 0.5


def blend(engine: Doubles, ours: Floats, tie_places: Indices, weight: float) -> Doubles:
    """A weighted mean of two scores that each run from 0 to 1.

    The engine's scores are stretched to that range, which keeps the gaps between good and poor
    matches. Ours count by the logarithm of their rank, which means the same for every model.
    """
    if not len(engine):
        return engine
    spread = np.ptp(engine)
    matched = (engine - engine.min()) / spread if spread else np.ones_like(engine)
    _, rank = np.unique(np.column_stack([-ours, tie_places]), axis=0, return_inverse=True)
    suited = 1 - np.log1p(rank.ravel()) / np.log(max(len(engine), 2))
    return np.asarray((1 - weight) * matched + weight * suited)
