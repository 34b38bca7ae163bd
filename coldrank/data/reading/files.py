"""Opens a file and tells its format by its content, whatever it is called."""

import bz2
import gzip
import io
import lzma
import math
import re
import zipfile
import zlib
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path, PurePosixPath

import charset_normalizer
import pyarrow as pa

from coldrank.data.reading.delimited import delimited_table, lists_table
from coldrank.data.reading.frames import frame_table
from coldrank.data.reading.options import Options
from coldrank.data.reading.records import records_table
from coldrank.data.reading.table import Table, shown
from coldrank.data.reading.workbook import workbook_table
from coldrank.errors import DataError

_DECOMPRESSORS: dict[bytes, Callable[[bytes], bytes]] = {
    b"\x1f\x8b": gzip.decompress,
    b"BZh91AY": bz2.decompress,
    b"\xfd7zXZ": lzma.decompress,
}
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)


def file_table(path: Path, options: Options) -> Table:
    with _reporting_damage(path):
        table = _table(*_unpacked(path, options.member), options)
    if not len(table):
        raise table.error("there are no rows of data")
    return table


def read_text(path: str | PathLike[str]) -> str:
    """A file's text with plain line ends, however it is compressed or encoded."""
    with _reporting_damage(path):
        return _utf8(*_unpacked(Path(path), None), None)[0].decode()


@contextmanager
def _reporting_damage(path: str | PathLike[str]) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise DataError(f"{path} cannot be read: {cause}") from None


def _unpacked(path: Path, member: str | None) -> tuple[str, bytes]:
    """What to call the file in messages, and its content."""
    source, data = str(path), path.expanduser().read_bytes()
    if data.startswith(_ZIP):
        archive = zipfile.ZipFile(io.BytesIO(data))
        if _WORKBOOK_PARTS.isdisjoint(archive.namelist()):
            name, data = _member(source, archive, member)
            source = f"{source} ({name})"
    for magic, decompress in _DECOMPRESSORS.items():
        if data.startswith(magic):
            try:
                return source, decompress(data)
            except ValueError as error:  # how bz2 reports a file that was cut short
                raise EOFError(error) from None
    return source, data


def _table(source: str, data: bytes, options: Options) -> Table:
    if data.startswith((_ZIP, _OLD_EXCEL)):
        return workbook_table(source, data, options)
    if data.startswith(b"PAR1") and b"\0" in data[:4096]:
        from pyarrow.parquet import ParquetFile

        arrow = ParquetFile(pa.BufferReader(data)).read(use_threads=False)
        return replace(frame_table(arrow, options), source=source)
    data, encoding = _utf8(source, data, options.encoding)
    if re.match(rb'\s*(//.*\s*)?(\[\s*)?\{\s*"', data):
        table = records_table(source, data)
    else:
        table = (lists_table if options.is_lists else delimited_table)(source, data, options)
    if encoding != "utf_8":
        table.notes.append(f"decoded as {encoding}")
    return table


def _member(source: str, archive: zipfile.ZipFile, wanted: str | None) -> tuple[str, bytes]:
    found = [
        name
        for name in archive.namelist()
        if not re.search(r"/$|(^|/)(\.|__MACOSX|readme|licen[cs]e)", name, re.IGNORECASE)
    ]
    chosen = [name for name in found if wanted in (None, name, PurePosixPath(name).name)]
    if len(chosen) != 1:
        raise DataError(f"{source} holds {shown(found) or 'no data'}; choose a file with member=")
    try:
        return chosen[0], archive.read(chosen[0])
    except RuntimeError as error:  # a password, or a method that zipfile lacks
        raise DataError(f"{source} cannot be opened ({error}); unpack it first") from None


def _utf8(source: str, data: bytes, encoding: str | None) -> tuple[bytes, str]:
    """The text as UTF-8 with plain line ends, and the encoding that it had."""
    # Ids and codes look like noise, so how much a reading resembles prose must not count.
    matches = charset_normalizer.from_bytes(
        data,
        cp_isolation=[encoding] if encoding else ["utf_8", "utf_16", "cp1252"],
        threshold=math.inf,
        preemptive_behaviour=False,
    )
    match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if match is None or str(match).count("\0", 0, 1000) > min(len(data), 1000) // 5:
        raise DataError(
            f"{source} is not {encoding or 'UTF-8, UTF-16 or Windows-1252'} text, Parquet or a "
            "workbook; if it is text, name its encoding, as in encoding='utf-16-le'"
        )
    data = (data if match.encoding == "utf_8" else str(match).encode()).removeprefix(BOM_UTF8)
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data, match.encoding
