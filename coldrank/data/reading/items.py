"""A catalogue from a table. Columns without another role become attributes."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from coldrank.data.catalog import Catalog
from coldrank.data.ids import id_key
from coldrank.data.reading import names
from coldrank.data.reading.cells import PADDING, Cells, as_text, cell_text, is_list
from coldrank.data.reading.options import CatalogOptions, listed
from coldrank.data.reading.table import Table, shown

LONGEST_USUAL_TAG = 30


def catalog_of(table: Table, options: CatalogOptions) -> Catalog:
    roles = _column_roles(table, options)
    table.note_roles((role, " + ".join(found)) for role, found in roles.items())
    key = roles["id"][0]
    table = _without_totals(table, key, roles["title"])
    table = table.complete([key]) if options.skip_unusable else table
    ids = table.ids(key, "id").to_pylist()
    table.refuse_repeated_header([key, *roles["title"]])
    ignored = {table.named(name, "ignore") for name in listed(options.ignore)}
    columns = {
        name: _tags(cells) if name in roles["tags"] else _values(cells)
        for name, cells in table.columns.items()
        if name not in ignored
    }
    rows = _first_descriptions(table, ids, list(columns.values()))
    columns = {name: [cells[row] for row in rows] for name, cells in columns.items()}

    def joined(role: str) -> list[str] | None:
        parts = zip(*(columns[name] for name in roles[role]), strict=True)
        return [" ".join(filter(None, map(_prose, cells))) for cells in parts] or None

    described = {key, *roles["title"], *roles["text"], *roles["tags"]}
    only_tags = None if table.has_header or len(roles["tags"]) != 1 else roles["tags"][0]
    catalog = Catalog.from_arrays(
        [ids[row] for row in rows],
        titles=joined("title"),
        texts=joined("text"),
        tags={"tags" if name == only_tags else name: columns[name] for name in roles["tags"]},
        attributes={name: cells for name, cells in columns.items() if name not in described},
    )
    return replace(catalog, notes=tuple(table.notes))


def _column_roles(table: Table, options: CatalogOptions) -> dict[str, list[str]]:
    """Options come first, then names; without a header: id, title, then tags or text."""
    given = {
        role: [name for column in listed(columns) if (name := table.named(column, role))]
        for role in (*names.CATALOG_ROLES, "ignore")
        if (columns := getattr(options, role)) is not None
    }
    free = [name for name in table.columns if not any(name in found for found in given.values())]
    inferred = {role: names.best_named(free, known) for role, known in names.CATALOG_ROLES.items()}
    if not table.has_header:
        rest = free if "id" in given else free[1:]
        inferred |= {"id": free[:1], "title": rest[:1]}
        if len(table.columns) == 3 and len(rest) == 2:
            inferred["text" if _is_prose(table.columns[rest[1]]) else "tags"] = rest[1:]
    roles = {role: given.get(role, found) for role, found in inferred.items()}
    if not roles["id"]:
        roles["id"] = names.best_named(free[:1], [".*(id|code|key|number)|index"]) or roles["title"]
    if not table.only(roles["id"], "id"):
        raise table.error(
            f"none of the columns {shown(table.columns)} is known to hold the id; name it with id="
        )
    table.only(roles["title"], "title")
    return roles


def _without_totals(table: Table, key: str, titles: list[str]) -> Table:
    """A spreadsheet's last row of sums would otherwise be an item to recommend."""
    last = ("".join(as_text(table.columns[name][-1:]).to_pylist()) for name in (key, *titles))
    item, *title = last
    if title != [""] or not names.is_called(item, names.TOTALS):
        return table
    table.notes.append(f"skipped below the table: {item!r}")
    return table.filtered(np.arange(len(table)) < len(table) - 1)


def _first_descriptions(table: Table, ids: list[Any], columns: list[list[Any]]) -> list[int]:
    """The first row of each item. Any later one must say the same."""
    rows: dict[int, int] = {}
    for row, item in enumerate(ids):
        earlier = rows.setdefault(id_key(item), row)
        if earlier != row and any(cells[earlier] != cells[row] for cells in columns):
            raise table.error(
                f"the item {item!r} is described differently on {table.place(earlier)}; "
                "keep one description, or name another column with id=",
                row,
            )
    if len(rows) < len(ids):
        table.notes.append(f"{len(ids) - len(rows):,} identical rows merged")
    return list(rows.values())


def _values(cells: Cells) -> list[Any]:
    if is_list(cells):
        return [list(map(cell_text, cell or ())) for cell in cells.to_pylist()]
    return list(as_text(cells).to_pylist())


def _tags(cells: Cells) -> list[Any]:
    """Split at the first of | ; and , that the column uses. A printed list loses its quotes."""
    values = _values(cells)
    if is_list(cells):
        return values
    mark = next((mark for mark in "|;" if any(mark in text for text in values)), ",")
    return [
        [tag.strip(PADDING + "\"'") for tag in text[1:-1].split(",")]
        if re.fullmatch(r"\[.*\]", text)
        else [tag.strip(PADDING) for tag in text.split(mark)]
        for text in values
    ]


def _prose(cell: str | list[str]) -> str:
    return cell if isinstance(cell, str) else " ".join(cell)


def _is_prose(cells: Cells) -> bool:
    tags = [tag for cell in _tags(cells.slice(0, 100)) for tag in cell]
    return sum(map(len, tags)) > LONGEST_USUAL_TAG * len(tags)
