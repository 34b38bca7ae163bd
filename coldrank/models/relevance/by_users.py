"""Relevance models whose terms are stored users, and whose postings are those users' events."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from coldrank.data.arrays import Floats, Indices
from coldrank.data.rows import Rows
from coldrank.errors import UnsupportedError
from coldrank.models.neighbours.events import Counted
from coldrank.models.neighbours.scoring import TermSpace, gathered
from coldrank.models.neighbours.similarity import Similarity
from coldrank.models.neighbours.user_space import UserComparison, UserSpace
from coldrank.models.neighbours.weightings import Weighting
from coldrank.models.relevance.by_items import log_lift
from coldrank.models.relevance.language import UserModels, paired_sums
from coldrank.retrieval.query import Queries
from coldrank.retrieval.scorer import Update
from coldrank.retrieval.training import Training


def stored_users(training: Training, similarity: Similarity, k: int, events: Counted) -> UserSpace:
    """A space whose `encode` gives each query's k nearest users and their plain similarities."""
    feedback = training.feedback
    if similarity.on_co_ratings and feedback.low == feedback.high:
        raise UnsupportedError(f"{similarity.measure} needs ratings that differ; use 'cosine'")
    comparison = UserComparison(similarity, k, events, feedback, Weighting())
    return UserSpace.of(training.histories, comparison)


@dataclass(frozen=True, eq=False)
class ReweightedUsers(TermSpace):
    """The user space with other weights on the neighbours."""

    @property
    @abstractmethod
    def users(self) -> UserSpace: ...

    def term(self, number: int) -> tuple[str, Any]:
        return "user", number

    def votes(self, queries: Queries) -> tuple[Floats, Floats]:
        return self.users.votes(queries)

    def similar(self, liking: Queries) -> Floats:
        return self.users.similar(liking)


@dataclass(frozen=True, eq=False)
class UserLiftSpace(ReweightedUsers):
    """p(v|u) = n_uv / n_u against p(v) = n_v / `items`, the number with events."""

    space: UserSpace
    smoothing: float
    items: int

    @staticmethod
    def of(users: UserSpace, smoothing: float) -> "UserLiftSpace":
        items = int(np.count_nonzero(users.item_sizes))
        return UserLiftSpace(users.postings, None, users.ratings, users, smoothing, items)

    @property
    def users(self) -> UserSpace:
        return self.space

    def encode(self, queries: Queries) -> Rows:
        cosines = self.users.encode(queries)
        numbered, theirs = gathered(cosines, self.postings)
        own = self.users.comparison.postings(queries).lengths
        sizes = own[cosines.owners] * theirs.lengths[numbered.indices]
        shared = np.rint(cosines.values * np.sqrt(sizes))
        return cosines.weighted(log_lift(shared, sizes, self.items, self.smoothing))

    def updated(self, update: Update) -> "UserLiftSpace":
        return self.of(self.users.updated(update), self.smoothing)

    def without(self, users: Indices) -> "UserLiftSpace":
        return self.of(self.users.without(users), self.smoothing)


@dataclass(frozen=True, eq=False)
class RM1Space(ReweightedUsers):
    """P(i | history) = sum over v of p(i|v) P(v | history). The prior is lambda p(i|C)."""

    models: UserModels
    temper: float

    @staticmethod
    def of(models: UserModels, temper: float) -> "RM1Space":
        users, prior = models.users, models.background.astype(np.float32)
        return RM1Space(users.postings, prior, users.ratings, models, temper)

    @property
    def users(self) -> UserSpace:
        return self.models.users

    def encode(self, queries: Queries) -> Rows:
        found = self.models.around(queries)
        terms, pairs, shares = found.terms, found.pairs, found.shares
        gains = np.log1p(shares.values / self.models.background[shares.indices])
        logs = paired_sums(terms, pairs, shares.weighted(gains))
        owners, peaks = pairs.owners, np.zeros(len(pairs))
        logs /= terms.lengths[owners] ** self.temper
        np.maximum.at(peaks, owners, logs)
        chances = np.exp(logs - peaks[owners])
        chances /= np.bincount(owners, chances)[owners]
        return found.users.weighted(chances * found.scales[pairs.indices])

    def updated(self, update: Update) -> "RM1Space":
        return self.of(self.models.updated(update), self.temper)

    def without(self, users: Indices) -> "RM1Space":
        return self.of(self.models.without(users), self.temper)
