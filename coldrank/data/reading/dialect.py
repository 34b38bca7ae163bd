"""How a text file separates and quotes its cells."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from coldrank.data.reading.cells import PADDING
from coldrank.data.reading.header import Row

_QUOTED = {"doubled": r'"(?:[^"]|"")*"', "backslash": r'"(?:[^"\\]|\\[\s\S]|"")*"'}


@dataclass(frozen=True)
class Dialect:
    """A delimiter of one character, and how a quote is written inside quotes."""

    delimiter: str
    quotes: Literal["doubled", "backslash", "literal"]

    def rows(self, data: bytes, first_line: int = 1) -> Iterator[Row]:
        """The rows that are not blank, slowly: for a first look, and to find a row's line."""
        reader = csv.reader(
            io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="\n"),
            delimiter=self.delimiter,
            quoting=csv.QUOTE_NONE if self.quotes == "literal" else csv.QUOTE_MINIMAL,
            escapechar="\\" if self.quotes == "backslash" else None,
            skipinitialspace=True,
        )
        line = first_line
        try:
            for cells in reader:
                if any(cells := [cell.strip(PADDING) for cell in cells]):
                    yield line, cells
                line = first_line + reader.line_num
        except csv.Error:  # a cell longer than the csv module allows
            return

    def unpadded(self, data: bytes) -> bytes:
        """Without spaces around quoted cells, or runs of spaces where they are the delimiter."""
        quoted = _QUOTED.get(self.quotes, "(?!)")
        if self.delimiter == " ":
            if not any(run in data for run in (b"  ", b" \n", b"\n ")) and data[:1] != b" ":
                return data
            pattern = rf"(?m)((?<![^ \n]){quoted})|^ +| +(?= |$)"
        elif self.quotes != "literal" and (b' "' in data or b'" ' in data):
            pattern = rf"(?<![^{self._ends}]) *({quoted}) *(?![^{self._ends}])"
        else:
            return data
        return re.sub(pattern.encode(), rb"\1", data)

    def fits(self, data: bytes) -> bool:
        """Whether every quote that opens a cell also closes it. Arrow does not check."""
        whole = pa.array([data + b"\n"], pa.large_binary())
        return bool(pc.match_substring_regex(whole, rf"^{self._sound_cells}$")[0].as_py())

    def lines_that_fit(self, data: bytes) -> int:
        sound = re.match(f"{self._sound_cells}+".encode(), data)
        return data.count(b"\n", 0, sound.end() if sound else 0)

    @property
    def _ends(self) -> str:
        return rf"\x{ord(self.delimiter):02x}\n"

    @property
    def _sound_cells(self) -> str:
        return rf'(?:(?:{_QUOTED[self.quotes]}|[^"{self._ends}][^{self._ends}]*)?[{self._ends}])*'
