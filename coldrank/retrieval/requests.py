"""Turning a caller's queries and filters into indices."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from coldrank.data.arrays import Indices
from coldrank.data.ids import Id
from coldrank.data.rows import Rows, offsets
from coldrank.errors import DataError, SettingError
from coldrank.retrieval.collection import Collection
from coldrank.retrieval.query import Basis, Queries, Query
from coldrank.retrieval.settings import whole_number
from coldrank.retrieval.topk import Selection

Items: TypeAlias = Iterable[Id]
Where: TypeAlias = Mapping[str, Any]


def listed(values: Any, name: str) -> list[Any]:
    """A list of the values. Text is refused, or "abc" would be read as three ids."""
    if isinstance(values, str | bytes | Query) or not isinstance(values, Iterable):
        raise DataError(f"{name} must be a list: write [{values!r}]")
    return list(values.tolist() if hasattr(values, "tolist") else values)


def resolve(known: Collection, queries: Sequence[Query | Id]) -> tuple[Queries, list[Basis]]:
    """Each query's whole history, and what it rests on. A bare id names a user."""
    users, visits, bases = _visits(known, queries)
    if not users:
        return visits, bases
    found = np.full(len(queries), -1, np.int32)
    if len(users) == 1:
        [(row, user)] = users.items()
        found[row] = known.users.find(user)  # Far quicker than `find_all` for one id.
    else:
        found[list(users)] = known.users.find_all(users.values())
    stored = known.store.queries(found)
    lengths = stored.lengths.tolist()
    bases = ["user" if length else basis for length, basis in zip(lengths, bases, strict=True)]
    if not len(visits.indices):
        return stored, bases
    merged = stored.merged(visits, add_repeats=False)
    return Queries.of(merged, stored.users, stored.as_trained & (visits.lengths == 0)), bases


def _visits(
    known: Collection, queries: Sequence[Query | Id]
) -> tuple[dict[int, Id], Queries, list[Basis]]:
    """The users named, by row, and the histories that came along, less their unknown items."""
    users: dict[int, Id] = {}
    items: list[int] = []
    values: list[float] = []
    bases: list[Basis] = []
    indptr = [0]
    for row, query in enumerate(queries):
        user = query
        if isinstance(query, Query):
            user = query.user
            visit = _visit(known, query.history)
            ordered = sorted(visit)
            items += ordered
            values += map(visit.__getitem__, ordered)
        elif query.__hash__ is None:
            raise DataError(f"a query is a user's id or a Query(history=...), not {query!r}")
        if user is not None:
            users[row] = user
        bases.append("history" if len(items) > indptr[-1] else "prior")
        indptr.append(len(items))
    store = known.store
    visits = Queries(
        np.array(indptr, np.int64),
        np.array(items, np.int32),
        np.array(values, np.float32),
        store.delta.width,
        store.base.feedback,
        None if store.base.times is None else np.array([store.latest] * len(items)),
        np.array([-1] * len(bases), np.int32),
        np.zeros(len(bases), bool),
    )
    return users, visits, bases


def _visit(known: Collection, history: Any) -> dict[int, float]:
    find = known.items.find
    if isinstance(history, dict):
        visit = {find(item): _value(known, item, given) for item, given in history.items()}
    else:
        visit = dict.fromkeys(map(find, history), known.feedback.like)
    visit.pop(-1, None)
    return visit


def _value(known: Collection, item: Id, given: Any) -> float:
    feedback = known.feedback
    if isinstance(given, bool | np.bool_):
        return feedback.like if given else feedback.dislike
    if not hasattr(given, "__float__") or not math.isfinite(given):
        raise DataError(f"the history gives {item!r} the value {given!r}, not a finite number")
    low, high = feedback.bounds
    return min(max(float(given), low), high)


class Filters(NamedTuple):
    """A caller's filters in index space, before the queries' own histories are known."""

    k: int
    order: Indices
    places: Indices
    excluded: Rows | None
    only: Rows | None
    include_seen: bool

    def selection(self, queries: Queries, first: int = 0) -> Selection:
        """What these queries, the caller's from number `first` on, may return."""
        k, order, places, excluded, only, include_seen = self
        blocked: Rows = queries
        if include_seen:
            blocked = queries.where(np.zeros(len(queries.indices), bool))
        if excluded is not None:
            excluded = excluded.block(first, first + len(queries))
            blocked = Rows.from_scipy(_pattern(blocked) + _pattern(excluded))
        if only is not None:
            only = only.block(first, first + len(queries))
        return Selection(k, order, places, blocked, only)


def filters(
    known: Collection,
    n_queries: int,
    k: int,
    candidates: Items | Sequence[Items | None] | None = None,
    exclude: Items | Sequence[Items | None] | None = None,
    where: Where | Sequence[Where | None] | None = None,
    include_seen: bool = False,
) -> Filters:
    """Each filter is one for all queries, or a list with one for each."""
    places, excluded, only = known.places, None, None
    n_items = len(places)
    k = min(whole_number("k", k, least=0), n_items)
    if where is not None and not isinstance(where, Mapping):
        wheres = _one_each(listed(where, "where"), n_queries, "where")
        only = _rows([np.flatnonzero(_matching(known, each or {})) for each in wheres], n_items)
    elif where:
        places = np.where(_matching(known, where), places, np.int32(-1))
    if exclude is not None:
        unwanted = _item_filter(known, exclude, n_queries, "exclude", absent=[])
        if isinstance(unwanted, Rows):
            excluded = unwanted
        else:
            places = places.copy()
            places[unwanted] = -1
    if candidates is not None:
        wanted = _item_filter(known, candidates, n_queries, "candidates", np.arange(n_items))
        if not isinstance(wanted, Rows):
            everywhere, places = places, np.full_like(places, -1)
            places[wanted] = everywhere[wanted]
        elif only is None:
            only = wanted
        else:
            only = Rows.from_scipy(_pattern(only) * _pattern(wanted))
    return Filters(k, known.tie_order, places, excluded, only, include_seen)


def _item_filter(known: Collection, given: Any, n_queries: int, name: str, absent: Any) -> Any:
    """Indices for all queries, or `Rows` with some for each, in which None means `absent`."""
    entries = listed(given, name)
    first = next((entry for entry in entries if entry is not None), None)
    is_list = isinstance(first, list | tuple | set | frozenset | np.ndarray | None)
    # An id may itself be a tuple.
    if not (entries and is_list) or (isinstance(first, tuple) and known.items.find(first) >= 0):
        return known.item_indices(entries)
    rows = [
        absent if entry is None else known.item_indices(listed(entry, name))
        for entry in _one_each(entries, n_queries, name)
    ]
    return _rows(rows, len(known.items))


def _one_each(entries: list[Any], n_queries: int, name: str) -> list[Any]:
    if len(entries) != n_queries:
        raise SettingError(f"{name} has {len(entries)} entries for {n_queries} queries")
    return entries


def _matching(known: Collection, where: Where) -> Any:
    if known.catalog is not None:
        return known.catalog.matching(where)
    if where:
        raise SettingError("where filters on the catalogue: pass a catalog when fitting")
    return np.ones(len(known.items), bool)


def _rows(rows: list[Any], width: int) -> Rows:
    indices = np.concatenate([[], *rows], dtype=np.int32, casting="unsafe")
    indptr = offsets(np.array([len(row) for row in rows], np.int64))
    return Rows(indptr, indices, np.ones(len(indices), np.float32), width)


def _pattern(rows: Rows) -> Any:
    return rows.weighted(np.ones(len(rows.indices), np.float32)).to_scipy()
