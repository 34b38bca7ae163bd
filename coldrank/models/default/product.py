"""The ranking: every expert's log-score times its exponent, added up."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from coldrank.data.arrays import Doubles, Floats
from coldrank.data.histories import Histories
from coldrank.data.stored import Stored
from coldrank.models.default import kernels
from coldrank.models.default.experts import GENERAL, PRESENT, Experts
from coldrank.models.default.exponents import (
    ITEM_KNOTS,
    USER_KNOTS,
    knot_shares,
)
from coldrank.models.default.groups import tokens
from coldrank.models.default.kernels import MOVED, PERSONAL, STRAIGHT, Postings

# The first few personal experts enter a second time, linearly.
LINEAR = tuple(f"{name} (linear)" for name in PERSONAL[: kernels.NEIGHBOURS + 1])
FEATURES = (*PERSONAL, *LINEAR, *GENERAL, *PRESENT)
N_PERSONAL, FIRST_GENERAL = len(PERSONAL), len(PERSONAL) + len(LINEAR)
EVEN_ODDS_AT = 1.5
LINEAR_TO_LOG = kernels.LINEAR_RANGE / np.log1p(1 / kernels.FLOOR)

_NO_FEATURES = np.empty((0, 0, 0), np.float32)
_NO_FLOATS = np.empty(0, np.float32)


def with_linear(logs: Floats) -> Floats:
    """Personal log-scores, along the last axis, followed by the LINEAR features that they imply."""
    linear = np.expm1(logs[..., : len(LINEAR)]) * np.float32(kernels.FLOOR * kernels.LINEAR_RANGE)
    return np.concatenate([logs, linear], axis=-1)


@dataclass(frozen=True, eq=False)
class ExpertProduct(Stored):
    """`exponents` has an entry for each user knot, each of FEATURES and each item knot.

    Those of the LINEAR features are the same at every item knot.
    """

    experts: Experts
    exponents: Floats

    def scores(self, queries: Histories, features: Floats = _NO_FEATURES) -> Floats:
        """If given, `features` gets the personal log-scores, by query, expert and item."""
        return self._scores(queries, self.priors, self._powers, features)

    def personal_scores(self, queries: Histories, exponents: dict[int, float]) -> Floats:
        """The product of only these personal experts, with fixed exponents."""
        powers = np.zeros_like(self._powers)
        powers[:, list(exponents), 0] = list(exponents.values())
        return self._scores(queries, self.priors[:0], powers, _NO_FEATURES)

    def prior_scores(self, queries: Histories) -> Floats:
        return self._scores(queries, self.priors, np.zeros_like(self._powers), _NO_FEATURES)

    def personal_features(self, queries: Histories) -> tuple[Floats, Floats]:
        """The scores, and each personal expert's log-scores by query, expert and item."""
        features = np.zeros((len(queries), N_PERSONAL, self.experts.n_items), np.float32)
        return self.scores(queries, features), features

    def presence(self, queries: Histories) -> Floats:
        """How far each query is of the present, which is when trends apply to it.

        A history that came without times may be today's visit or an old list. Its items tell
        which, by how much likelier they are among recent likes than among all.
        """
        trend, n_queries = self.experts.trend, len(queries)
        if trend is None or queries.times is None:
            return np.zeros(n_queries, np.float32)
        owners, lifts = queries.owners, self._lifts[queries.indices]
        is_dated = np.bincount(owners, queries.times < trend.now, n_queries) > 0
        chances = (1 + np.tanh(np.bincount(owners, lifts, n_queries) - EVEN_ODDS_AT)) / 2
        return np.where(is_dated | (queries.lengths == 0), 1, chances).astype(np.float32)

    def _scores(
        self, queries: Histories, priors: Floats, powers: Floats, features: Floats
    ) -> Floats:
        experts, liked = self.experts, queries.liked
        if queries.width > experts.n_items:
            raise ValueError(f"queries over {queries.width} items for {experts.n_items}")
        is_timed = experts.trend is not None and queries.times is not None
        scores = np.zeros((len(queries), experts.n_items), np.float32)
        kernels.add_scores(
            Postings(queries.indptr, queries.indices, liked.astype(np.float32)),
            tokens(queries.indices, liked),
            self.presence(queries) if is_timed else _NO_FLOATS,
            experts.tables,
            priors,
            powers,
            np.zeros((5, experts.room), np.float32),
            np.empty(experts.room, np.int32),
            scores,
            features,
        )
        return scores

    @cached_property
    def _lifts(self) -> Doubles:
        assert self.experts.trend is not None
        return self.experts.trend.lifts(self.experts.counts)

    @cached_property
    def priors(self) -> Floats:
        """The general log-scores and the present ones, each summed at each user knot."""
        general = self.experts.general
        shares = knot_shares(self.experts.tables.positions, len(ITEM_KNOTS)).T
        priors = np.zeros((2, len(USER_KNOTS), self.experts.n_items), np.float32)
        for number, logs in enumerate(general):
            exponents = self.exponents[:, FIRST_GENERAL + number]
            priors[int(number >= len(GENERAL))] += np.einsum("uk,ki->ui", exponents, shares * logs)
        return priors

    @cached_property
    def _powers(self) -> Floats:
        """The personal exponents as the kernel takes them.

        The regressions and descriptions know nothing of events since the fit, so for an item that
        has gained many, their say passes to experts who do.
        """
        exponents = self.exponents[:, :N_PERSONAL]
        powers = np.pad(np.diff(exponents, prepend=0), ((0, 0), (0, 0), (0, 2)))
        powers[:, : len(LINEAR), STRAIGHT] = self.exponents[:, N_PERSONAL:FIRST_GENERAL, 0]
        content = exponents[:, kernels.CONTENT, 2:].min(axis=1)
        powers[:, kernels.CONTENT, MOVED], powers[:, kernels.NEIGHBOURS, MOVED] = -content, content
        regressions = exponents[:, [kernels.ON_LIKES, kernels.ON_EVENTS], -1].sum(axis=1)
        powers[:, kernels.SECOND_STEP, MOVED] = regressions * LINEAR_TO_LOG
        return np.ascontiguousarray(powers, np.float32)

    def powers_at(self, shares: Floats, item: int) -> Doubles:
        """The exponent of each of FEATURES for an item, given the shares of the user knots."""
        tables = self.experts.tables
        powers = shares @ (self.exponents @ knot_shares(tables.positions[item], len(ITEM_KNOTS)))
        powers[:N_PERSONAL] += tables.novelty[item] * (shares @ self._powers[..., MOVED])
        return np.asarray(powers, np.float64)

    def is_sound(self) -> bool:
        return self.exponents.shape == (len(USER_KNOTS), len(FEATURES), len(ITEM_KNOTS))
