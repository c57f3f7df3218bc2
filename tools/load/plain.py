"""Plain broadcasts of five minutes, in which the clip of `material` airs once: 5% of the time."""

import subprocess
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

from tools.bench.row import SHARED
from tools.load import material
from tools.load.material import FOLDER, PIECE_S, RATE_BPS, ffmpeg, making

LENGTH_S = 20 * PIECE_S
_CAPTURES = {
    "hd-captured": ("spts_1080i_seg0.ts", "spts_1080i_ac3_subs.ts", "nopsi_1440x1080i.ts"),
    "sd-captured": ("h264_576_ac3_promo.ts",),
}
_X264 = "-c:v libx264 -preset veryfast -g 50 -pix_fmt yuv420p -r 25"
_ENCODING = {
    "hd": f"-s 1920x1080 {_X264} -b:v 6000k -maxrate 7000k -bufsize 3000k",
    "sd": f"-s 720x576 {_X264} -b:v 2500k -maxrate 3400k -bufsize 1500k",
}
_FILLERS = ("popcorn_trailer.mp4",)
KINDS = ("hd", "sd", *_CAPTURES, "sd-mpeg2")


def rate_bps(kind: str) -> int:
    """H.264 in standard definition is broadcast at half the rate of the others, or less."""
    return RATE_BPS // 2 if kind in ("sd", "sd-captured") else RATE_BPS


def broadcast(kind: str) -> tuple[Path, material.Airing]:
    """The stream, and the airing in it. Around that, a captured kind repeats real broadcasts."""
    airing = material.airings()[0]
    if kind == "sd-mpeg2":
        return material.broadcast("sd", annotated=False), airing
    path, definition = FOLDER / f"{kind}-skimming.ts", kind[:2]
    if kind in _CAPTURES:
        fillers = [_captured(name) for name in _CAPTURES[kind]]
    else:
        fillers = [_encoded(material.FOOTAGE / name, definition) for name in _FILLERS]
    # The airing does not open the stream, as the sender's return to the start ends a recording.
    start_s = sum(map(_length_s, fillers))
    if not path.exists():
        rest = _repeated(fillers, LENGTH_S - PIECE_S - start_s)
        _join([*fillers, _encoded(airing.example, definition), *rest], path, rate_bps(kind))
    return path, material.Airing(airing.kind, airing.example, start_s, start_s + PIECE_S)


def _encoded(source: Path, definition: str) -> Path:
    path = FOLDER / f"piece-{definition}-{source.stem}.ts"
    if not path.exists():
        with making(path) as partial:
            ffmpeg("-i", source, "-t", PIECE_S, "-an", *_ENCODING[definition].split(), partial)
    return path


def _captured(name: str) -> Path:
    """Its whole groups of pictures, as they were broadcast."""
    source, path = SHARED / "data" / "captures" / name, FOLDER / f"piece-{name}"
    if not path.exists():
        flags = [line for line in _probe(source, "packet=flags") if line]
        keys = [at for at, flag in enumerate(flags) if flag.startswith("K")]
        with making(path) as partial:
            ffmpeg(
                *("-v", "fatal", "-i", source, "-map", "0:v:0", "-c", "copy"),
                *("-frames:v", keys[-1] - keys[0], partial),
            )
    return path


def _length_s(piece: Path) -> float:
    return float(_probe(piece, "format=duration")[0])


def _repeated(pieces: list[Path], left_s: float) -> Iterator[Path]:
    lengths_s = {piece: _length_s(piece) for piece in pieces}
    for piece in cycle(pieces):
        if left_s <= 0:
            return
        left_s -= lengths_s[piece]
        yield piece


def _join(pieces: list[Path], path: Path, mux_bps: int) -> None:
    listing = path.with_suffix(".txt")
    listing.write_text("".join(f"file '{piece.name}'\n" for piece in pieces))
    with making(path) as partial:
        ffmpeg(
            *("-v", "fatal", "-f", "concat", "-i", listing, "-f", "lavfi", "-i", "sine=r=48000"),
            *("-c:v", "copy", "-c:a", "mp2", "-b:a", "192k", "-t", LENGTH_S),
            *("-muxrate", mux_bps, partial),
        )


def _probe(path: Path, entries: str) -> list[str]:
    command = ["ffprobe", "-v", "quiet", "-select_streams", "v:0", "-show_entries", entries]
    return subprocess.check_output([*command, "-of", "csv=p=0", path], text=True).splitlines()
