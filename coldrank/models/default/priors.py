"""The exponents that learning starts from, and that stand where there is too little to learn."""

import numpy as np

from coldrank.data.arrays import Doubles
from coldrank.models.default.product import FEATURES

# For each feature: its exponents at the item knots, and what these are scaled by at the user knots.
_RANKING = {
    "user groups": ((0.0, 0.3, 0.6, 0.8), (1, 1, 1, 0.9, 0.8, 0.6)),
    "second step": ((0.0, 0.1, 0.2, 0.2), (1, 1, 1, 1, 1, 1)),
    "neighbours": ((0.0, 0.3, 0.4, 0.4), (1, 0.5, 0.7, 1, 1.2, 1.2)),
    "latest events": ((0.0, 0.1, 0.1, 0.1), (1, 1, 1, 1, 1, 1)),
    "regression on likes": ((0.0, 0.1, 0.3, 0.3), (1, 0.3, 0.4, 0.7, 1.2, 1.6)),
    "regression on events": ((0.0, 0.1, 0.2, 0.2), (1, 0.3, 0.4, 0.7, 1.2, 1.6)),
    "item groups": ((0.0, 0.4, 0.0, 0.0), (1, 0.5, 0.7, 1, 1, 1)),
    "content": ((1.0, 0.4, 0.2, 0.1), (1, 0.7, 0.8, 1, 1, 1)),
    "offset": ((-2.0, -1.0, 0.0, 0.0), (1, 1, 1, 1, 1, 1)),
    "popularity": ((0.3, 0.3, 0.3, 0.3), (4, 1.5, 1, 0.5, 0.2, 0.1)),
    "approval": ((0.3, 0.3, 0.3, 0.3), (1, 1, 1, 1, 1, 1)),
    "expected popularity": ((0.0, 0.5, 0.0, 0.0), (1, 1, 1, 1, 1, 1)),
    "description length": ((0.2, 0.1, 0.0, 0.0), (1, 1, 1, 1, 1, 1)),
    "present offset": ((0.0, 0.0, 0.0, 0.0), (1, 1, 1, 1, 1, 1)),
    "present popularity": ((0.0, 0.0, 0.0, 0.0), (1, 1, 1, 1, 1, 1)),
    "short trend": ((0.3, 0.3, 0.3, 0.3), (1, 1, 1, 1, 1, 1)),
    "trend": ((0.3, 0.3, 0.3, 0.3), (1, 1, 1, 1, 1, 1)),
    "long trend": ((0.3, 0.3, 0.3, 0.3), (1, 1, 1, 1, 1, 1)),
    "youth": ((0.0, 0.2, 0.2, 0.2), (1, 1, 1, 1, 1, 1)),
}


def _table(names: tuple[str, ...]) -> Doubles:
    return np.stack([np.outer(_RANKING[name][1], _RANKING[name][0]) for name in names], axis=1)


RANKING_PRIOR = _table(FEATURES)
