"""Scoring in a space of terms: plain dot products, matched-term norms and ratings."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, TypeAlias

import numpy as np

from coldrank.data.arrays import Floats, Indices
from coldrank.data.rows import Rows
from coldrank.data.stored import Stored
from coldrank.models.neighbours.events import RatingSums
from coldrank.models.neighbours.layers import Layered
from coldrank.retrieval.factored import Factored
from coldrank.retrieval.query import Queries
from coldrank.retrieval.results import Part
from coldrank.retrieval.scorer import FEWEST_QUERIES_AT_ONCE, Scorer, Update
from coldrank.retrieval.sparse import SparseIndex
from coldrank.retrieval.topk import Selection

Norm: TypeAlias = Literal["n00", "n01-l1", "n01-l2", "n10-l1", "n10-l2", "n11-l1", "n11-l2"]

RATINGS_AT_ONCE = 2**21


@dataclass(frozen=True, eq=False)
class TermSpace(Stored, ABC):
    """Terms that queries and items share: `postings` has the items' weights for each term."""

    postings: Layered[Rows]
    prior: Floats | None
    ratings: RatingSums

    @abstractmethod
    def encode(self, queries: Queries) -> Rows:
        """Each query's weight for each term."""

    @abstractmethod
    def term(self, number: int) -> tuple[str, Any]: ...

    @abstractmethod
    def votes(self, queries: Queries) -> tuple[Floats, Floats]:
        """For each query and item, a weighted sum of ratings and the sum of those weights."""

    @abstractmethod
    def similar(self, liking: Queries) -> Floats: ...

    @abstractmethod
    def updated(self, update: Update) -> "TermSpace": ...

    def without(self, users: Indices) -> "TermSpace":
        return self

    def scorer(self, norm: Norm) -> Scorer:
        if norm == "n00" and self.postings.slots is None:
            return IndexedMatchScorer.of(self)
        return MatchScorer(self, norm)

    def is_sound(self) -> bool:
        shape = (self.postings.width,)
        return self.ratings.sums.shape == shape and (
            self.prior is None or self.prior.shape == shape
        )


def gathered(terms: Rows, postings: Layered[Rows]) -> tuple[Rows, Rows]:
    """The same product as `terms` with `postings`, over only the terms that occur."""
    used, numbers = np.unique(terms.indices, return_inverse=True)
    renumbered = Rows(terms.indptr, numbers.astype(np.int32), terms.values, len(used))
    return renumbered, postings.take(used)


def product(terms: Rows, postings: Rows) -> Floats:
    return SparseIndex(postings).scores(terms)


@dataclass(frozen=True, eq=False)
class SpaceScorer(Scorer):
    """What a space answers in the same way under every norm."""

    space: TermSpace
    norm: Norm

    @property
    def n_items(self) -> int:
        return self.space.postings.width

    def rating(self, queries: Queries, rows: Indices, items: Indices) -> Floats:
        return WeightedMeans(self.space).scores_at(queries, rows, items)

    def similar(self, liking: Queries) -> Floats:
        return self.space.similar(liking)

    def updated(self, update: Update) -> Scorer:
        return self.space.updated(update).scorer(self.norm)

    def without(self, users: Indices) -> Scorer:
        space = self.space.without(users)
        return self if space is self.space else space.scorer(self.norm)


@dataclass(frozen=True, eq=False)
class MatchScorer(SpaceScorer):
    """The dot product of a query and an item, under one of the paper's norms n_qd.

    A first digit of 1 divides by the query's norm and a second by the item's, each taken over
    the terms that both have. It also serves n00 once an update has put the postings in layers.
    """

    def scores(self, queries: Queries) -> Floats:
        terms, postings = gathered(self.space.encode(queries), self.space.postings)
        scores = SparseIndex(postings, self.space.prior).scores(terms)
        if self.norm == "n00":
            return scores
        norms, power = np.ones_like(scores), int(self.norm[-1])
        if self.norm[1] == "1":
            norms *= product(_powers(terms, power), _powers(postings, 0)) ** (1 / power)
        if self.norm[2] == "1":
            norms *= product(_powers(terms, 0), _powers(postings, power)) ** (1 / power)
        return np.divide(scores, norms, out=np.zeros_like(scores), where=norms > 0)

    def top(self, queries: Queries, selection: Selection) -> tuple[Indices, Floats]:
        if self.norm == "n00" and len(queries) > FEWEST_QUERIES_AT_ONCE:
            return self._indexed.top(queries, selection)
        return super().top(queries, selection)

    def item_scores(self, queries: Queries, item: int) -> Floats:
        if self.norm == "n00":
            return self._indexed.item_scores(queries, item)
        return super().item_scores(queries, item)

    def explain(self, query: Queries, item: int) -> list[Part]:
        parts = self._indexed.explain(query, item)
        total = sum(part.value for part in parts)
        scale = float(self.scores(query)[0, item]) / total if total else 1
        return [part._replace(value=part.value * scale) for part in parts]

    def proxy(self) -> Factored | None:
        return self._indexed if self.norm == "n00" else None

    @cached_property
    def _indexed(self) -> "IndexedMatchScorer":
        return IndexedMatchScorer.of(self.space)


@dataclass(frozen=True, eq=False)
class IndexedMatchScorer(Factored, SpaceScorer):
    """The case n00, with all postings in one index."""

    @staticmethod
    def of(space: TermSpace) -> "IndexedMatchScorer":
        index = SparseIndex(space.postings.whole(), space.prior)
        return IndexedMatchScorer(space=space, norm="n00", index=index)

    def encode(self, queries: Queries) -> Rows:
        return self.space.encode(queries)

    def term(self, number: int) -> tuple[str, Any]:
        return self.space.term(number)

    def is_sound(self) -> bool:
        postings, index = self.space.postings, self.index
        return (index.n_terms, index.n_items) == (len(postings), postings.width)


@dataclass(frozen=True, eq=False)
class WeightedMeans(Scorer):
    """Predicted ratings: the neighbours' weighted mean, or with no neighbour the item's mean."""

    space: TermSpace

    @property
    def n_items(self) -> int:
        return self.space.postings.width

    def blocks(self, n_queries: int) -> Iterator[tuple[int, int]]:
        """Large ones, since each gathers the postings of its terms."""
        size = max(FEWEST_QUERIES_AT_ONCE, RATINGS_AT_ONCE // self.n_items)
        return pairwise([*range(0, n_queries, size), n_queries])

    def scores(self, queries: Queries) -> Floats:
        sums, weights = self.space.votes(queries)
        means = np.tile(self.space.ratings.means(), (len(queries), 1))
        return np.asarray(np.divide(sums, weights, out=means, where=weights > 0))


def _powers(rows: Rows, power: int) -> Rows:
    """Absolute values to a power. 0 stays 0, since a term of no weight matches nothing."""
    return replace(rows, values=np.abs(rows.values) ** power * (rows.values != 0))
