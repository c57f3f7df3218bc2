"""`stbfilter inspect`."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from stbfilter.cli.console import printable, progress
lazy from stbfilter.inspection.survey import inspect_file, inspect_live, inspect_pipe
lazy from stbfilter.net.address import parse_address, shown_url

Findings = dict[str, Any]


@click.command("inspect")
@click.argument("source")
@click.option(
    "--seconds",
    type=click.IntRange(1, 60),
    default=10,
    show_default=True,
    help="How long to listen to a live address.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON.")
def command(source: str, seconds: int, as_json: bool) -> None:
    """Show a stream's programmes, errors and metadata.

    SOURCE is a transport stream, a video file, - for standard input, or any channel's address.
    """
    report = {
        "source": shown_url(source) if "://" in source else source,
        **_inspect(source, seconds),
    }
    lines = [json.dumps(report)] if as_json else map(printable, _lines(report))
    click.echo("\n".join(lines))


def _inspect(source: str, seconds: int) -> Findings:
    if source == "-":
        return inspect_pipe(sys.stdin.buffer, "standard input")
    with progress("Inspecting", 1) as advance:
        if "://" not in source:
            return inspect_file(Path(source), advance)
        return inspect_live(parse_address(source), seconds, advance)


def _lines(report: Findings) -> Iterator[str]:
    if report["kind"] == "video file":
        size = f"{report['width']}x{report['height']}"
        rate, duration = _shown(report["frame_rate_hz"], "{:.4g} frames/s"), _duration(report)
        facts = _listed("video file", report["codec"], size, rate, duration)
        yield f"{report['source']}: {facts}"
        yield "  Not a transport stream, so it has no metadata; `scan` analyses it itself."
        return
    yield (
        f"{report['source']}: transport stream, {report['packets']:,} packets of "
        f"{report['packet_bytes']} bytes, {report['null_packets'] / report['packets']:.0%} null"
    )
    yield f"  errors: {_errors(report) or 'none'}"
    if not report["has_tables"]:
        guessed = "; the programme is guessed from the packets" if report["programmes"] else ""
        yield f"  no programme table{guessed}"
    for programme in report["programmes"]:
        yield ""
        yield from _programme(programme)


def _programme(programme: Findings) -> Iterator[str]:
    state = "listed, but its map never came" if programme["state"] == "no programme" else None
    radio = "radio, for sound filters" if programme["radio"] else None
    facts = _listed(state or programme["state"], radio, _duration(programme))
    yield f"programme {_listed(str(programme['program']), programme['name'])}: {facts}"
    if programme["title"]:
        yield f"  showing: {programme['title']}"
    for stream in programme["streams"]:
        facts = _listed(
            stream["codec"] or f"type 0x{stream['stream_type']:02x}",
            "stbfilter metadata" if stream["is_metadata"] else None,
            stream["language"],
            "scrambled" if stream["scrambled"] else None,
            _shown(stream["kbit_s"], "{:,.0f} kbit/s") if stream["packets"] else "no packets",
        )
        yield f"  PID {stream['pid']:<5} {stream['kind']:<10} {facts}"
    if errors := _errors(programme):
        yield f"  errors: {errors}"
    if metadata := programme["metadata"]:
        yield "  metadata: " + _listed(
            f"{metadata['sframes']:,} S-frames",
            "with sound" if metadata["has_sound"] else "without sound",
            f"{metadata['heartbeats']:,} heartbeats",
            _shown(metadata["kbit_s"], "{:.1f} kbit/s"),
            f"{metadata['overhead']:.2%} on top of the programme",
        )
        yield f"  pivot rate: {_shares(metadata['pivot_rate'])}"
        yield f"  estimated cost, as a share of brute force: {_shares(metadata['estimated_cost'])}"


def _errors(report: Findings) -> str:
    counts = report["errors"].items()
    return _listed(*(f"{name.replace('_', ' ')} {count:,}" for name, count in counts if count))


def _shares(shares: dict[str, float | None]) -> str:
    shown = (_shown(share, name.replace("_", " ") + " {:.1%}") for name, share in shares.items())
    return _listed(*shown) or "too few pictures to tell"


def _duration(report: Findings) -> str | None:
    return _shown(report["duration_s"], "{:,.1f} s")


def _shown(value: float | None, form: str) -> str | None:
    return None if value is None else form.format(value)


def _listed(*parts: str | None) -> str:
    return ", ".join(filter(None, parts))
