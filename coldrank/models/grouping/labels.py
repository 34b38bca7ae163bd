"""Numbering groups alike in every state, so that "group 2" means one thing to a reader.

Relabelling changes no prediction.
"""

from dataclasses import replace

import numpy as np

from coldrank.data.arrays import Floats, Longs
from coldrank.models.grouping.posterior import GroupPrior, Posterior


def relabelled(posterior: Posterior) -> Posterior:
    """The first state's groups from largest to smallest, and the other states' to match."""
    states = np.arange(posterior.n_states)[:, None]
    by_item, by_cell = posterior.by_item, posterior.by_cell
    users, items = posterior.users, posterior.items
    if items is not None:
        order = _matching(by_item[..., None])
        items = GroupPrior(items.pseudo_counts[states, order], items.scales[states, order])
        by_item, by_cell = by_item[:, states, order], by_cell[order.T, states.T]
    if users is not None:
        order = _matching(by_cell)
        users = GroupPrior(users.pseudo_counts[states, order], users.scales[states, order])
        by_cell = by_cell[:, states, order]
    by_item, by_cell = np.ascontiguousarray(by_item), np.ascontiguousarray(by_cell)
    return replace(posterior, users=users, items=items, by_item=by_item, by_cell=by_cell)


def _matching(counts: Floats) -> Longs:
    """For each state, its group for each label: the closest pairs are matched first."""
    _, n_states, n_groups, _ = counts.shape
    by_size = np.argsort(-counts[:, 0].sum(axis=(0, 2)), kind="stable")
    first = np.sqrt(counts[:, 0, by_size], dtype=np.float64)
    order = np.empty((n_states, n_groups), np.int64)
    for state in range(n_states):
        other = np.sqrt(counts[:, state], dtype=np.float64)
        closeness = 2 * np.einsum("djv,dkv->jk", first, other)
        closeness -= np.square(first).sum(axis=(0, 2))[:, None] + np.square(other).sum(axis=(0, 2))
        for _ in range(n_groups):
            label, group = divmod(int(closeness.argmax()), n_groups)
            order[state, label] = group
            closeness[label] = closeness[:, group] = -np.inf
    return order
