"""A broadcast of real footage for load runs, and examples to look for in it. Made once."""

import csv
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from stbfilter.descriptors.describe import describe
from stbfilter.media.examples import REVISION
from stbfilter.media.stills import read_still
from tools.bench.row import CACHE, SHARED

FOLDER = CACHE / "load"
FOOTAGE = SHARED / "data" / "footage"
RATE_BPS = 8_000_000
PIECE_S = 15
# Constant rate, so the video fills the stream: a receiver cannot save work on null packets.
CODECS = {
    "sd": "-s 720x576 -aspect 16:9 -c:v mpeg2video -g 12 -bf 2 -minrate 7300k",
    "hd": "-s 1920x1080 -c:v libx264 -preset veryfast -g 50 -x264-params nal-hrd=cbr",
}
PIECES = {"sd": 20, "hd": 2}


@dataclass(frozen=True)
class Airing:
    """Where the example of a filter lies in the standard-definition broadcast."""

    kind: str
    example: Path
    start_s: float
    end_s: float


def broadcast(definition: str = "sd", annotated: bool = True) -> Path:
    """One programme of 8 Mbit/s, cut from sources of PIECE_S seconds each."""
    plain = FOLDER / f"{definition}-plain.ts"
    if not plain.exists():
        _encode(definition, plain)
    if not annotated:
        return plain
    path = FOLDER / f"{definition}-annotated-{REVISION}.ts"
    if not path.exists():
        annotate(plain, path)
    return path


def annotate(plain: Path, path: Path) -> None:
    with making(path) as partial:
        headend = Path(sys.executable).with_name("stbfilter-headend")
        subprocess.run([headend, plain, partial], check=True)


def airings() -> list[Airing]:
    """A clip and a picture that the broadcast shows once each."""
    aired, _ = _sources()
    clip, picture = FOLDER / "aired-clip.mp4", FOLDER / "aired-picture.jpg"
    if not clip.exists():
        with making(clip) as partial:
            ffmpeg("-i", aired[_CLIP_PIECE], "-t", PIECE_S, "-an", "-preset", "ultrafast", partial)
    if not picture.exists():
        with making(picture) as partial:
            ffmpeg("-ss", 7, "-i", aired[_PICTURE_PIECE], "-frames:v", 1, "-q:v", 3, partial)
    shown_s = _PICTURE_PIECE * PIECE_S + 7
    return [
        Airing("clip", clip, _CLIP_PIECE * PIECE_S, (_CLIP_PIECE + 1) * PIECE_S),
        Airing("image", picture, shown_s, shown_s),
    ]


def filters(pictures: int = 1000, clips: int = 100, record: bool = True) -> list[dict]:
    """The two that air, which `record` or only log, and the rest from other footage."""
    aired = [airing for airing in airings() if pictures or airing.kind == "clip"]
    chosen = [{airing.kind: str(airing.example), "record": record} for airing in aired]
    chosen += [{"image": str(path)} for path in _spread(_pictures(), pictures - 1)]
    return chosen + [{"clip": str(path)} for path in _spread(_clips(), clips - 1)]


_CLIP_PIECE, _PICTURE_PIECE = 1, 0
_FIRST = ("popcorn_trailer.mp4", "mdn_tears-of-steel-battle-clip-medium.mp4")


def _sources() -> tuple[list[Path], dict[Path, float]]:
    """The footage that airs, in order, and the rest with its length in seconds."""
    with (FOOTAGE / "MANIFEST.tsv").open(encoding="utf-8") as manifest:
        rows = csv.DictReader(manifest, delimiter="\t")
        lengths_s = {FOOTAGE / row["file"]: float(row["seconds"]) for row in rows}
    first = [FOOTAGE / name for name in _FIRST]
    short = [p for p in sorted(lengths_s, key=lengths_s.get) if lengths_s[p] > PIECE_S + 0.5]
    aired = (first + [path for path in short if path not in first])[: PIECES["sd"]]
    return aired, {path: length_s for path, length_s in lengths_s.items() if path not in aired}


def _encode(definition: str, path: Path) -> None:
    sources = _sources()[0][: PIECES[definition]]
    piece = f"fps=25,trim=end_frame={25 * PIECE_S},scale=640:360,setsar=1,format=yuv420p"
    graph = "".join(f"[{i}:v]setpts=PTS-STARTPTS,{piece}[v{i}];" for i in range(len(sources)))
    graph += "".join(f"[v{i}]" for i in range(len(sources))) + f"concat=n={len(sources)}[v];"
    graph += f"sine=d={PIECE_S * len(sources)}:r=48000[a]"
    with making(path) as partial:
        ffmpeg(
            *(word for source in sources for word in ("-t", PIECE_S + 1, "-i", source)),
            *("-filter_complex", graph, "-map", "[v]", "-map", "[a]", "-r", 25),
            *f"{CODECS[definition]} -b:v 7300k -maxrate 7300k -bufsize 1835k".split(),
            *("-c:a", "mp2", "-b:a", "192k", "-muxrate", RATE_BPS, partial),
        )


def _pictures() -> list[Path]:
    folder = FOLDER / "pictures"
    if not folder.exists():
        with making(folder) as partial:
            partial.mkdir(exist_ok=True)
            for source in _sources()[1]:
                ffmpeg("-i", source, "-r", 1, "-q:v", 4, partial / f"{source.stem}-%04d.jpg")
            _drop_blank(partial)
    return sorted(folder.iterdir())


def _drop_blank(folder: Path) -> None:
    for path in list(folder.iterdir()):
        if describe(read_still(path))["flat"]:
            path.unlink()


def _clips() -> list[Path]:
    folder = FOLDER / "clips"
    if not folder.exists():
        with making(folder) as partial:
            partial.mkdir(exist_ok=True)
            for source, length_s in _sources()[1].items():
                for start_s in range(0, int(length_s) - PIECE_S, 11):
                    ffmpeg(
                        *("-ss", start_s, "-i", source, "-t", PIECE_S, "-an"),
                        *("-vf", "scale=320:-2", "-preset", "ultrafast"),
                        partial / f"{source.stem}-at-{start_s}.mp4",
                    )
    return sorted(folder.iterdir())


def _spread(paths: list[Path], count: int) -> list[Path]:
    if count > len(paths):
        raise SystemExit(f"the footage gives only {len(paths)} examples of the {count} wanted")
    return [paths[i * len(paths) // count] for i in range(count)]


@contextmanager
def making(path: Path) -> Iterator[Path]:
    """A name to write to, which takes the real one only when the work is done."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    print(f"making {path.name}", file=sys.stderr)
    partial = path.with_name(f"partial-{path.name}")
    yield partial
    partial.rename(path)


def ffmpeg(*arguments: object) -> None:
    subprocess.run(["ffmpeg", "-v", "error", "-nostdin", "-y", *map(str, arguments)], check=True)
