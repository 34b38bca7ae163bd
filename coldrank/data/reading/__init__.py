"""Events and catalogues from files and frames. docs/data.md describes the forms and options.

Every source first becomes a `Table`. `events` and `items` then decide what its columns mean.
"""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from coldrank.data.catalog import Catalog
from coldrank.data.interactions import Interactions
from coldrank.data.reading.events import events_of
from coldrank.data.reading.files import file_table, read_text
from coldrank.data.reading.frames import frame_table
from coldrank.data.reading.items import catalog_of
from coldrank.data.reading.options import CatalogOptions, EventOptions

__all__ = [
    "frame_catalog",
    "frame_interactions",
    "part_interactions",
    "read_catalog",
    "read_interactions",
    "read_text",
]


def read_interactions(path: str | PathLike[str], **options: Any) -> Interactions:
    """Read events from a file. The options are the fields of `EventOptions`."""
    chosen = EventOptions.checked(options)
    return events_of(file_table(Path(path), chosen), chosen)


def frame_interactions(frame: Any, **options: Any) -> Interactions:
    """Take events from a pandas, polars or Arrow frame, or from a dict of columns."""
    chosen = EventOptions.checked(options)
    return events_of(frame_table(frame, chosen), chosen)


def part_interactions(
    frame: Any, source: str, answers: dict[str, Any], options: dict[str, Any]
) -> Interactions:
    """Take events, if any, from one frame of many. It follows `answers`, and adds its own."""
    chosen = EventOptions.checked(options)
    table = replace(frame_table(frame, chosen), source=source, answers=answers)
    return events_of(table, chosen, may_be_empty=True)


def read_catalog(path: str | PathLike[str], **options: Any) -> Catalog:
    """Read items from a file. The options are the fields of `CatalogOptions`."""
    chosen = CatalogOptions.checked(options)
    return catalog_of(file_table(Path(path), chosen), chosen)


def frame_catalog(frame: Any, **options: Any) -> Catalog:
    """Take items from a pandas, polars or Arrow frame, or from a dict of columns."""
    chosen = CatalogOptions.checked(options)
    return catalog_of(frame_table(frame, chosen), chosen)
