"""Parzen windows: the density of (user, item, rating), estimated from the events near it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
from msgspec import Meta

from coldrank.data.arrays import Array, Doubles, Floats, Indices
from coldrank.data.histories import Histories
from coldrank.data.rows import Rows
from coldrank.models.fusion.ranking import LikedMass, Mixture
from coldrank.models.fusion.sources import Neighbourhoods, source_sums
from coldrank.models.neighbours.events import Counted
from coldrank.models.neighbours.scoring import gathered
from coldrank.models.neighbours.similarity import Similarity
from coldrank.retrieval.abilities import Offer
from coldrank.retrieval.model import Model
from coldrank.retrieval.query import Queries
from coldrank.retrieval.settings import Count, Seed
from coldrank.retrieval.training import Training

Space: TypeAlias = Literal["user", "item", "unified"]
# Two narrower kernels would multiply to less than a float32 holds.
Bandwidth: TypeAlias = Annotated[float, Meta(ge=0.03)]

BANDWIDTHS = (0.03, 0.05, 0.08, 0.12, 0.2, 0.3, 0.5, 1.0)
FIRST_GUESS = 0.2
HELD_OUT_USERS = 400
# The share of the likelihood that goes to popularity, so that no held-out like is impossible.
BACKGROUND = 0.1
MOST_LEVELS = 21


@dataclass(frozen=True, kw_only=True)
class Parzen(Model):
    """Kernel density estimates over users, items or both (Wang, de Vries and Reinders 2008).

    A kernel is exp(-(1 - cosine) / bandwidth), cut off beyond the nearest `neighbours`. A
    bandwidth, the paper's h^2, is learned unless it is given.
    """

    name = "parzen"
    space: Space = "user"
    user_bandwidth: Bandwidth | None = None
    item_bandwidth: Bandwidth | None = None
    neighbours: Count = 50
    feedback: Counted = "liked"
    seed: Seed = 0

    @property
    def offers(self) -> frozenset[Offer]:
        return frozenset({"personal", "rating", "distribution", "index"})

    def train(self, training: Training) -> "ParzenScorer":
        guesses = (self.user_bandwidth or FIRST_GUESS, self.item_bandwidth or FIRST_GUESS)
        windows = self._learned(Windows(self.space, *guesses), training)
        return ParzenScorer.of(self._near(training), windows)

    def _near(self, training: Training) -> Neighbourhoods:
        return Neighbourhoods.of(training, Similarity(), self.neighbours, self.feedback)

    def _learned(self, windows: "Windows", training: Training) -> "Windows":
        """Search each open bandwidth in turn, for the likelihood of one like left out a user."""
        free = [f"{side}_bandwidth" for side in ("user", "item") if self.space in (side, "unified")]
        free = [name for name in free if getattr(self, name) is None]
        events = training.histories
        users, left_out = _left_out(events, self.seed)
        if not (free and len(users)):
            return windows
        rest = training.on(events.where(~np.isin(np.arange(len(events.values)), left_out)))
        queries, popularity = Queries.of(rest.histories.take(users)), rest.counts.likes + 0.5
        targets = events.indices[left_out]
        background = BACKGROUND * popularity[targets] / popularity.sum()
        likelihood = cache(partial(_likelihood, self._near(rest), queries, targets, background))
        for name in free * len(free):
            changes: list[dict[str, Any]] = [{name: bandwidth} for bandwidth in BANDWIDTHS]
            trials = [replace(windows, **change) for change in changes]
            windows = trials[int(np.argmax(list(training.threads.map(likelihood, trials))))]
        return windows


@dataclass(frozen=True)
class Windows(Mixture):
    """The user and the item that are asked about have a kernel weight of 1."""

    space: Space
    user_bandwidth: float
    item_bandwidth: float

    @property
    def shares(self) -> tuple[float, float, float]:
        return self.space != "item", self.space != "user", self.space == "unified"

    @property
    def stranger(self) -> float:
        """The weight of an unrelated user's event and an unrelated item's together."""
        bandwidths = np.array([self.user_bandwidth, self.item_bandwidth])
        return float(np.exp(-1 / bandwidths) @ self.shares[:2])

    def of_users(self, similarities: Rows) -> Rows:
        return similarities.weighted(np.exp((similarities.values - 1) / self.user_bandwidth))

    def of_items(self, similarities: Rows) -> Rows:
        return similarities.weighted(np.exp((similarities.values - 1) / self.item_bandwidth))


@dataclass(frozen=True, eq=False)
class ParzenScorer(LikedMass):
    """P(r | u, i) is the share of the kernel mass on rating r. One stranger votes as all do."""

    mixture: Windows

    def rating(self, queries: Queries, rows: Indices, items: Indices) -> Floats:
        levels, shares = self._levels
        return self._expected(queries, (rows, items), [np.asarray], [float(levels @ shares)])[:, 0]

    def distribution(
        self, queries: Queries, rows: Indices, items: Indices
    ) -> tuple[Floats, Floats]:
        levels, shares = self._levels
        return levels, self._expected(queries, (rows, items), _at_levels(levels), shares.tolist())

    def summary(self) -> dict[str, Any]:
        windows = self.mixture
        both = {"user": windows.user_bandwidth, "item": windows.item_bandwidth}
        used = [side for side in both if windows.space in (side, "unified")]
        return {f"{side} bandwidth": both[side] for side in used}

    @cached_property
    def _levels(self) -> tuple[Floats, Doubles]:
        """The stored ratings' levels, or quantiles where they are many, and the share of each."""
        ratings = self.near.users.histories.whole().values
        ratings = ratings if len(ratings) else np.zeros(1, np.float32)
        levels = distinct = np.unique(ratings)
        counts = np.bincount(distinct.searchsorted(ratings))
        if len(levels) > MOST_LEVELS:
            levels = np.unique(np.quantile(ratings, np.linspace(0, 1, MOST_LEVELS), method="lower"))
        return levels, np.array([at(distinct) @ counts for at in _at_levels(levels)]) / len(ratings)

    def _expected(
        self,
        queries: Queries,
        pairs: tuple[Indices, Indices],
        functions: list[Callable[[Floats], Array]],
        overall: list[float],
    ) -> Floats:
        """The expectation of each function of the rating, given its mean over all events."""
        windows, nearest = self.mixture, self.index.postings.block(0, self.n_items)
        users = windows.of_users(self.neighbours(queries))
        neighbours, theirs = gathered(users, self.near.users.histories)
        expected = np.empty((len(pairs[0]), len(functions)), np.float32)
        for column, (function, mean) in enumerate(zip(functions, overall, strict=True)):
            own, others = (rows.weighted(function(rows.values)) for rows in (queries, theirs))
            weights, sums = source_sums(own, neighbours, others, nearest, pairs, multiply=True)
            total = (sums * windows.shares).sum(axis=1) + windows.stranger * mean
            expected[:, column] = total / (
                (weights * windows.shares).sum(axis=1) + windows.stranger
            )
        return expected


def _at_levels(levels: Floats) -> list[Callable[[Floats], Any]]:
    """How much of a rating falls on each level; one between two is split, keeping its mean."""
    return [partial(np.interp, xp=levels, fp=peak) for peak in np.eye(len(levels))]


def _left_out(events: Histories, seed: int) -> tuple[Array, Array]:
    """Some users with two likes or more, and the position of one like of each."""
    random, likes = np.random.default_rng(seed), np.flatnonzero(events.liked)
    firsts = likes.searchsorted(events.indptr)
    users = random.permutation(np.flatnonzero(np.diff(firsts) > 1))[:HELD_OUT_USERS]
    return users, likes[random.integers(firsts[users], firsts[users + 1])]


def _likelihood(
    near: Neighbourhoods, queries: Queries, targets: Indices, background: Doubles, windows: Windows
) -> float:
    """Of the targets, each among the items that its query lacks."""
    scorer, chances = ParzenScorer.of(near, windows), np.zeros(len(queries))
    for start, stop in scorer.blocks(len(queries)):
        block = queries.block(start, stop)
        mass = scorer.scores(block).astype(np.float64)
        mass[block.owners, block.indices] = 0
        found, totals = mass[np.arange(len(block)), targets[start:stop]], mass.sum(axis=1)
        np.divide(found, totals, out=chances[start:stop], where=totals > 0)
    return float(np.log((1 - BACKGROUND) * chances + background).sum())
