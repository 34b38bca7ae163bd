"""The recency expert: which items are liked more of late than they were overall."""

from dataclasses import dataclass

import numpy as np

from coldrank.data.arrays import Doubles, Floats
from coldrank.data.histories import Histories, ItemCounts
from coldrank.data.stored import Stored
from coldrank.retrieval.training import Shard, Training

# In units of the horizon: the time that the last few per cent of the events took.
HALF_LIVES = np.array([1 / 8, 1 / 2, 2])
IMAGINED_LIKES = 0.3
# Beyond so many horizons an item is simply old.
OLD_AGE = 8
# An event counts this much less in the "latest events" expert for each one that follows it.
FADING = 0.75
LATEST_EVENTS = 16


@dataclass(frozen=True, eq=False)
class Trend(Stored):
    """Each item's likes, decayed to `now` at each half-life, and the time of its first event."""

    horizon: float
    now: float
    recent: Doubles
    first_seen: Doubles

    @staticmethod
    def fit(training: Training, horizon: float) -> "Trend":
        now = max(training.shards.map(_last_time))
        recent = training.shards.sum(_shard_likes, now, horizon)
        return Trend(horizon, now, recent, np.min(training.shards.map(_shard_firsts), axis=0))

    def updated(self, events: Histories) -> "Trend":
        assert events.times is not None
        now, more = float(events.times.max(initial=self.now)), events.width - len(self.first_seen)
        kept = np.exp2((self.now - now) / (self.horizon * HALF_LIVES))[:, None] * self.recent
        recent = np.pad(kept, ((0, 0), (0, more))) + _decayed_likes(events, now, self.horizon)
        first_seen = np.pad(self.first_seen, (0, more), constant_values=np.inf)
        return Trend(self.horizon, now, recent, np.minimum(first_seen, _first_times(events)))

    def features(self, counts: ItemCounts) -> Floats:
        """The log-ratio of recent to expected likes at each half-life, and then youth."""
        expected = self.recent.sum(axis=1)[:, None] * counts.likes / max(counts.likes.sum(), 1)
        lifts = np.log((self.recent + IMAGINED_LIKES) / (expected + IMAGINED_LIKES))
        ages = np.clip((self.now - self.first_seen) / self.horizon, 0, OLD_AGE)
        youth = np.log((OLD_AGE + HALF_LIVES[0]) / (ages + HALF_LIVES[0])) * (counts.events > 0)
        return np.vstack([lifts, youth], dtype=np.float32)

    def is_sound(self) -> bool:
        return self.recent.shape == (len(HALF_LIVES), len(self.first_seen)) and self.horizon > 0


def freshness(histories: Histories) -> Floats:
    """1 for each history's latest events, and less for earlier ones."""
    assert histories.times is not None
    owners = histories.owners
    order = np.lexsort((-histories.times, owners))
    times, starts = histories.times[order], histories.indptr[owners]
    places = np.arange(len(order))
    is_first = (places == starts) | (times != np.roll(times, 1))
    later = np.maximum.accumulate(np.where(is_first, places, 0)) - starts
    weights = np.empty(len(order), np.float32)
    weights[order] = FADING**later * (later < LATEST_EVENTS)
    return weights


def _last_time(shard: Shard) -> float:
    assert shard.histories.times is not None
    return float(shard.histories.times.max(initial=-np.inf))


def _shard_likes(shard: Shard, now: float, horizon: float) -> Doubles:
    return _decayed_likes(shard.histories, now, horizon)


def _shard_firsts(shard: Shard) -> Doubles:
    return _first_times(shard.histories)


def _decayed_likes(events: Histories, now: float, horizon: float) -> Doubles:
    assert events.times is not None
    liked = events.liked
    items, ages = events.indices[liked], (now - events.times[liked]) / horizon
    decayed = [np.bincount(items, np.exp2(-ages / life), events.width) for life in HALF_LIVES]
    return np.array(decayed, np.float64)


def _first_times(events: Histories) -> Doubles:
    assert events.times is not None
    firsts = np.full(events.width, np.inf)
    np.minimum.at(firsts, events.indices, events.times)
    return firsts
