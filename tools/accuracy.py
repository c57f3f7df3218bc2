"""Accuracy of the `scan` command with default settings: `python -m tools.accuracy SEED...`."""

import argparse
import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

from tools.bench.row import CACHE, SHARED

STBFILTER = Path(sys.executable).with_name("stbfilter")


def broadcast(seed: int) -> Path:
    """The folder of a broadcast with known airings, made on first use."""
    folder = CACHE / f"broadcast-{seed}"
    if not (folder / "truth.json").exists():
        shutil.rmtree(folder, ignore_errors=True)
        maker, footage = SHARED / "accuracy" / "make_broadcast.py", SHARED / "data" / "footage"
        subprocess.run([sys.executable, maker, footage, folder, f"--seed={seed}"], check=True)
    return folder


def score(folder: Path, detections: list[dict], stills: bool) -> dict:
    scorer = runpy.run_path(str(SHARED / "accuracy" / "score.py"))["score"]
    return scorer(json.loads((folder / "truth.json").read_text()), detections, stills)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `scan`.")
    parser.add_argument("seeds", type=int, nargs="+")
    arguments, options = parser.parse_known_args()
    for seed in arguments.seeds:
        folder = broadcast(seed)
        for option, examples in (("--clip", "clips"), ("--image", "stills")):
            command = [STBFILTER, "scan", *sorted(folder.glob("*.ts")), option, folder / examples]
            lines = subprocess.check_output([*command, "--json", *options], text=True).splitlines()
            result = score(folder, [json.loads(line) for line in lines], examples == "stills")
            result["worst_recall"] = min(result.pop("recall_by_change").values())
            print(f"seed {seed}, {examples}: {json.dumps(result)}", flush=True)


if __name__ == "__main__":
    main()
