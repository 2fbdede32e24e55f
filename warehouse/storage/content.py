"""What a raw file holds, whatever it is called: lines of text, rows of a workbook, or Parquet.

This decides what `source_row` means, for the readers and for `trace` alike. What the rows say is
the readers' business.
"""

import codecs
import csv
import gzip
import io
import json
import math
import re
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, time
from functools import cached_property

import polars as pl
from charset_normalizer import CharsetMatch, from_bytes

from perflake.warehouse.errors import BadFile, UnknownFormat

MAX_FILE_BYTES = 256 * 2**20
"""For one file, both as it comes and unpacked. A file is read whole, in memory."""
MAX_ROWS = 5_000_000
MAX_CELLS = 100_000_000

_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*[mK]")
# Each encoding has a handicap, which is added to the mess that the library finds in its reading.
# The library cannot tell a few signs apart: `µs` in Windows-1252 is also a Chinese character. So
# valid UTF-8 always wins, and Windows-1252 wins unless it makes the text a clear mess.
_ENCODINGS = {
    "utf_8": -math.inf,
    "utf_16": -math.inf,
    "utf_32": -math.inf,
    "cp1252": 0,
    "utf_16_le": 1,
    "utf_16_be": 1,
    "gb18030": 1,
    "cp932": 1,
    "cp1251": 1,
}


@dataclass(frozen=True)
class Text:
    text: str
    """With line ends as `\\n`. A workbook is its rows as tab-separated lines, sheet after sheet."""
    from_workbook: bool = False

    @cached_property
    def lines(self) -> pl.Series:
        return pl.Series(self.text.removesuffix("\n").split("\n"), dtype=pl.String)

    @property
    def height(self) -> int:
        return len(self.lines)

    def rows(self, numbers: Sequence[int]) -> list[str]:
        picked = {number: self.lines[number - 1] for number in {*numbers}}  # A line may be huge.
        return [picked[number] for number in numbers]


@dataclass(frozen=True)
class Parquet:
    frame: pl.DataFrame

    @property
    def height(self) -> int:
        return self.frame.height

    def rows(self, numbers: Sequence[int]) -> list[str]:
        picked = self.frame[[number - 1 for number in numbers]]
        return [json.dumps(row, default=str) for row in picked.iter_rows(named=True)]


Content = Text | Parquet


def too_large(what: str = "it is") -> BadFile:
    return BadFile(f"{what} over the limit of {MAX_FILE_BYTES >> 20} MiB for one file. Split it.")


def is_html(start: str) -> bool:
    opening = r"\s*(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)?<(!doctype html|html|head|body|title)\b"
    return bool(re.match(opening, start[:2000], re.IGNORECASE | re.DOTALL))


def is_opaque(start: bytes) -> bool:
    """Whether a file's first bytes already show that it is binary, and of no use."""
    packed = start.startswith((b"\x1f\x8b", b"PAR1", b"PK\x03\x04"))
    if packed or b"\0" not in start.rstrip(b"\0"):
        return False
    text, is_unicode = _decoded(start)
    return not (is_unicode and _is_nearly_text(text)) or "\0" in text[:16]


def _is_nearly_text(text: str) -> bool:
    return text.count("\0") <= len(text) / 100


def open_content(data: bytes) -> Content:
    if data.startswith(b"\x1f\x8b"):
        data = _gunzip(data)
    if len(data) > MAX_FILE_BYTES:
        raise too_large()
    if data.startswith(b"PAR1"):
        return _parquet(data)
    if data.startswith(b"PK\x03\x04"):
        return _workbook(data)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise UnknownFormat("it is an old or encrypted Office file. Save it as xlsx or CSV.")
    text = decode(data)
    if not text.strip():
        raise UnknownFormat("it is empty.")
    if text.startswith("version https://git-lfs.github.com/spec/"):
        raise BadFile("it is a Git LFS pointer, not the data. Run `git lfs pull` in its checkout.")
    if text.count("\n") > MAX_ROWS:
        raise _too_many_rows()
    return Text(text)


def _too_many_rows() -> BadFile:
    return BadFile(
        f"it is over the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells for one file. Split it."
    )


def _gunzip(data: bytes) -> bytes:
    try:
        with gzip.open(io.BytesIO(data)) as stream:
            unpacked = stream.read(MAX_FILE_BYTES + 1)
    except (EOFError, OSError, zlib.error) as error:
        raise BadFile(f"it is a truncated or damaged gzip file ({error}). Copy it again.") from None
    if len(unpacked) > MAX_FILE_BYTES:
        raise too_large("unpacked, it is")
    return unpacked


def decode(data: bytes) -> str:
    """Text in any usual encoding, without its byte-order mark and with plain line ends."""
    _refuse_if_cut(data)
    text, is_unicode = _decoded(data)
    if "\0" in text:
        if is_unicode and _is_nearly_text(text):
            line = text.count("\n", 0, text.index("\0")) + 1
            raise BadFile("it holds a zero byte, so the file is damaged. Copy it again.", line)
        raise UnknownFormat("it is a binary file of an unknown format.")
    # Copying from a terminal or a web page leaves colour codes and no-break spaces behind.
    text = _COLOUR_CODE.sub("", text).replace("\u00a0", " ")
    # Files that were joined with `cat` have a mark at the start of each.
    text = text.replace("\ufeff", "").removesuffix("\x1a")
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def _decoded(data: bytes) -> tuple[str, bool]:
    """The text, and whether it was in a Unicode encoding. Bytes that are no text give a zero."""

    def rank(match: CharsetMatch) -> tuple[bool, float]:
        return not _is_nearly_text(str(match)), match.chaos + _ENCODINGS[match.encoding]

    matches = from_bytes(
        data, cp_isolation=list(_ENCODINGS), threshold=math.inf, preemptive_behaviour=False
    )
    best = min(matches, key=rank, default=None)
    return ("\0", False) if best is None else (str(best), best.encoding.startswith("utf"))


def _refuse_if_cut(data: bytes) -> None:
    if data.endswith(b"\0") and b"\n" in data and b"\0" not in data.rstrip(b"\0"):
        raise BadFile("it is truncated: it ends in zero bytes. Copy it again.")
    is_cut = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and len(data) % 2 == 1
    with suppress(UnicodeDecodeError):
        is_cut |= not data[-1:].isascii() and codecs.utf_8_decode(data)[1] < len(data)
    if is_cut:
        raise BadFile("it is truncated in the middle of a character. Copy it again.")


def _parquet(data: bytes) -> Parquet:
    if not data.endswith(b"PAR1") or len(data) < 12:
        raise BadFile("it is a truncated Parquet file: its footer is missing. Copy it again.")
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        footer = pq.read_metadata(pa.BufferReader(data))
        if footer.num_rows > MAX_ROWS or footer.num_rows * footer.num_columns > MAX_CELLS:
            raise _too_many_rows()
        # Text is read as categoricals, straight from the file's own dictionaries.
        text = [column.path for column in footer.schema if column.logical_type.type == "STRING"]
        file = pq.ParquetFile(pa.BufferReader(data), metadata=footer, read_dictionary=text)
        return Parquet(pl.DataFrame(file.read(use_threads=False)))
    except (OSError, pa.ArrowException, pl.exceptions.PolarsError) as error:
        raise BadFile(f"it is a damaged Parquet file ({error}).") from None


def _workbook(data: bytes) -> Text:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if "xl/workbook.xml" not in archive.namelist():
                raise UnknownFormat("it is an archive, but not an xlsx workbook.")
            if sum(member.file_size for member in archive.infolist()) > MAX_FILE_BYTES:
                raise too_large("unpacked, it is")
    except zipfile.BadZipFile:
        raise BadFile("it is a truncated or damaged xlsx or zip file. Copy it again.") from None

    import openpyxl

    out = io.StringIO()
    writer = csv.writer(out, delimiter="\t", lineterminator="\n")
    try:
        for sheet in openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True):
            sheet.reset_dimensions()  # Some writers state them wrongly.
            rows = [[_cell_text(cell) for cell in row] for row in sheet.iter_rows(values_only=True)]
            width = max(map(len, rows), default=0)
            if len(rows) * width > MAX_CELLS:
                raise _too_many_rows()
            writer.writerows(row + [""] * (width - len(row)) for row in rows)
    except BadFile:
        raise
    except Exception as error:  # openpyxl lets its zip and XML parsers' errors through.
        raise BadFile(f"it is a damaged xlsx file ({error}).") from None
    return Text(out.getvalue(), from_workbook=True)


def _cell_text(value: object) -> str:
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return "" if value is None else " ".join(str(value).splitlines())
