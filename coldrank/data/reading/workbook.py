"""Tables from Excel and OpenDocument workbooks."""

import io
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from coldrank.data.reading.cells import PADDING, cell_text, cells_of
from coldrank.data.reading.header import SAMPLE_ROWS, Start
from coldrank.data.reading.options import Options
from coldrank.data.reading.table import Table, shown
from coldrank.errors import DataError

Sheet = list[tuple[int, list[Any]]]


def workbook_table(source: str, data: bytes, options: Options) -> Table:
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        wanted = [name for name in book.sheet_names if options.sheet in (None, name)]
        sheets = {name: rows for name in wanted if (rows := _rows(book, name))}
    except CalamineError as error:
        raise DataError(f"{source} is not a readable workbook ({error}); save it again") from None
    starts = {name: _start(rows, options) for name, rows in sheets.items()}
    fitting = [name for name in sheets if len(sheets) == 1 or starts[name].roles > 1]
    if len(fitting) != 1:
        raise DataError(
            f"{source} has the sheets {shown(book.sheet_names)}; "
            "choose one that holds data with sheet="
        )
    name, start = fitting[0], starts[fitting[0]]
    source = f"{source}, sheet {name!r}"
    has_header = not options.is_lists and start.is_header(source, options)
    body = sheets[name][0 if options.is_lists else start.at + has_header :]
    columns = {}
    for at, title in enumerate(start.names(has_header, len(start.cells))):
        values = [None if cells[at] == "" else cells[at] for _, cells in body]
        if start.cells[at] or any(value is not None for value in values):
            columns[title] = cells_of(values)
    notes = [f"sheet {name!r}", *([] if options.is_lists else start.notes())]
    return Table(source, columns, lambda row: f"row {body[row][0]}", has_header, notes=notes)


def _rows(book: CalamineWorkbook, name: str) -> Sheet:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    rows = enumerate(sheet.to_python(skip_empty_area=False), 1)
    return [row for row in rows if any(str(cell).strip(PADDING) for cell in row[1])]


def _start(rows: Sheet, options: Options) -> Start:
    sample = [
        (number, [cell_text(cell).strip(PADDING) for cell in cells])
        for number, cells in rows[:SAMPLE_ROWS]
    ]
    return Start.find(sample, options)
