"""How every command ends, and how it shows progress."""

import atexit
import gc
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import TextIOWrapper

import click
lazy from rich.console import Console
lazy from rich.markup import escape
lazy from rich.progress import Progress

from stbfilter.errors import StbfilterError


def run_command(command: click.Command) -> None:
    """Run a command, turning an expected error into one line and an exit status."""
    # Nothing here gains from BLAS threads, and idle ones spin at start-up.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing numba makes many lasting objects, which the collector would walk again and again.
    gc.set_threshold(50_000, 20, 20)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names may be in any script
    try:
        command()
    except StbfilterError as error:
        complain(str(error))
        sys.exit(error.exit_status)
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        sys.exit(1)


def complain(message: str, kind: str = "error") -> None:
    click.echo(f"{kind}: {printable(message)}", file=sys.stderr)


def printable(text: str) -> str:
    """Text from a file name or a broadcast, with nothing left that a terminal would obey."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


@contextmanager
def progress(title: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances a bar. The bar shows only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda amount: None
        return
    bar = Progress(
        console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
    )
    with bar:
        task = bar.add_task(escape(printable(title)), total=total)
        yield lambda amount: bar.advance(task, amount)
