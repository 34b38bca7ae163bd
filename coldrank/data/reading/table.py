"""Named columns from any source, which can say where each row came from."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coldrank.data.arrays import Mask
from coldrank.data.ids import id_text
from coldrank.data.reading import names
from coldrank.data.reading.options import Column
from coldrank.errors import DataError

Cells: TypeAlias = Any  # a pyarrow ChunkedArray

PADDING = " \t\r\n\0\xa0\ufeff"


@dataclass
class Table:
    """Without a header, the columns are called "1", "2" and so on.

    A `typed` source, such as a frame, has its ids taken exactly as they are; others give text.
    With one of the `clear_marks`, "1.200" has decimals and "1,200" thousands beyond doubt.
    """

    source: str
    columns: dict[str, Cells]
    place: Callable[[int], str] = lambda row: f"row {row + 1}"
    has_header: bool = True
    typed: bool = False
    clear_marks: str = ""
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def error(self, cause: str, row: int | None = None) -> DataError:
        where = "" if row is None else f", {self.place(int(row))}"
        return DataError(f"{self.source}{where}: {cause}")

    def named(self, column: Column, option: str) -> str | None:
        """The column that an option means: by name, by loosely spelled name, or by number."""
        text = str(column)
        if text in self.columns:
            return text
        if text.lower() == "none":
            return None
        alike = [name for name in self.columns if names.squashed(name) == names.squashed(text)]
        if len(alike) == 1:
            return alike[0]
        if text.isdecimal() and 1 <= int(text) <= len(self.columns):
            return list(self.columns)[int(text) - 1]
        raise self.error(f"{option}={column!r} is not a column; there are {shown(self.columns)}")

    def only(self, candidates: Sequence[str], option: str) -> str | None:
        if len(candidates) > 1:
            raise self.error(
                f"each of the columns {shown(candidates)} could be the {option}; "
                f"choose one, as in {option}={candidates[0]!r}"
            )
        return candidates[0] if candidates else None

    def filtered(self, keep: Mask) -> "Table":
        rows = np.flatnonzero(keep)
        columns = {name: cells.filter(keep) for name, cells in self.columns.items()}
        return replace(self, columns=columns, place=lambda row: self.place(int(rows[row])))

    def complete(self, needed: Iterable[str | None]) -> "Table":
        """Without the rows that have a gap in any of these columns."""
        gaps = np.any([is_empty(self.columns[name]) for name in needed if name], axis=0)
        self.notes.append(f"{np.count_nonzero(gaps):,} incomplete rows left out, as asked")
        return self.filtered(~gaps)

    def ids(self, name: str, role: str) -> Cells:
        cells = self.columns[name]
        if pa.types.is_floating(cells.type):
            numbers = cells.to_numpy()
            exact_below = 2.0 ** (np.finfo(numbers.dtype).nmant + 1)
            if (rounded := np.abs(numbers) >= exact_below).any():
                cause = f"the {role} is a number too long to be stored exactly; store ids as text"
                raise self.error(cause, int(rounded.argmax()))
        is_plain = is_number(cells) or is_text(cells)
        cells = cells if self.typed and is_plain else as_text(cells)
        if (missing := is_empty(cells)).any():
            raise self.error(
                f"the {role} (column {name!r}) is missing; fill it in, "
                "or leave such rows out with skip_unusable=True",
                first(missing),
            )
        if not self.typed and pc.any(pc.match_substring(cells, "E+")).as_py():
            self._refuse_shortened(cells, role)
        # A frame with a gap in a column of integers saves them all as 42.0.
        if not self.typed and all(matches(part, r"^\d+\.0$").all() for part in (cells[:9], cells)):
            self.notes.append(f"every {role} ends in '.0', which was dropped")
            return pc.utf8_slice_codeunits(cells, 0, -2)
        return cells

    def _refuse_shortened(self, ids: Cells, role: str) -> None:
        """A spreadsheet saves a barcode as 4.00638E+12, which makes one item of many."""
        if (shortened := matches(ids, r"^\d([.,]\d+)?E\+\d\d$")).any():
            raise self.error(
                f"the {role} {ids[first(shortened)].as_py()!r} was shortened by a spreadsheet; "
                "export the column as text, or read the workbook itself",
                first(shortened),
            )

    def refuse_repeated_header(self, columns: Sequence[str]) -> None:
        """Exports that were joined together bring their headers with them."""
        if self.typed or not all(is_text(self.columns[name]) for name in columns):
            return
        repeats = np.ones(len(self), bool)
        for name in columns:
            repeats &= np.asarray(pc.equal(self.columns[name], name).fill_null(False))
        if self.has_header and repeats.any():
            raise self.error("the header appears again; remove this row", first(repeats))

    def note_roles(self, roles: Iterable[tuple[str, str | None]]) -> None:
        prefix = "" if self.has_header else "column "
        self.notes.append(", ".join(f"{role}: {prefix}{name}" for role, name in roles if name))


def unique_names(header: Iterable[Any]) -> list[str]:
    """Column names made distinct. A column without one is known by its number."""
    found: dict[str, None] = {}
    for number, cell in enumerate(header, 1):
        name = str(cell).strip(PADDING) or f"({number})"
        while name in found:
            name = f"{name} ({number})"
        found[name] = None
    return list(found)


def is_text(cells: Cells) -> bool:
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def is_number(cells: Cells) -> bool:
    return bool(pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type))


def is_list(cells: Cells) -> bool:
    return hasattr(cells.type, "value_field")


def is_empty(cells: Cells) -> Mask:
    if is_text(cells):
        return np.asarray(pc.equal(as_text(cells), ""), bool)
    return np.asarray(pc.is_null(cells, nan_is_null=True), bool)


def as_text(cells: Cells) -> Cells:
    """Cells of any type as text without padding. A missing one is empty."""
    if not (is_text(cells) or pa.types.is_integer(cells.type) or pa.types.is_boolean(cells.type)):
        cells = pa.chunked_array([[cell_text(cell) for cell in cells.to_pylist()]], pa.string())
    cells = cells if is_text(cells) else cells.cast(pa.string())
    cells = cells.fill_null("")
    return pc.utf8_trim(cells, PADDING) if _may_be_padded(cells) else cells


def _may_be_padded(texts: Cells) -> bool:
    """Whether any byte is a space, a control or beyond ASCII: far quicker than trimming."""
    buffers = (chunk.buffers()[2] for chunk in getattr(texts, "chunks", [texts]))
    return any(np.frombuffer(text, np.int8).min() <= ord(" ") for text in buffers if text)


def cell_text(cell: Any) -> str:
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return "" if cell is None or (isinstance(cell, float) and cell != cell) else id_text(cell)


def cells_of(values: Sequence[Any]) -> Cells:
    """Python values of mixed types as one column: of numbers, of lists of text, or of text."""
    types = set(map(type, values)) - {type(None)}
    if types == {float}:
        return pa.chunked_array([values], pa.float64())
    if types & {list, tuple, set}:
        lists = (cell if isinstance(cell, list | tuple | set) else [cell] for cell in values)
        return pa.chunked_array([[list(map(cell_text, cell)) for cell in lists]])
    return pa.chunked_array([list(map(cell_text, values))], pa.string())


def matches(texts: Cells, pattern: str) -> Mask:
    return np.asarray(pc.match_substring_regex(texts, pattern), bool)


def first(marks: Any) -> int:
    return int(np.argmax(np.asarray(marks)))


def shown(texts: Iterable[str], most: int = 12) -> str:
    """The first few of some texts, quoted and cut to fit in a message."""
    quoted = [repr(text if len(text) <= 60 else f"{text[:57]}...") for text in texts]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most:,} more" * (len(quoted) > most))
