"""Accuracy with default settings: `python -m tools.accuracy broadcast|campaigns SEED...`.

`broadcast` has altered clips and stills. `campaigns` has adverts in several versions, with sound.
"""

import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import click

from stbfilter import api
from tools.bench.row import CACHE, SHARED

STBFILTER = Path(sys.executable).with_name("stbfilter")
FOOTAGE, SOUND = SHARED / "data" / "footage", SHARED / "data" / "sound"


def made(folder: Path, maker: str, *arguments: object) -> Path:
    """The folder of a test set, which one of the shared scripts makes on first use."""
    if not (folder / "truth.json").exists():
        shutil.rmtree(folder, ignore_errors=True)
        script = SHARED / "accuracy" / f"make_{maker}.py"
        subprocess.run([sys.executable, script, *map(str, arguments), folder], check=True)
    return folder


def broadcast(seed: int) -> Path:
    return made(CACHE / f"broadcast-{seed}", "broadcast", f"--seed={seed}", FOOTAGE)


def campaigns(seed: int) -> Path:
    return made(CACHE / f"campaigns-{seed}", "campaigns", f"--seed={seed}", FOOTAGE, SOUND)


def annotated(folder: Path) -> Path:
    """A folder with the same channels, as the head-end leaves them."""
    target = folder / "annotated"
    target.mkdir(exist_ok=True)
    for channel in folder.glob("*.ts"):
        if not (target / channel.name).exists():
            api.annotate(channel, target / channel.name)
    return target


def lines_of(*arguments: object) -> list[dict]:
    output = subprocess.check_output([STBFILTER, *map(str, arguments), "--json"], text=True)
    return [json.loads(line) for line in output.splitlines()]


def score(folder: Path, detections: list[dict], stills: bool) -> dict:
    scorer = runpy.run_path(str(SHARED / "accuracy" / "score.py"))["score"]
    return scorer(json.loads((folder / "truth.json").read_text()), detections, stills)


def score_campaigns(folder: Path, lines: list[dict], task: str) -> dict:
    scorer = runpy.run_path(str(SHARED / "accuracy" / "score_campaigns.py"))["score"]
    return scorer(json.loads((folder / "truth.json").read_text()), lines, task)


def broadcast_scores(folder: Path, channels: Path, *options: str) -> dict[str, dict]:
    scores = {}
    for option, examples in (("--clip", "clips"), ("--image", "stills")):
        lines = lines_of(
            "scan", *sorted(channels.glob("*.ts")), option, folder / examples, *options
        )
        result = scores[examples] = score(folder, lines, examples == "stills")
        result["worst_recall"] = min(result.pop("recall_by_change").values())
        result["marked_picture"] = sum("picture" in line["differs"] for line in lines)
    return scores


def campaign_lines(folder: Path, channels: Path, *options: str) -> dict[str, list[dict]]:
    television = *sorted(channels.glob("tv-*.ts")), "--clip", folder / "spots"
    radio = channels / "radio.ts", "--sound", folder / "radio-spots"
    return {
        "airings": lines_of("scan", *television, *options),
        "radio": lines_of("scan", *radio, *options),
    }


def campaign_scores(folder: Path, channels: Path, *options: str) -> dict[str, dict]:
    found = campaign_lines(folder, channels, *options)
    return {task: score_campaigns(folder, lines, task) for task, lines in found.items()}


SETS = {"broadcast": (broadcast, broadcast_scores), "campaigns": (campaigns, campaign_scores)}


@click.command(help=__doc__)
@click.argument("kind", type=click.Choice(list(SETS)))
@click.argument("seeds", type=int, nargs=-1, required=True)
@click.option(
    "--annotated", "annotate", is_flag=True, help="Pass the channels through the head-end."
)
@click.option("--exhaustive", is_flag=True, help="Pass this on to `scan`.")
def main(kind: str, seeds: tuple[int, ...], annotate: bool, exhaustive: bool) -> None:
    make, scores = SETS[kind]
    for seed in seeds:
        folder = make(seed)
        channels = annotated(folder) if annotate else folder
        for task, result in scores(folder, channels, *["--exhaustive"] * exhaustive).items():
            print(f"seed {seed}, {task}: {json.dumps(result)}", flush=True)


if __name__ == "__main__":
    main()
