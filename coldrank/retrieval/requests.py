"""Turning a caller's queries and filters into indices."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from coldrank.data.histories import Histories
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
    users = [query.user if isinstance(query, Query) else query for query in queries]
    visits = _visits(known, queries)
    visit_bounds = visits.indptr.tolist()
    bases: list[Basis] = [
        "history" if stop > start else "prior"
        for start, stop in zip(visit_bounds, visit_bounds[1:])  # noqa: B905, RUF007
    ]
    if users.count(None) == len(users):
        return Queries.of(visits), bases
    named = ["" if user is None else user for user in users]
    found = known.users.find_all(named) if len(named) > 1 else [known.users.find(named[0])]
    stored = known.store.queries(np.asarray(found, np.int32))
    lengths = stored.lengths.tolist()
    bases = ["user" if length else basis for length, basis in zip(lengths, bases, strict=True)]
    if not visit_bounds[-1]:
        return stored, bases
    merged = stored.merged(visits, add_repeats=False)
    return Queries.of(merged, stored.users, stored.as_trained & (visits.lengths == 0)), bases


def _visits(known: Collection, queries: Sequence[Query | Id]) -> Histories:
    """The histories that came with the queries, less the items that are unknown."""
    find, feedback = known.items.find, known.feedback
    indptr, items, values = [0], list[int](), list[float]()
    for query in queries:
        if isinstance(query, Query) and (history := query.history):
            if isinstance(history, dict):
                visit = {find(item): _value(known, item, given) for item, given in history.items()}
            else:
                visit = dict.fromkeys(map(find, history), feedback.like)
            visit.pop(-1, None)
            ordered = sorted(visit)
            items += ordered
            values += map(visit.__getitem__, ordered)
        indptr.append(len(items))
    store = known.store
    return Histories(
        np.array(indptr, np.int64),
        np.array(items, np.int32),
        np.array(values, np.float32),
        store.delta.width,
        feedback,
        None if store.base.times is None else np.array([store.latest] * len(items)),
    )


def _value(known: Collection, item: Id, given: Any) -> float:
    feedback = known.feedback
    if isinstance(given, bool | np.bool_):
        return feedback.like if given else feedback.dislike
    if not hasattr(given, "__float__") or not math.isfinite(given):
        raise DataError(f"the history gives {item!r} the value {given!r}, not a finite number")
    low, high = feedback.bounds
    return min(max(float(given), low), high)


def selection(
    known: Collection,
    queries: Queries,
    k: int,
    candidates: Items | Sequence[Items | None] | None = None,
    exclude: Items | Sequence[Items | None] | None = None,
    where: Where | Sequence[Where | None] | None = None,
    include_seen: bool = False,
) -> Selection:
    """Combine the filters. Each is one for all queries, or a list with one for each."""
    n_queries, n_items = len(queries), queries.width
    k = min(whole_number("k", k, least=0), n_items)
    places, only = known.places, None
    blocked: Rows = queries.where(np.zeros(len(queries.indices), bool)) if include_seen else queries
    if where is not None and not isinstance(where, Mapping):
        wheres = _one_each(listed(where, "where"), n_queries, "where")
        only = _rows([np.flatnonzero(_matching(known, each or {})) for each in wheres], n_items)
    elif where:
        places = np.where(_matching(known, where), places, np.int32(-1))
    if exclude is not None:
        excluded = _item_filter(known, exclude, n_queries, "exclude", absent=[])
        if isinstance(excluded, Rows):
            blocked = Rows.from_scipy(_pattern(blocked) + _pattern(excluded))
        else:
            places = places.copy()
            places[excluded] = -1
    if candidates is not None:
        allowed = _item_filter(known, candidates, n_queries, "candidates", np.arange(n_items))
        if not isinstance(allowed, Rows):
            everywhere, places = places, np.full_like(places, -1)
            places[allowed] = everywhere[allowed]
        elif only is None:
            only = allowed
        else:
            only = Rows.from_scipy(_pattern(only) * _pattern(allowed))
    return Selection(k, known.tie_order, places, blocked, only)


def _item_filter(known: Collection, given: Any, n_queries: int, name: str, absent: Any) -> Any:
    """Indices for all queries, or `Rows` with some for each, in which None means `absent`."""
    entries = listed(given, name)
    first = next((entry for entry in entries if entry is not None), None)
    if not entries or not isinstance(first, list | tuple | set | frozenset | np.ndarray | None):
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
