"""Choosing what to ask: the items whose answers would most change what we expect a user to like."""

import numpy as np

from coldrank.data.arrays import Floats, Indices
from coldrank.data.histories import Histories
from coldrank.data.rows import Rows
from coldrank.models.default.experts import Experts
from coldrank.models.default.groups import TEMPER_POWER, USER_TEMPER, tokens
from coldrank.models.linear.products import transposed_times
from coldrank.retrieval.sparse import SparseIndex

GROUPS_CONSULTED = 3000
ITEMS_AT_STAKE = 64
# The log-odds against a group for each item that it knows and the user did not.
NOT_KNOWN = 1.0
IMAGINED_GROUPS = 5


def worth_of_asking(experts: Experts, queries: Histories, skipped: Indices) -> Floats:
    """For each item, the sum over a like and a dislike of P(answer) |shift in expected likes|^2."""
    worth = [_worth(experts, queries.block(row, row + 1), skipped) for row in range(len(queries))]
    return np.array(worth, np.float32).reshape(len(queries), experts.n_items)


def _worth(experts: Experts, query: Histories, skipped: Indices) -> Floats:
    crowd, n_items = experts.crowds[0], experts.n_items
    if not len(crowd.users):
        return np.zeros(n_items, np.float32)
    ratios = SparseIndex(Rows(*experts.tables.trained_ratios, len(crowd.users)))
    answers = Rows.from_lists([tokens(query.indices, query.liked).tolist()], 2 * n_items)
    knowers = ratios.postings.take(tokens(skipped, np.ones(len(skipped), bool)))
    logs = ratios.scores(answers)[0] * USER_TEMPER * max(len(query.indices), 1) ** -TEMPER_POWER
    logs -= NOT_KNOWN * np.bincount(knowers.indices, knowers.values > 0, len(logs))
    # Gumbel's trick: the largest are a draw without replacement from the posterior.
    keys = logs + np.random.default_rng(0).gumbel(size=len(logs))
    groups = np.sort(np.argsort(-keys)[:GROUPS_CONSULTED])
    weights = np.exp(logs[groups] - logs[groups].max())
    weights /= weights.sum()

    events, likes = crowd.events.take(groups), crowd.likes.take(groups)
    expected = np.bincount(likes.indices, weights[likes.owners], n_items)
    expected[query.indices] = 0
    at_stake = np.argsort(-expected)[:ITEMS_AT_STAKE]
    tastes = likes.to_scipy()[:, at_stake[at_stake < likes.width]].toarray()
    tastes /= np.sqrt(tastes.sum(axis=1, keepdims=True) + 1)
    tastes -= tastes.mean(axis=1, keepdims=True)
    tastes -= weights @ tastes

    by_token = Rows(
        events.indptr, tokens(events.indices, events.values > 0), np.abs(events.values), 2 * n_items
    )
    chances = np.bincount(by_token.indices, weights[events.owners], 2 * n_items)
    shifts = transposed_times(by_token, weights[:, None] * tastes)
    own = at_stake[at_stake < likes.width]
    shifts.reshape(n_items, 2, -1)[own, :, np.arange(len(own))] = 0
    gains = np.square(shifts).sum(axis=1) / (chances + IMAGINED_GROUPS * (weights @ weights))
    return np.asarray(gains.reshape(n_items, 2).sum(axis=1), np.float32)
