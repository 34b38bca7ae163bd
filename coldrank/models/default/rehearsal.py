"""Imitating cold starts: hiding some users, most events of some items, and the latest events."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from coldrank.data.arrays import Array
from coldrank.data.histories import Histories
from coldrank.data.splits.draws import random_places
from coldrank.models.default.exponents import USER_KNOTS
from coldrank.models.default.trend import LATER_SHARE, present

HIDDEN_USER_SHARE = 0.2
MOST_HIDDEN_USERS = 1000
HIDDEN_ITEM_SHARE = 0.15
EVENTS_OF_A_NEW_ITEM = 3
KNOWN_SHARE = 0.8
DOUBTED_SHARE = 0.01
MOST_LATER_USERS = 1500


class Probes(NamedTuple):
    """Row for row, what is known of some users and what is to be predicted."""

    known: Histories
    wanted: Histories


@dataclass(frozen=True, eq=False)
class Rehearsal:
    """Experts are fitted on `visible`, and then tried on the `strangers` and the `later` events.

    `kept` gives the events that each item was cut down to, or -1 where it was left whole.
    """

    visible: Histories
    kept: Array
    strangers: Probes
    later: Probes | None


def cut_times(sample: Histories, folds: int) -> Array | None:
    """The present, and those that successive shares of the latest events come after.

    None if there are no times, or too many are equal to tell what came later.
    """
    if sample.times is None or not len(sample.times):
        return None
    quantiles = partial(np.quantile, sample.times, method="lower")
    since, before = quantiles(1 - DOUBTED_SHARE - LATER_SHARE * np.arange(2))
    now = present(sample.times, since, since - before, DOUBTED_SHARE)
    cuts = quantiles(1 - LATER_SHARE * np.arange(folds + 1))
    cuts = np.unique(cuts.clip(max=now))[::-1]
    return cuts if len(cuts) > 1 else None


def staged(
    sample: Histories, fold: int, cuts: Array | None, described: bool, seed: int
) -> Rehearsal:
    """Folds hide different users and items, and cut the time at different `cuts`.

    Items lose all their events only if they are `described`, or nothing would be left to rank by.
    """
    order, rng = np.random.default_rng(seed), np.random.default_rng([seed, fold])
    users, items = order.permutation(len(sample)), order.permutation(sample.width)
    future = None
    if cuts is not None and sample.times is not None:
        until, cut = cuts[min(fold, len(cuts) - 2) :][:2]
        future = sample.where((sample.times > cut) & (sample.times <= until))
        sample = sample.where(sample.times <= cut)

    users = users[sample.lengths[users] > 1]
    n_hidden = min(int(HIDDEN_USER_SHARE * len(users)), MOST_HIDDEN_USERS)
    hidden = np.sort(users[fold * n_hidden :][:n_hidden])
    is_visible = ~np.repeat(np.isin(np.arange(len(sample)), hidden), sample.lengths)

    events = np.bincount(sample.indices[is_visible], minlength=sample.width)
    items = items[events[items] > 2 * EVENTS_OF_A_NEW_ITEM]
    n_new, kept = int(HIDDEN_ITEM_SHARE * len(items)), np.full(sample.width, -1)
    kept[items[fold * n_new :][:n_new]] = EVENTS_OF_A_NEW_ITEM
    if described:
        kept[items[::-1][fold * n_new :][:n_new]] = 0
    thinned = np.flatnonzero(is_visible & (kept >= 0)[sample.indices])
    places = random_places(sample.indices[thinned], rng)
    is_visible[thinned] = places < kept[sample.indices[thinned]]

    later = None
    if future is not None:
        active = np.sort(rng.permutation(np.flatnonzero(future.lengths))[:MOST_LATER_USERS])
        past = sample.take(active)
        later = Probes(past.where(kept[past.indices] < 0), future.take(active))
    strangers = _strangers(sample.take(hidden), kept, rng)
    return Rehearsal(sample.where(is_visible), kept, strangers, later)


def _strangers(users: Histories, kept: Array, rng: np.random.Generator) -> Probes:
    """Each user with as many known events as each knot but the last, and with most of them.

    Items cut to no events compete with the whole ones, so they are wanted only at the same rate.
    """
    owners, may_be_known = users.owners, kept[users.indices] < 0
    lengths = np.bincount(owners[may_be_known], minlength=len(users))
    turns = lengths[owners] * np.where(kept[users.indices] == 0, rng.random(len(owners)), 1)
    known, wanted = [], []
    for count in (*USER_KNOTS[:-1], np.ceil(KNOWN_SHARE * lengths - 0.5)):
        counts, is_known = np.broadcast_to(count, len(users)), may_be_known.copy()
        is_known[may_be_known] = (
            random_places(owners[may_be_known], rng) < counts[owners[may_be_known]]
        )
        rows = np.flatnonzero((counts <= lengths) & (counts < users.lengths))
        known.append(users.where(is_known).take(rows))
        wanted.append(users.where(~is_known & (turns >= counts[owners])).take(rows))
    # These events were drawn from all periods, so they must teach nothing about the present.
    return Probes(
        replace(Histories.concatenated(known), times=None), Histories.concatenated(wanted)
    )
