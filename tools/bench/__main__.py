"""Measure every row beside its peer: `python -m tools.bench [NAME...]`, on an idle machine.

Prints the rows of docs/measurements.md and draws its plot. Rows that are not measured again
keep their last result in the plot.
"""

import argparse
import json
from dataclasses import asdict
from importlib import import_module

from matplotlib.figure import Figure

from tools.bench.row import CACHE, ROOT, Row

NAMES = (
    "daemon",
    "pictures",
    "clips",
    "sound",
    "history",
    "headend",
    "scan",
    "panel",
    "reconcile",
    "repeats",
    "history",
)
PLOT = ROOT / "docs" / "img" / "benchmarks.png"


def draw(rows: list[Row]) -> None:
    figure = Figure(figsize=(10, 1 + 0.38 * len(rows)), layout="constrained")
    axes, places = figure.subplots(), range(len(rows))
    colours = ["#2a9d68" if row.ratio <= row.goal else "#d1495b" for row in rows]
    axes.barh(places, [row.ratio / row.goal for row in rows], color=colours)
    labels = [f"{row.work}\nbeside {row.peer}".replace("`", "") for row in rows]
    axes.set_yticks(places, labels, fontsize=7)
    axes.axvline(1, color="black", linewidth=1)
    axes.set(xlabel="cost as a share of what the goal allows", ylim=(len(rows) - 0.5, -0.5))
    figure.savefig(PLOT, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    names = parser.parse_args().names or NAMES
    if unknown := set(names) - set(NAMES):
        parser.error(f"no benchmark is called {unknown.pop()}")
    CACHE.mkdir(parents=True, exist_ok=True)
    print("| work | ours | peer | theirs | ratio | goal |\n|---|---|---|---|---|---|")
    for name in names:
        rows = import_module(f"tools.bench.{name}").measure()
        print(*rows, sep="\n", flush=True)
        (CACHE / f"rows-{name}.json").write_text(json.dumps([asdict(row) for row in rows]))
    kept = [path for name in NAMES if (path := CACHE / f"rows-{name}.json").exists()]
    draw([Row(**row) for path in kept for row in json.loads(path.read_text())])


if __name__ == "__main__":
    main()
