"""Decides which columns hold the user, the item, the value, the time and the event type."""

import numpy as np

from coldrank.data.reading import names
from coldrank.data.reading.event_types import holds_event_types
from coldrank.data.reading.numbers import VERDICTS, Distinct, written_numbers
from coldrank.data.reading.options import EventOptions, listed
from coldrank.data.reading.table import Table, shown
from coldrank.data.reading.times import looks_like_times

_OTHER_ID = r"(?!order|transaction|invoice|event|row|line|review|rating|category|store).+id"


def column_roles(table: Table, options: EventOptions) -> dict[str, str]:
    """The column of each role that has one. Options come first, then names, then positions."""
    given = {
        role: table.named(column, role)
        for role in names.EVENT_ROLES
        if (column := getattr(options, role)) is not None
    }
    roles = {role: name for role, name in given.items() if name}
    if len(set(roles.values())) < len(roles):
        raise table.error(f"one column cannot have two roles: {roles}")
    taken = {*roles.values(), *(table.named(name, "ignore") for name in listed(options.ignore))}
    free = [name for name in table.columns if name not in taken]
    open_roles = [role for role in names.EVENT_ROLES if role not in given]
    if "rating" in roles and options.weights is None:
        open_roles = [role for role in open_roles if role != "event"]
    infer = _by_name if table.has_header else _by_position
    roles |= infer(table, free, open_roles)
    for role in ("user", "item"):
        if role not in roles:
            raise table.error(
                f"none of the columns {shown(table.columns)} is known to hold the {role}; name it "
                f"with {role}=, or pass layout= if the file is a matrix or has a list on each line"
            )
    return roles


def _by_name(table: Table, free: list[str], open_roles: list[str]) -> dict[str, str]:
    roles = {}

    def assign(role: str, candidates: list[str]) -> None:
        if role in open_roles and role not in roles and (name := table.only(candidates, role)):
            roles[role] = name
            free.remove(name)

    for role, patterns in names.EVENT_ROLES.items():
        assign(role, names.best_named(free, patterns))
    for role in ("user", "item"):
        assign(role, names.best_named(free, [_OTHER_ID]))
    types = names.best_named(free, ["type|kind"])
    assign("event", [name for name in types if holds_event_types(table.columns[name])])
    # Beside views and purchases, a "value" is money and no verdict.
    is_vague = names.is_called(roles.get("rating", ""), [names.VAGUE])
    if is_vague and "event" in roles and holds_event_types(table.columns[roles["event"]]):
        del roles["rating"]
    if "rating" in open_roles and {"rating", "event"}.isdisjoint(roles) and len(free) <= 2:
        # Ratings that went unnoticed would turn every dislike into a like.
        for name in free:
            if not names.is_called(name, names.NO_VERDICT) and _looks_rated(table, name):
                raise table.error(
                    f"the column {name!r} could hold ratings; pass rating={name!r}, "
                    "or rating='none' to count every row as a like"
                )
    return roles


def _by_position(table: Table, free: list[str], open_roles: list[str]) -> dict[str, str]:
    """User, item, then a value, a time and an event type in any order."""
    ids = [role for role in ("user", "item") if role in open_roles]
    roles: dict[str, str] = dict(zip(ids, free, strict=False))
    if {"rating", "time"}.isdisjoint(open_roles):
        return roles
    for name in free[len(ids) :]:
        cells = table.columns[name]
        role = "rating"
        if holds_event_types(cells):
            role = "event"
        elif looks_like_times(cells) or (
            name == "4" and len(table.columns) == 4 and "rating" in roles
        ):
            role = "time"
        if role in roles:
            raise table.error(
                f"there are {len(table.columns)} columns and no header; number the ones to read, "
                "as in user=1, item=2, rating=3, time='none', or pass layout="
            )
        if role in open_roles:
            roles[role] = name
    return roles


def _looks_rated(table: Table, name: str) -> bool:
    """Whether a column has the values of a short scale or of a vote, and no others."""
    distinct = Distinct.of(table.columns[name].slice(0, 1000))
    numbers = np.fmin(*(written_numbers(distinct, mark) for mark in ".,"))
    is_on_scale = (numbers >= -1) & (numbers <= 10) & (numbers * 2 == np.round(numbers * 2))
    return len(numbers) > 1 and bool((is_on_scale | distinct.looked_up(VERDICTS)[0]).all())
