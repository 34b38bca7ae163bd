"""Which events count, and with what weight."""

from typing import Literal, TypeAlias

import numpy as np

from coldrank.data.histories import Histories
from coldrank.data.rows import Rows

Evidence: TypeAlias = Literal["liked", "seen", "raw"]


def evidence(events: Histories, feedback: Evidence) -> Rows:
    if feedback == "liked":
        events = events.where(events.liked)
    return events.weighted(events.values if feedback == "raw" else np.ones_like(events.values))
