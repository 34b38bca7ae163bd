"""The random draws that splits are made of, and the checks on their arguments."""

from numbers import Integral, Real

import numpy as np

from coldrank.data.arrays import Array, Longs, Mask
from coldrank.data.interactions import Interactions
from coldrank.data.rows import offsets
from coldrank.errors import DataError, SettingError


def check_data(data: object) -> None:
    if not isinstance(data, Interactions):
        raise DataError("a split takes Interactions: make them with Interactions.read or from_*")


def generator(data: Interactions, seed: int) -> np.random.Generator:
    """The random stream for one split of this data."""
    check_data(data)
    return np.random.default_rng(checked_count("seed", seed, least=0))


def random_places(groups: Array, rng: np.random.Generator) -> Longs:
    """Each event's place, from 0, in a random order of the events of its user or item."""
    order = np.argsort((groups.astype(np.int64) << 32) | rng.integers(2**32, size=len(groups)))
    places = np.empty(len(groups), np.int64)
    places[order] = np.arange(len(groups)) - offsets(np.bincount(groups))[groups[order]]
    return places


def chosen(eligible: Mask, amount: float, what: str, rng: np.random.Generator) -> Mask:
    """So many of the eligible at random, or such a share of them but at least one."""
    candidates = np.flatnonzero(eligible)
    count = amount if isinstance(amount, int) else max(1, round(amount * len(candidates)))
    if count > len(candidates):
        raise DataError(
            f"the split needs {count:,} {what}, and the data has {len(candidates):,}: "
            "ask for fewer, or give fewer known events"
        )
    marked = np.zeros(len(eligible), bool)
    marked[rng.permutation(candidates)[:count]] = True
    return marked


def checked_count(name: str, value: object, *, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise SettingError(f"{name} must be a whole number from {least} up, not {value!r}")
    return int(value)


def checked_amount(name: str, value: object, *, least: int = 1) -> float:
    """An int, which is a count, or a float, which is a share."""
    if isinstance(value, Integral):
        return checked_count(name, value, least=least)
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise SettingError(f"{name} must be a count, or a share between 0 and 1, not {value!r}")
    return float(value)


def amount_text(amount: float) -> str:
    return f"{amount:,}" if isinstance(amount, int) else f"{100 * amount:g}%"
