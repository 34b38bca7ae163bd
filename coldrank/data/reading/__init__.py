"""Events and catalogues from files and frames."""

import gzip
import io
from pathlib import Path
from typing import Any

import charset_normalizer
import pyarrow as pa
from pyarrow import csv

from coldrank.data.catalog import Catalog
from coldrank.data.interactions import Interactions


def _table(path: Any, names: list[str]) -> Any:
    raw = Path(path).read_bytes()
    raw = gzip.decompress(raw) if raw[:2] == b"\x1f\x8b" else raw
    if not raw.isascii():
        raw = charset_normalizer.from_bytes(raw, cp_isolation=["utf_8", "cp1252"]).best().output()
    raw = raw.replace(b"::", b"\t")
    line = raw[: raw.index(b"\n")].decode().strip()
    delimiter = next(mark for mark in "\t,|" if mark in line)
    cells = line.split(delimiter)
    header = not any(cell.isdigit() for cell in cells)
    names = cells if header else [*names, *map(str, range(99))][: len(cells)]
    return csv.read_csv(
        io.BytesIO(raw),
        csv.ReadOptions(column_names=names, skip_rows=int(header), use_threads=False),
        csv.ParseOptions(delimiter=delimiter, quote_char='"' if delimiter == "," else False),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )


def _find(table: Any, given: Any, *words: str) -> Any:
    return given or next((n for n in table.column_names if n.lower().startswith(words)), None)


def read_interactions(path: Any, **options: Any) -> Interactions:
    return frame_interactions(_table(path, ["user", "item", "rating", "time"]), **options)


def frame_interactions(
    frame: Any,
    user: Any = None,
    item: Any = None,
    rating: Any = None,
    time: Any = None,
    **rest: Any,
) -> Interactions:
    table = pa.table(frame)
    numbers = _find(table, rating, "rating", "weight"), _find(table, time, "time")
    return Interactions.from_arrays(
        table[_find(table, user, "user")],
        table[_find(table, item, "item", "movie", "artist")],
        *(name and table[name].cast(pa.float64()).to_numpy() for name in numbers),
        **rest,
    )


def read_catalog(path: Any, **options: Any) -> Catalog:
    return frame_catalog(_table(path, ["id", "title", "tags"]), **options)


def frame_catalog(
    frame: Any, id: Any = None, title: Any = None, text: Any = None, tags: Any = None
) -> Catalog:
    table = pa.table(frame)
    cells = table.to_pydict()
    ids = cells.pop(_find(table, id, "id", "item", "movie"))
    titles = cells.pop(_find(table, title, "title", "name"), None)
    texts = cells.pop(_find(table, text, "text", "description"), None)
    lists = cells.pop(_find(table, tags, "tags", "genres"), None)
    lists = lists and [cell.split("|") if isinstance(cell, str) else cell for cell in lists]
    return Catalog.from_arrays(ids, titles=titles, texts=texts, tags=lists, attributes=cells)
