"""Falchi's experiments on the shared footage, from the product's own counters.

    python -m tools.falchi            # the tables of docs/pivots.md, and its plots
    python -m tools.falchi --timing   # CPU time against the thresholds and the number of pivots

As in the paper, each query is a frame of the stream and is filtered on its own, so the index over
the filters plays no part. Costs are means over the queries.
"""

import argparse
import time
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from PIL import Image

from stbfilter.filtering.estimate import estimated_cost, pivot_rate
from stbfilter.filtering.index import FilterIndex
from stbfilter.filtering.measure import Measure, preset
from stbfilter.filtering.stream import Counts, StreamFilter
from stbfilter.metadata.annotator import Annotator
from stbfilter.metadata.sframe import THRESHOLDS
from tools.bench.row import ROOT
from tools.described import annotated, footage
from tools.similar import PAPER

QUERIES = 40
# The paper's radii and thresholds. The layout is not in the paper, and has our own.
RADII = {"scalable_color": 200, "color_structure": 3, "edge_histogram": 5, "layout": 0.7}
PAPER_THRESHOLDS = {"scalable_color": 250, "color_structure": 3, "edge_histogram": 9.6}
BASE_THRESHOLDS = THRESHOLDS | PAPER_THRESHOLDS
MEASURES = {name: Measure({name: 1}, radius) for name, radius in RADII.items()}
MEASURES["combined"] = PAPER
THRESHOLD_SCALES = (0.2, 0.4, 0.6, 0.8, 1, 1.25, 1.5, 2, 2.5)
RADIUS_SCALES = (0.25, 0.5, 0.75, 1, 1.25, 1.5, 2)
PIVOT_COUNTS = (1, 8, 16, 32)


@cache
def stream(scale: float, pivots: int = 1) -> np.ndarray:
    thresholds = {name: scale * value for name, value in BASE_THRESHOLDS.items()}
    return annotated(footage().descriptions, Annotator(thresholds, pivots))


def scaled(name: str, radius_scale: float) -> Measure:
    return Measure(MEASURES[name].weights, MEASURES[name].radius * radius_scale)


@cache
def run(measure: Measure, scale: float = 1, pivots: int = 1) -> tuple[np.ndarray, float]:
    """Each query's cost, and the share of frames that pass."""
    descriptions, frames = footage().descriptions, stream(scale, pivots)
    counts: list[Counts] = []
    passed = 0
    for example in footage().examples(QUERIES):
        one = StreamFilter(FilterIndex([(descriptions[example : example + 1], measure)]), pivots)
        passed += len(one.feed(frames))
        counts.append(one.counts)
    return np.array([c.cost for c in counts]), passed / QUERIES / len(frames)


def cost(measure: Measure, scale: float = 1, pivots: int = 1) -> float:
    return float(run(measure, scale, pivots)[0].mean())


def pivot_share(name: str, scale: float) -> float:
    return float(np.mean([pivot_rate(stream(scale), n) for n in MEASURES[name].weights]))


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (head, ["---"] * len(head), *rows):
        print("|", " | ".join(f"{v:.1%}" if isinstance(v, float) else str(v) for v in row), "|")
    print()


def figure_7() -> None:
    rows = []
    for name, measure in MEASURES.items():
        costs, passed = run(measure)
        best = min(THRESHOLD_SCALES, key=lambda scale, measure=measure: cost(measure, scale))
        rows.append(
            [
                name,
                pivot_share(name, 1),
                passed,
                cost(measure),
                cost(measure) - pivot_share(name, 1),
                f"{costs.min():.1%} to {costs.max():.1%}",
                estimated_cost(stream(1), measure),
                f"{cost(measure, best):.1%} at {best} x",
            ]
        )
    head = "descriptor", "pivots", "pass", "cost", "less pivots", "range", "estimate", "best"
    table(head, rows)


def figure_9() -> None:
    measure, rows = Measure({"scalable_color": 1}, 120), []
    for k in PIVOT_COUNTS:
        best = min((1, 1.5, 2, 2.5, 3), key=lambda scale, k=k: cost(measure, scale, k))
        whole, share = cost(measure, 1, k), pivot_share("scalable_color", 1)
        rows.append([k, whole, whole - share, f"{cost(measure, best, k):.1%} at {best * 250:g}"])
    table(["pivots", "threshold 250", "less pivots", "best threshold"], rows)
    print(f"{run(measure)[1]:.2%} of frames pass\n")


def plot(file: str, x_label: str, panels: dict[str, dict[str, tuple[list, list]]]) -> None:
    figure = Figure((2.1 * len(panels) + 1.4, 2.5), layout="constrained")
    figure.subplots(1, len(panels), sharey=True)
    for axes, (title, curves) in zip(figure.axes, panels.items(), strict=True):
        for label, (x, y) in curves.items():
            axes.plot(x, y, "-" if label[0].isdigit() else "--", label=label)
        axes.set(title=title.replace("_", " "), xlabel=x_label, ylim=(0, 0.6))
        axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    figure.axes[0].set_ylabel("cost")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    path = ROOT / "docs" / "img" / file
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=80)
    Image.open(path).convert("RGB").quantize(64).save(path, optimize=True)


def against_threshold(name: str) -> dict[str, tuple[list, list]]:
    """Figure 5."""
    x = [scale * BASE_THRESHOLDS.get(name, 1) for scale in THRESHOLD_SCALES]
    curves = {
        f"{r} x radius": (x, [cost(scaled(name, r), scale) for scale in THRESHOLD_SCALES])
        for r in (0.5, 1, 1.5)
    }
    return curves | {"pivots alone": (x, [pivot_share(name, s) for s in THRESHOLD_SCALES])}


def against_radius(name: str) -> dict[str, tuple[list, list]]:
    """Figures 6, 8b and 9."""
    measures = [scaled(name, r) for r in RADIUS_SCALES]
    curves = {f"{k} pivot{'s' * (k > 1)}": [cost(m, 1, k) for m in measures] for k in PIVOT_COUNTS}
    curves["estimate, 1 pivot"] = [estimated_cost(stream(1), m) for m in measures]
    curves["frames that pass"] = [run(m)[1] for m in measures]
    return {label: ([m.radius for m in measures], y) for label, y in curves.items()}


def timing() -> None:
    """Microseconds a frame, with the index, for multiples of the default thresholds."""
    scales, source, rows = (0.5, 0.75, 1, 1.5), footage(), []
    streams = [
        annotated(source.descriptions, Annotator({n: s * v for n, v in THRESHOLDS.items()}))
        for s in scales
    ]
    for match in ("copy", "similar"):
        for count in (100, 1000, 10_000):
            index = FilterIndex(source.queries(source.examples(count), preset(match)))
            cells = [" / ".join(_us(index, f, k) for k in (1, 2, 4)) for f in streams]
            rows.append([f"{count:,} `{match}`", *cells])
    table(["k = 1 / 2 / 4", *(f"{s} x" for s in scales)], rows)


def _us(index: FilterIndex, frames: np.ndarray, pivots: int) -> str:
    StreamFilter(index).feed(frames[:100])
    start = time.process_time()
    StreamFilter(index, pivots).feed(frames)
    return f"{(time.process_time() - start) / len(frames) * 1e6:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--timing", action="store_true")
    if parser.parse_args().timing:
        timing()
        return
    figure_7()
    figure_9()
    plot("pivot-threshold.png", "threshold", {name: against_threshold(name) for name in MEASURES})
    plot("pivot-radius.png", "radius", {name: against_radius(name) for name in MEASURES})


if __name__ == "__main__":
    main()
