"""The exponents that learning starts from, and that stand where there is too little to learn.

They are rounded from what rehearsals on the training parts of five public data sets learn.
"""

import numpy as np
from numpy.typing import ArrayLike

from coldrank.data.arrays import Floats
from coldrank.models.default.exponents import ITEM_KNOTS, USER_KNOTS
from coldrank.models.default.product import FEATURES

# At the user knots: for an item with up to 3 events, and then for one with 5 or more.
_RANKING: dict[str, tuple[ArrayLike, ArrayLike]] = {
    "user groups": ((0, 0.05, 0.1, 0.1, 0.1, 0.1), (0, 0.2, 0.55, 0.75, 0.7, 0.5)),
    "second step": ((0, 0.5, 0.6, 0.55, 0.35, 0.2), (0, 0.55, 0.55, 0.25, 0.15, 0.1)),
    "neighbours": ((0, 0.05, 0.05, 0.05, 0.1, 0.15), (0, 0.05, 0.1, 0.4, 0.65, 0.7)),
    "regression on likes": (0, (0, 0.1, 0.1, 0.3, 0.5, 0.8)),
    "regression on events": (0, (0, 0.1, 0.15, 0.3, 0.5, 0.7)),
    "item groups": ((0, 0.15, 0.2, 0.3, 0.6, 0.8), 0),
    "content": (0.5, 0.1),
    "user groups (linear)": ((0, 0.25, 0.3, 0.35, 0.25, 0.1),) * 2,
    "second step (linear)": ((0, 0.2, 0.1, -0.1, -0.25, -0.3),) * 2,
    "neighbours (linear)": ((0, 0.1, 0.2, 0.25, 0.4, 0.4),) * 2,
    "offset": (-1, 0),
    "popularity": (0.5, (1.5, 0.4, -0.15, -0.45, -0.5, -0.5)),
    "approval": (0, 0.1),
    "expected popularity": ((1.2, 1, 1, 0.8, 0.7, 0.5), 0),
    "present offset": (0, 0),
    "present popularity": (0.3, 0.3),
    "trend": (1.5, 1.5),
}
CONTENT_ALONE = 1.0


def _table() -> Floats:
    table = np.empty((len(USER_KNOTS), len(FEATURES), len(ITEM_KNOTS)), np.float32)
    for number, name in enumerate(FEATURES):
        cold, warm = (np.reshape(exponents, (-1, 1)) for exponents in _RANKING[name])
        table[:, number, :2], table[:, number, 2:] = cold, warm
    table[:, FEATURES.index("content"), 0] = CONTENT_ALONE
    return table


RANKING_PRIOR = _table()
