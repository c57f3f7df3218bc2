"""Rows on standard output: as a table, as JSON Lines or as CSV."""

import json
import sys
from collections.abc import Iterable, Sequence
from io import TextIOWrapper
from itertools import chain, islice
from typing import Any, TextIO

lazy from rich.cells import cell_len

from stbfilter.cli.console import printable

_BLOCK_ROWS = 5000


def csv_output() -> TextIO:
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    return sys.stdout


def print_json(records: Iterable[dict[str, Any]]) -> None:
    sys.stdout.writelines(f"{json.dumps(record)}\n" for record in records)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """A block at a time, with columns that only widen. rich's own tables hold every row."""
    lines, widths = chain([header], rows), [0] * (len(header) - 1)
    while block := [
        [c if c.isprintable() else printable(c) for c in row] for row in islice(lines, _BLOCK_ROWS)
    ]:
        columns = zip(widths, zip(*block, strict=True), strict=False)
        widths = [max(width, *map(cell_len, set(column))) for width, column in columns]
        for *cells, last in block:
            padded = (c + " " * (w - cell_len(c)) for c, w in zip(cells, widths, strict=True))
            print("  ".join([*padded, last]).rstrip())
