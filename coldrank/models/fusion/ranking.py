"""Ranking by the mass of likes in the three sources.

A predicted rating assumes that the item was chosen, and so puts obscure items first. The mass of
likes says whether it will be chosen and liked.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from coldrank.data.arrays import Floats, Indices
from coldrank.data.rows import Rows
from coldrank.data.stored import Stored
from coldrank.models.fusion.sources import SIR, SUIR, SUR, Neighbourhoods
from coldrank.models.linear.products import nonzero, times
from coldrank.models.neighbours.events import counted
from coldrank.models.neighbours.scoring import gathered, product
from coldrank.retrieval.factored import Factored
from coldrank.retrieval.query import Queries
from coldrank.retrieval.results import Part
from coldrank.retrieval.scorer import Update
from coldrank.retrieval.sparse import SparseIndex


class Mixture(Stored):
    """How similarities become weights, and how much each source counts."""

    @property
    @abstractmethod
    def shares(self) -> tuple[float, float, float]:
        """Of SUR, SIR and SUIR."""

    @abstractmethod
    def of_users(self, similarities: Rows) -> Rows: ...

    @abstractmethod
    def of_items(self, similarities: Rows) -> Rows: ...


@dataclass(frozen=True, eq=False)
class LikedMass(Factored):
    """With P the neighbours' weighted likes, x the user's and S the items' weights, the scores
    are SUR P + (SIR x + SUIR P) S.

    The first `n_items` terms have the rows of S as postings; each of the others is one item.
    """

    index: SparseIndex
    near: Neighbourhoods
    mixture: Mixture

    @classmethod
    def of(cls, near: Neighbourhoods, mixture: Mixture) -> Self:
        nearest = mixture.of_items(near.items.neighbours.whole())
        n_items = len(nearest)
        items = np.arange(n_items, dtype=np.int32)
        identity = Rows(np.arange(n_items + 1), items, np.ones(n_items, np.float32), n_items)
        return cls(SparseIndex(Rows.stacked([nearest, identity])), near, mixture)

    def encode(self, queries: Queries) -> Rows:
        blocks = [queries.block(*span) for span in self.blocks(len(queries))]
        return Rows.stacked([self._terms(block) for block in blocks or [queries]])

    def item_scores(self, queries: Queries, item: int) -> Floats:
        own, users = self._reasons(queries, item)
        sums = (np.bincount(rows.owners, rows.values, len(rows)) for rows in (own, users))
        return np.add(*sums).astype(np.float32)

    def explain(self, query: Queries, item: int) -> list[Part]:
        own, users = self._reasons(query, item)
        parts = [Part("prior", "", 0.0)]
        for kind, rows in (("item", own), ("user", users)):
            parts += map(
                Part, [kind] * len(rows.values), rows.indices.tolist(), rows.values.tolist()
            )
        return parts

    def similar(self, liking: Queries) -> Floats:
        return self.near.items.similar(liking)

    def updated(self, update: Update) -> Self:
        return self.of(self.near.updated(update), self.mixture)

    def without(self, users: Indices) -> Self:
        return replace(self, near=self.near.without(users))

    def neighbours(self, queries: Queries) -> Rows:
        """Each query's nearest users and their similarities, or none if no source needs them."""
        shares = self.mixture.shares
        if not shares[SUR] + shares[SUIR]:
            queries = queries.where(np.zeros(len(queries.values), bool))
        return self.near.users.encode(queries)

    def _liking(self, queries: Queries) -> tuple[Rows, Rows, Rows, Rows]:
        """The queries' likes, their weights on users, those on rows of likes, and the rows."""
        users = self.mixture.of_users(self.neighbours(queries))
        weights, theirs = gathered(users, self.near.users.histories)
        own, likes = (counted(rows, "liked", queries.feedback) for rows in (queries, theirs))
        return own, users, weights, likes

    def _terms(self, queries: Queries) -> Rows:
        own, _, weights, likes = self._liking(queries)
        shares, mass = self.mixture.shares, product(weights, likes)
        spread = shares[SUIR] * mass
        spread[own.owners, own.indices] += shares[SIR]
        return nonzero(np.hstack([spread, shares[SUR] * mass]))

    def _reasons(self, queries: Queries, item: int) -> tuple[Rows, Rows]:
        """What each of a query's items, and each of its neighbours, adds to an item's score."""
        own, users, weights, likes = self._liking(queries)
        shares, (nearness, itself) = self.mixture.shares, self.index.column(item).reshape(2, -1)
        by_user = times(likes, (shares[SUR] * itself + shares[SUIR] * nearness)[:, None])[:, 0]
        return (
            own.weighted(shares[SIR] * nearness[own.indices]),
            users.weighted(weights.values * by_user[weights.indices]),
        )

    def is_sound(self) -> bool:
        return self.index.n_terms == 2 * self.n_items == 2 * len(self.near.items.sizes)
