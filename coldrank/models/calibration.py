"""A probability of a like for any ranker, learned from its scores on held-out training events."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from coldrank.data.arrays import Doubles, Floats, Indices, Longs, Mask
from coldrank.data.histories import Histories
from coldrank.data.splits.draws import random_places
from coldrank.errors import ColdrankError
from coldrank.retrieval import registry
from coldrank.retrieval.abilities import Need, Offer
from coldrank.retrieval.factored import Factored
from coldrank.retrieval.model import Model
from coldrank.retrieval.query import Queries
from coldrank.retrieval.results import Part
from coldrank.retrieval.scorer import Scorer, Update
from coldrank.retrieval.settings import Seed
from coldrank.retrieval.topk import Selection
from coldrank.retrieval.training import Training

N_FEATURES = 8
COLD_SHARE = 0.1
WARM_SHARE = 0.1
KNOWN_WHEN_COLD = (0, 1, 2, 3, 5, 10, 20)
MOST_USERS = 2_000
RIDGE = 1.0
NEWTON_STEPS = 25


@dataclass(frozen=True, eq=False)
class CalibratedScorer(Scorer):
    """Ranks exactly as `inner` does. `events` counts each item's events."""

    inner: Scorer
    weights: Doubles
    events: Longs

    @property
    def n_items(self) -> int:
        return self.inner.n_items

    def probability(self, queries: Queries, rows: Indices, items: Indices) -> Floats:
        features = _features(self.inner, self.events, queries, rows, items)
        return _sigmoid((features * self.weights).sum(axis=1)).astype(np.float32)

    def scores(self, queries: Queries) -> Floats:
        return self.inner.scores(queries)

    def top(self, queries: Queries, selection: Selection) -> tuple[Indices, Floats]:
        return self.inner.top(queries, selection)

    def item_scores(self, queries: Queries, item: int) -> Floats:
        return self.inner.item_scores(queries, item)

    def rating(self, queries: Queries, rows: Indices, items: Indices) -> Floats:
        return self.inner.rating(queries, rows, items)

    def distribution(
        self, queries: Queries, rows: Indices, items: Indices
    ) -> tuple[Floats, Floats]:
        return self.inner.distribution(queries, rows, items)

    def audience(self, queries: Queries, item: int) -> Floats:
        return self.inner.audience(queries, item)

    def similar(self, liking: Queries) -> Floats:
        return self.inner.similar(liking)

    def informativeness(self, queries: Queries, skipped: Indices) -> Floats:
        return self.inner.informativeness(queries, skipped)

    def sampled(self, seed: int) -> Scorer:
        return replace(self, inner=self.inner.sampled(seed))

    def explain(self, query: Queries, item: int) -> list[Part]:
        return self.inner.explain(query, item)

    def updated(self, update: Update) -> Scorer:
        return replace(self, inner=self.inner.updated(update), events=update.counts.events)

    def without(self, users: Indices) -> Scorer:
        return replace(self, inner=self.inner.without(users))

    def proxy(self) -> Factored | None:
        return self.inner.proxy()

    def summary(self) -> dict[str, Any]:
        return self.inner.summary()

    def is_sound(self) -> bool:
        return self.weights.shape == (N_FEATURES,) and self.events.shape == (self.n_items,)


@dataclass(frozen=True, kw_only=True)
class Calibrated(Model):
    """Platt scaling of `model`'s scores, standardised within each query.

    The slope and the intercept vary with how much is known of the user and of the item. They are
    learned from a second fit of `model`, on training data cut down to imitate cold starts.
    """

    name = "calibrated"
    model: Model = field(default_factory=lambda: registry.model("item-cf"))
    seed: Seed = 0

    @property
    def needs(self) -> frozenset[Need]:
        return self.model.needs | {"dislikes"}

    @property
    def offers(self) -> frozenset[Offer]:
        return (self.model.offers | {"probability"}) - {"sharded"}

    def train(self, training: Training) -> Scorer:
        return self.around(self.model.train(training), training)

    def around(self, fitted: Scorer, training: Training) -> Scorer:
        """Calibrate a scorer that `model` has already learned from this training data."""
        events, rng = training.histories, np.random.default_rng(self.seed)
        likes = int(training.counts.likes.sum())
        weights = np.zeros(N_FEATURES)
        weights[0] = np.log((likes + 1) / (training.n_events - likes + 1))
        held = _held_out(events, rng)
        rest, tested = training.on(events.where(~held)), events.where(held)
        try:
            self.check_needs(rest)
        except ColdrankError:  # Too few events to spare any, so the share of likes is all we know.
            return CalibratedScorer(fitted, weights, training.counts.events)
        users = np.sort(rng.permutation(np.flatnonzero(tested.lengths))[:MOST_USERS])
        tested = tested.take(users)
        queries = Queries.of(
            rest.histories.take(users), users.astype(np.int32), np.ones(len(users), bool)
        )
        features = _features(
            self.model.train(rest), rest.counts.events, queries, tested.owners, tested.indices
        )
        weights = _logistic_weights(features, tested.liked, weights)
        return CalibratedScorer(fitted, weights, training.counts.events)


def _held_out(events: Histories, rng: np.random.Generator) -> Mask:
    """All but a few events of some users and some items, and a share of the others."""
    held = rng.random(len(events.indices)) < WARM_SHARE
    for groups in (events.owners, events.indices):
        # Drawn for those with events alone, so that items which have none change nothing.
        present = np.flatnonzero(np.bincount(groups))
        known = np.full(present[-1] + 1, -1)
        cold = present[rng.random(len(present)) < COLD_SHARE]
        known[cold] = rng.choice(KNOWN_WHEN_COLD, len(cold))
        theirs = np.flatnonzero(known[groups] >= 0)
        held[theirs] |= random_places(groups[theirs], rng) >= known[groups[theirs]]
    return held


def _features(
    scorer: Scorer, events: Longs, queries: Queries, rows: Indices, items: Indices
) -> Doubles:
    """Every product of the standard score, the user's coldness and the item's coldness."""
    standard, with_events = np.empty(len(rows)), np.flatnonzero(events)
    by_row = np.argsort(rows)
    firsts = np.searchsorted(rows[by_row], np.arange(len(queries) + 1))
    for start, stop in scorer.blocks(len(queries)):
        pairs = by_row[firsts[start] : firsts[stop]]
        scores, at = scorer.scores(queries.block(start, stop)), rows[pairs] - start
        usual = (scores.take(with_events, axis=1) if len(with_events) else scores).astype(float)
        spread = usual.std(axis=1)
        spread[spread == 0] = np.inf
        standard[pairs] = (scores[at, items[pairs]] - usual.mean(axis=1)[at]) / spread[at]
    columns = [np.ones(len(rows)), np.arcsinh(standard)]
    for known in (queries.lengths[rows], events[items]):
        coldness = 1 / np.sqrt(1.0 + known)
        columns += [column * coldness for column in columns]
    return np.stack(columns, axis=1)


def _logistic_weights(features: Doubles, liked: Mask, prior: Doubles) -> Doubles:
    """Logistic regression by Newton's method, shrunk towards `prior`."""
    weights = prior
    for _ in range(NEWTON_STEPS):
        chances = _sigmoid(features @ weights)
        gradient = features.T @ (chances - liked) + RIDGE * (weights - prior)
        curvature = (features.T * (chances * (1 - chances))) @ features
        step = np.linalg.solve(curvature + RIDGE * np.eye(len(prior)), gradient)
        longest = np.abs(step).max()
        # A full step can overshoot where nearly all events are likes, or nearly none.
        weights = weights - step / max(1.0, longest)
        if longest < 1e-8:
            break
    return weights


def _sigmoid(log_odds: Doubles) -> Doubles:
    return np.asarray(0.5 + 0.5 * np.tanh(log_odds / 2))
