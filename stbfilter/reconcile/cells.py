"""The rows of a CSV or XLSX file, as text."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import datetime, timedelta
from itertools import islice
from typing import NamedTuple

from charset_normalizer import from_bytes
lazy from openpyxl import load_workbook

from stbfilter.errors import UsageError

MAX_BYTES = 20_000_000
MAX_UNPACKED_BYTES = 100_000_000
MAX_COLUMNS = 200
MAX_ROWS = 2**20
"""As in Excel, which may store them all though they are empty."""

_SEPARATORS = ",;\t|"
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252"]
_ZIP, _OLD_EXCEL = b"PK\3\4", b"\xd0\xcf\x11\xe0"
_EXCEL_DAY_0 = datetime(1899, 12, 31)  # so 25:10, shown as h:mm, is on 1 January 1900
_REMEDY = "save it as XLSX with no password, or as CSV in UTF-8"


class Grid(NamedTuple):
    """A worksheet, or a text file as one separator would divide it."""

    worksheet: str | None
    rows: Iterator[tuple[int, list[str]]]
    """Each with its number, from 1."""


def grids(data: bytes) -> Iterator[Grid]:
    if len(data) > MAX_BYTES:
        raise UsageError(f"larger than {MAX_BYTES // 10**6} MB, the limit for a sheet; split it")
    if data.startswith(_ZIP):
        return _worksheets(data)
    text = None if data.startswith(_OLD_EXCEL) else _decoded(data)
    if text is None:
        raise UsageError(f"this is no sheet that can be read; {_REMEDY}")
    return (Grid(None, _text_rows(text, separator)) for separator in _SEPARATORS)


def _text_rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            yield line, row[:MAX_COLUMNS]
            line = reader.line_num + 1
    except csv.Error:
        raise UsageError(f"line {line}: a cell does not end; close its quotation mark") from None


def _worksheets(data: bytes) -> Iterator[Grid]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB, the limit")
        with warnings.catch_warnings(action="ignore"):  # of styles, which do not matter here
            book = load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    except Exception as error:  # noqa: BLE001 - openpyxl passes on whatever its parsers raise
        raise _unreadable(error) from None
    with closing(book):
        for sheet in book.worksheets:
            if sheet.sheet_state == "visible":
                sheet.reset_dimensions()  # many programs misstate them
                yield Grid(sheet.title, _sheet_rows(sheet.iter_rows(values_only=True)))


def _sheet_rows(rows: Iterable[tuple[object, ...]]) -> Iterator[tuple[int, list[str]]]:
    try:
        for number, row in enumerate(islice(rows, MAX_ROWS), 1):
            yield number, [_as_text(value) for value in row[:MAX_COLUMNS]]
    except Exception as error:  # noqa: BLE001
        raise _unreadable(error) from None


def _unreadable(error: Exception) -> UsageError:
    return UsageError(f"cannot read this workbook ({error}); {_REMEDY}")


def _as_text(value: object) -> str:
    if isinstance(value, datetime) and value.year <= _EXCEL_DAY_0.year + 1:
        value = max(value - _EXCEL_DAY_0, timedelta())
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return "" if value is None else str(value)


def _decoded(data: bytes) -> str | None:
    """Only the encodings that spreadsheets write are tried, as a short file fits many others."""
    match = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1).best()
    return None if match is None else str(match)
