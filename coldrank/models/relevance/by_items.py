"""Relevance from co-occurrence with the items of a history. Only kept pairs are evidence."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coldrank.data.arrays import Array, Doubles, Floats
from coldrank.data.rows import Rows
from coldrank.data.stored import Stored
from coldrank.models.neighbours.items import ItemGraph
from coldrank.retrieval.factored import Factored
from coldrank.retrieval.query import Queries
from coldrank.retrieval.scorer import Update
from coldrank.retrieval.sparse import SparseIndex

# What an item with no events is taken to have, so that its logarithm is finite.
LEAST_COUNT = 0.5


class Counts(NamedTuple):
    """Row j of `pairs` holds n_ij for the kept items i; `sizes` are the n_i, of `users` in all."""

    pairs: Rows
    sizes: Doubles
    users: int

    @staticmethod
    def kept(graph: ItemGraph) -> "Counts":
        neighbours = graph.neighbours.whole()
        return Counts(neighbours.weighted(neighbours.overlaps), graph.sizes, graph.n_users)

    def with_zeros(self) -> "Counts":
        """With the pairs that never occur together too. Only for a graph that dropped none."""
        items = np.flatnonzero(self.sizes)
        table = np.zeros((len(items),) * 2)
        rows, columns = items.searchsorted([self.pairs.owners, self.pairs.indices])
        table[rows, columns] = self.pairs.values
        rows, columns = np.nonzero(~np.eye(len(items), dtype=bool))
        indptr = items[rows].searchsorted(np.arange(len(self.sizes) + 1))
        values = table[rows, columns].astype(np.float32)
        pairs = Rows(indptr, items[columns].astype(np.int32), values, len(self.sizes))
        return self._replace(pairs=pairs)


class ItemFormula(Stored, ABC):
    @abstractmethod
    def index(self, graph: ItemGraph) -> SparseIndex: ...

    def of_query(self, events: Queries) -> Array:
        return np.ones_like(events.values)


def log_lift(shared: Array, sizes: Array, total: float, smoothing: float) -> Doubles:
    """log(1 + (1 - lambda) p(b|a) / (lambda p(b))), from n_ab, n_a n_b and the total."""
    return np.log1p((1 - smoothing) / smoothing * total * shared / np.maximum(sizes, 1.0))


@dataclass(frozen=True)
class Lift(ItemFormula):
    """p(j|i) = n_ij / n_i against p(j) = n_j / users, and the prior log p(i)."""

    smoothing: float

    def index(self, graph: ItemGraph) -> SparseIndex:
        pairs, sizes, users = Counts.kept(graph)
        products = sizes[pairs.owners] * sizes[pairs.indices]
        weights = log_lift(pairs.values, products, users, self.smoothing)
        prior = np.log(np.maximum(sizes, LEAST_COUNT) / users)
        return SparseIndex(pairs.weighted(weights), prior.astype(np.float32))


@dataclass(frozen=True)
class LogOdds(ItemFormula):
    """The chance p that a user with item i has j, against the chance q for a user without it.

    Both have a Beta prior of `strength` imagined users, whose mean is j's share of all users.
    """

    k3: float
    strength: float
    absences: bool

    def index(self, graph: ItemGraph) -> SparseIndex:
        counts = Counts.kept(graph)
        if self.absences and graph.comparison.k >= np.count_nonzero(graph.sizes) - 1:
            counts = counts.with_zeros()
        pairs, sizes, users = counts
        shares = (sizes + LEAST_COUNT) / (users + 2 * LEAST_COUNT)
        n_j, n_i, share = sizes[pairs.owners], sizes[pairs.indices], shares[pairs.owners]

        def log_chances(having: Array, total: Array) -> tuple[Doubles, Doubles]:
            # After an update, a kept overlap may be below the true one.
            having, scale = having.clip(0, total), np.log(total + self.strength)
            present = np.log(having + self.strength * share) - scale
            return present, np.log(total - having + self.strength * (1 - share)) - scale

        p, not_p = log_chances(pairs.values, n_i)
        q, not_q = log_chances(n_j - pairs.values, np.maximum(users - n_i, 0))
        prior = np.log(shares / (1 - shares))
        if self.absences:
            prior += np.bincount(pairs.indices, not_p - not_q, len(sizes))
        return SparseIndex(pairs.weighted(p - not_p - q + not_q), prior.astype(np.float32))

    def of_query(self, events: Queries) -> Array:
        """f / (k3 + f). Only a log has counts; a rating is one event."""
        counts = events.values if events.feedback.kind == "log" else np.ones_like(events.values)
        return counts / np.where(counts > 0, self.k3 + counts, 1)


@dataclass(frozen=True, eq=False)
class ItemRelevance(Factored):
    graph: ItemGraph
    formula: ItemFormula

    @staticmethod
    def of(graph: ItemGraph, formula: ItemFormula) -> "ItemRelevance":
        return ItemRelevance(formula.index(graph), graph, formula)

    def encode(self, queries: Queries) -> Rows:
        events = (
            queries.where(queries.liked) if self.graph.comparison.events == "liked" else queries
        )
        return events.weighted(self.formula.of_query(events))

    def similar(self, liking: Queries) -> Floats:
        return self.graph.similar(liking)

    def updated(self, update: Update) -> "ItemRelevance":
        return self.of(self.graph.updated(update)[0], self.formula)

    def is_sound(self) -> bool:
        return self.index.n_terms == self.n_items == len(self.graph.sizes)
