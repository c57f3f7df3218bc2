"""`stbfilter search`: copies of a video, and stretches of it, in a folder."""

import json
from pathlib import Path

import click

from stbfilter import api
from stbfilter.cli.console import printable
from stbfilter.cli.feedback import ConsoleFeedback
lazy from stbfilter.filtering.measure import Sensitivity
lazy from stbfilter.search.query import Match


@click.command("search")
@click.argument("video", type=click.Path(path_type=Path))
@click.option(
    "--in",
    "folder",
    required=True,
    metavar="DIR",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder to search, with its subfolders.",
)
@click.option(
    "--sensitivity",
    type=click.Choice(["strict", "normal", "loose"]),
    default="normal",
    show_default=True,
)
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Draw the dot plots of the best matches, with their alignments, in this picture.",
)
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each match.")
def command(
    video: Path, folder: Path, sensitivity: Sensitivity, plot: Path | None, as_json: bool
) -> None:
    """Find copies of VIDEO, and stretches of it, in a folder of videos or recordings.

    The first run describes every video in the folder. Later runs read only those that changed.
    """
    feedback = ConsoleFeedback()
    matches = api.search(video, folder, sensitivity=sensitivity, plot=plot, feedback=feedback)
    for match in matches:
        click.echo(json.dumps(_record(match)) if as_json else _sentences(match))
    if not matches:
        nothing = f"No copy or shared stretch in {feedback.video_count} videos."
        click.echo(nothing + (" Nothing to plot." if plot else ""), err=as_json)


def _record(match: Match) -> dict[str, object]:
    return {
        "source": str(match.video),
        "program": match.program or None,
        "relation": "copy" if match.is_copy else "shares",
        "score": round(match.score, 3),
        "coverage": round(min(match.coverage, 1), 3),
        "query_coverage": round(min(match.query_coverage, 1), 3),
        "stretches": [
            {
                "start": round(each.start_s, 2),
                "end": round(each.end_s, 2),
                "query_start": round(each.clip_start_s or 0, 2),
                "query_end": round(each.clip_end_s or 0, 2),
                "score": round(each.score, 3),
            }
            for each in match.stretches
        ],
    }


def _sentences(match: Match) -> str:
    share = min(match.query_coverage, 1)
    relation = "a copy" if match.is_copy else f"shares {share:.0%} of the query"
    programme = f", programme {match.program}" if match.is_multiplex else ""
    lines = [f"{printable(str(match.video))}{programme}: {relation}"]
    lines += [
        f"  {_clock(each.start_s)} to {_clock(each.end_s)} is the query's "
        f"{_clock(each.clip_start_s or 0)} to {_clock(each.clip_end_s or 0)}, "
        f"score {each.score:.2f}"
        for each in match.stretches
    ]
    return "\n".join(lines)


def _clock(time_s: float) -> str:
    minutes, seconds = divmod(round(time_s, 1), 60)
    return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:04.1f}"
