"""Seeded ways to hold events out. No split looks at a rating, and no pair is on both sides."""

from coldrank.data.splits.cold import cold_start, new_items, unseen_users
from coldrank.data.splits.split import Scenario, Split
from coldrank.data.splits.warm import by_time, k_fold, per_user, random, ready_made

__all__ = [
    "Scenario",
    "Split",
    "by_time",
    "cold_start",
    "k_fold",
    "new_items",
    "per_user",
    "random",
    "ready_made",
    "unseen_users",
]
