"""Opens a file and tells its format by its content, whatever it is called."""

import bz2
import gzip
import io
import lzma
import math
import re
import zipfile
import zlib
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
    **{b"BZh%d1AY" % level: bz2.decompress for level in range(1, 10)},
    b"\xfd7zXZ": lzma.decompress,
}
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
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
    # Ids and codes look like noise, so the library is given no sample to judge as prose.
    text = charset_normalizer.from_bytes(
        data,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        cp_isolation=[encoding.lower().removesuffix("-sig")] if encoding else _ENCODINGS,
        preemptive_behaviour=False,
    ).best()
    if text is None or "\0" in str(text)[:20].rstrip("\0"):
        raise DataError(
            f"{source} is not {encoding or 'UTF-8, UTF-16 or Windows-1252'} text, Parquet or a "
            "workbook; if it is text, name its encoding, as in encoding='utf-16-le'"
        )
    data = str(text).encode()
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data, text.encoding
