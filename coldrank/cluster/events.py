"""From partitioned events to shards of users, without the events ever reaching the client."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask import delayed

from coldrank.data.catalog import Catalog
from coldrank.data.feedback import Feedback
from coldrank.data.histories import Histories, ItemCounts
from coldrank.data.ids import Ids
from coldrank.data.interactions import Interactions
from coldrank.data.reading import part_interactions
from coldrank.errors import DataError
from coldrank.retrieval.collection import servable_items
from coldrank.retrieval.training import shard_count

SAMPLED_ROWS = 100_000
MERGED_AT_ONCE = 8


class UserRange(NamedTuple):
    """Users whose hashes are consecutive, with events over the items of the whole data."""

    users: Ids
    histories: Histories


@dataclass(frozen=True)
class Spread:
    """What the client knows of the events. `shards` are futures of `UserRange`, made on `homes`."""

    shards: list[Any]
    homes: list[str]
    users: Ids
    items: Ids
    feedback: Feedback
    counts: ItemCounts
    first_users: list[int]
    first_events: list[int]
    latest: float | None


def spread(client: Any, events: Any, catalog: Catalog | None, options: dict[str, Any]) -> Spread:
    """Infer the format from a sample, read each partition that way, and regroup by user."""
    partitions = _frame(events).to_delayed()
    rows_each = -(-SAMPLED_ROWS // len(partitions))
    samples = _computed(client, [delayed(_sample)(frame, rows_each) for frame in partitions])
    filled = [at for at, sample in enumerate(samples) if len(sample)]
    if not filled:
        raise DataError("there are no events to fit on")
    answers: dict[str, Any] = {}
    sample = _indexed(pd.concat([samples[at] for at in filled]))
    sampled = part_interactions(sample, "a sample of the events", answers, options).feedback
    read = delayed(partial(_read, answers=answers, options=options))
    parts = client.compute([read(partitions[at], at) for at in filled])

    outlines = client.gather(client.map(_outline, parts))
    parts = list(compress(parts, outlines))
    if not parts:
        raise DataError("no event is left to fit on")
    lows, highs, lengths, timed = zip(*filter(None, outlines), strict=True)
    extremes = np.array([min(lows), max(highs)], np.float32)
    feedback = Feedback.infer(extremes, sampled.kind, options.get("liked_from"))
    feedback = replace(feedback, weights=sampled.weights, values=sampled.values)
    items = client.submit(servable_items, _all_items(client, parts), catalog, pure=False)

    n_shards, workers = shard_count(sum(lengths)), sorted(client.nthreads())
    homes = [workers[number % len(workers)] for number in range(n_shards)]
    renumbered = [client.submit(_renumbered, part, items, feedback) for part in parts]
    shards = [
        client.submit(
            _joined,
            client.map(_share, renumbered, number=number, n_shards=n_shards),
            workers=[home],
            allow_other_workers=True,
        )
        for number, home in enumerate(homes)
    ]
    del parts, renumbered  # Workers may now drop each as soon as it has been used.

    servable = items.result()
    none = np.zeros(len(servable), np.int64)
    counts, users, first_events, latest = ItemCounts(none, none), [], [0], []
    for job in client.map(_census, shards):
        own_users, own_counts, own_latest = job.result()
        counts += own_counts
        users.append(own_users)
        latest.append(own_latest)
        first_events.append(int(counts.events.sum()))
    first_users = np.cumsum([0, *map(len, users)]).tolist()
    last = max(latest) if timed[0] else None
    everyone, _ = Ids.united(users)
    return Spread(
        shards, homes, everyone, servable, feedback, counts, first_users, first_events, last
    )


def _frame(events: Any) -> Any:
    if isinstance(events, dd.DataFrame):
        return events
    given = events if isinstance(events, list | tuple) else [events]
    if not given or not all(isinstance(path, str | PathLike) for path in given):
        raise DataError("a cluster reads a Dask frame, or one or more paths of Parquet files")
    # A worker's current folder is not the client's.
    paths = [str(path if "://" in str(path) else Path(path).absolute()) for path in given]
    try:
        return dd.read_parquet(paths if len(paths) > 1 else paths[0])
    except (OSError, ValueError) as error:
        raise DataError(f"a cluster reads Parquet, and {events} is not that: {error}") from None


def _computed(client: Any, jobs: list[Any]) -> list[Any]:
    return list(client.gather(client.compute(jobs)))


def _sample(frame: Any, rows: int) -> Any:
    """Evenly spaced rows, and those with a column's extremes, which decide its kind and unit."""
    numbers = frame.reset_index(drop=True).select_dtypes("number").dropna(axis=1, how="all")
    spaced = range(0, len(frame), max(1, len(frame) // rows))
    return frame.iloc[sorted({*spaced, *numbers.idxmin(), *numbers.idxmax()})]


def _indexed(frame: Any) -> Any:
    """An index with a name is a column. Any other only counts rows."""
    return frame if any(frame.index.names) else frame.reset_index(drop=True)


def _read(
    frame: Any, number: int, answers: dict[str, Any], options: dict[str, Any]
) -> Interactions:
    return part_interactions(_indexed(frame), f"partition {number + 1}", dict(answers), options)


def _outline(part: Interactions) -> tuple[float, float, int, bool] | None:
    if not len(part):
        return None
    return part.feedback.low, part.feedback.high, len(part), part.histories.times is not None


def _all_items(client: Any, parts: list[Any]) -> Any:
    level = client.map(getattr, parts, ["items"] * len(parts))
    while len(level) > 1:
        groups = [level[at : at + MERGED_AT_ONCE] for at in range(0, len(level), MERGED_AT_ONCE)]
        level = [client.submit(_union, group) for group in groups]
    return level[0]


def _union(parts: Sequence[Ids]) -> Ids:
    return Ids.united(parts)[0]


def _renumbered(part: Interactions, items: Ids, feedback: Feedback) -> UserRange:
    return UserRange(part.users, replace(part.histories_over(items), feedback=feedback))


def _share(part: UserRange, number: int, n_shards: int) -> UserRange:
    """The users whose hash falls in this shard's share of all hashes."""
    lowest, highest = (2**64 * number // n_shards, 2**64 * (number + 1) // n_shards - 1)
    start = int(np.searchsorted(part.users.keys, np.uint64(lowest)))
    stop = int(np.searchsorted(part.users.keys, np.uint64(highest), side="right"))
    return UserRange(part.users.take(np.arange(start, stop)), part.histories.block(start, stop))


def _joined(shares: list[UserRange]) -> UserRange:
    users, index = Ids.united([share.users for share in shares])
    events = Histories.concatenated([share.histories for share in shares])
    histories = Histories.from_events(
        (len(users), events.width),
        np.repeat(index, events.lengths),
        events.indices,
        events.values,
        events.times,
        events.feedback,
        add_repeats=events.feedback.kind == "log",
    )
    return UserRange(users, histories)


def _census(shard: UserRange) -> tuple[Ids, ItemCounts, float]:
    return shard.users, shard.histories.item_counts(), shard.histories.latest
