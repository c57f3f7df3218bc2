"""How well `match: similar` finds other frames of a scene, and how few of other scenes.

    python -m tools.similar          # the presets and the paper's measure, on the test videos
    python -m tools.similar --tune   # the best weights on the other half of the videos

Scenes are labelled by a program: a scene is a shot, and shots end where the pixels jump. A frame
should be found if it is in the example's shot and 1 to 10 s from it. It should not be found if it
is from another video. Each shot counts once, however long it is.
"""

import argparse
import itertools
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stbfilter.descriptors.catalog import S_FRAMES_PER_S
from stbfilter.descriptors.distance import distances, points_of
from stbfilter.descriptors.metrics import METRICS, UNITS
from stbfilter.filtering.index import FilterIndex
from stbfilter.filtering.measure import Measure, preset
from stbfilter.filtering.stream import StreamFilter
from tools.described import Footage, annotated, footage

PAPER = Measure({"scalable_color": 1 / 200, "color_structure": 1 / 3, "edge_histogram": 1 / 5}, 3)
FRAMES_A_SHOT = 10
# Files that the footage's manifest gives as one set or one film.
ONE_VIDEO = (
    ("mdn_crystal", "mdn_elf", "mdn_frog", "mdn_monster", "mdn_pig", "mdn_rabbit"),
    ("mdn_tears-of-steel-battle-clip-medium", "simpl_vp9_562"),
    ("simpl_vp9_webrtc_3", "simpl_vp9_webrtc_4"),
    ("boofcv_fid_movie", "boofcv_fid_movie_b"),
)


class Trial(NamedTuple):
    frames: np.ndarray
    examples: np.ndarray
    """Positions in `frames`. The shares below are examples x frames, and each sums to 1."""
    same_scene: np.ndarray
    other_video: np.ndarray


def trial(source: Footage, half: int) -> Trial:
    names = source.sources.copy()
    for files in ONE_VIDEO:
        names[np.isin(names, files)] = files[0]
    videos = np.unique(names, return_inverse=True)[1]
    frames = np.flatnonzero((videos % 2 == half) & ~source.descriptions["flat"])
    videos, shots = videos[frames], _shots(source.changes)[frames]
    in_shots = [np.flatnonzero(shots == shot) for shot in np.unique(shots)]
    examples = np.concatenate([s[:: -(-len(s) // FRAMES_A_SHOT)] for s in in_shots])
    apart_s = np.abs(frames[examples, None] - frames) / S_FRAMES_PER_S
    same = (shots[examples, None] == shots) & (apart_s >= 1) & (apart_s <= 10)
    same = same / same.sum(axis=1, keepdims=True).clip(1)
    other = (videos[examples, None] != videos) / np.bincount(shots)[shots]
    examples_in_shot = np.bincount(shots[examples])[shots[examples], None]
    same, other = same / examples_in_shot, other / examples_in_shot
    return Trial(frames, examples, same / same.sum(), other / other.sum())


def _shots(changes: np.ndarray) -> np.ndarray:
    """A cut is a large change, and twice what is usual in the seconds around it."""
    usual = np.median(sliding_window_view(np.pad(changes, 5, "edge"), 11), axis=1)
    return np.cumsum((changes > 20) & (changes > 2 * usual) | (changes == 255))


def report(source: Footage) -> None:
    test = trial(source, half=1)
    stream = annotated(source.descriptions[test.frames])
    measures = {f"`similar`, {s}": preset("similar", s) for s in ("strict", "normal", "loose")}
    measures |= {"the paper's weights, radius 3": PAPER, "`copy`, normal": preset("copy")}
    print(f"{len(test.examples)} examples, {len(test.frames)} frames\n")
    print("| measure | same scene found | other videos found |\n|---|---|---|")
    for name, measure in measures.items():
        index = FilterIndex(source.queries(test.frames[test.examples], measure))
        hits = StreamFilter(index).feed(stream)
        found = hits["query"], hits["frame"]
        same, other = test.same_scene[found].sum(), test.other_video[found].sum()
        print(f"| {name} | {same:.1%} | {other:.3%} |")


def tune(source: Footage) -> None:
    """Multiples of the paper's weights, by what they find when 0.1% of other videos pass."""
    train = trial(source, half=0)
    points = points_of(source.descriptions[train.frames])
    terms = {
        name: np.array([distances(name, points[e], points) for e in train.examples]).ravel()
        * (PAPER.weights[name] / UNITS[name])
        for name in METRICS[1:]
    }
    results = []
    for multiples in itertools.product((0, 0.5, 1, 2), (1,), (0, 0.5, 1, 2, 3)):
        total = sum(m * term for m, term in zip(multiples, terms.values(), strict=True))
        radii = np.arange(0, 20, 0.05)
        same, other = (
            np.histogram(total, radii, weights=shares.ravel())[0].cumsum()
            for shares in (train.same_scene, train.other_video)
        )
        steps = np.searchsorted(other, [0.0001, 0.001, 0.01]) - 1
        results.append((same[steps].round(3).tolist(), radii[steps + 1].round(2), multiples))
    print("found at 0.01, 0.1 and 1%; the radii; multiples for", ", ".join(terms))
    for result in sorted(results, key=lambda result: -result[0][1]):
        print(*result)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tune", action="store_true")
    (tune if parser.parse_args().tune else report)(footage())
