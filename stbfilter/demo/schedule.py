"""What the demo puts on the air, and the examples that it looks for."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice, repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from stbfilter.demo.footage import Scene, write_video
from stbfilter.descriptors.catalog import S_FRAMES_PER_S, Picture
from stbfilter.errors import UsageError
from stbfilter.media.video import read_pictures

SIZE = (512, 288)
FPS = 25
CLIP_S = 6
VIDEO_S = 24
"""How much of each of the user's videos is played."""


class Showing(NamedTuple):
    """One channel: a file to be looped, and the filters whose examples were cut from it."""

    name: str
    stream: Path
    story: str
    filters: list[dict[str, str]]


def first_channel(folder: Path) -> Showing:
    advert = write_video(folder / "advert.mp4", _advert(CLIP_S), FPS)
    card = Scene(4, SIZE, "Evening News").picture(0)
    Image.fromarray(card).save(folder / "title-card.png")
    known = chain(_scene(1, 2), _advert(CLIP_S), _scene(2, 4), repeat(card, 2 * FPS))
    frames = chain(known, _scene(3, 2), _rival(), _scene(10, 2))
    return Showing(
        "Valley One",
        write_video(folder / "valley.ts", frames, FPS, sound=True),
        "an advert, a title card, and a rival's advert that has no filter",
        [{"clip": advert.name}, {"image": "title-card.png"}],
    )


def second_channel(folder: Path) -> Showing:
    altered = (_fitted(rgb[:, ::-1] // 4 * 3, 2.2) for rgb in _advert(CLIP_S))
    frames = chain(_scene(5, 5), _rival(), altered, _scene(6, 3), _advert(3.5), _scene(9, 4))
    return Showing(
        "Harbour Two",
        write_video(folder / "harbour.ts", frames, FPS, sound=True),
        "the rival; our advert mirrored, dimmed and letterboxed, then cut short",
        [],
    )


def late_filter(folder: Path) -> dict[str, str]:
    """For a scene of the second channel, which airs before its filter is made."""
    return {"clip": write_video(folder / "late-trailer.mp4", _scene(5, 4, start_s=1), FPS).name}


def users_channel(number: int, name: str, video: Path, folder: Path) -> Showing:
    """A small copy of the video's start, with a clip and a picture taken from it."""
    pictures = list(islice(_steady(read_pictures(video, FPS)), VIDEO_S * FPS))
    if len(pictures) < 2 * FPS:
        raise UsageError(f"{video} is shorter than 2 s; choose a longer video")
    # The examples are the most detailed parts, so that neither is a fade or a black leader.
    small = np.array([picture.rgb[::4, ::4, 1] for picture in pictures], np.float32)
    detail = small.std(axis=(1, 2))
    length = min(CLIP_S * FPS, len(pictures))
    starts = range(0, max(len(pictures) // 2 - length, 0) + 1, FPS)
    start = max(starts, key=lambda start: detail[start : start + length].mean())
    half = len(pictures) // 2
    # In a fast pan, the picture might fall between two S-frames and resemble neither.
    motion = np.abs(small - np.roll(small, FPS // S_FRAMES_PER_S, axis=0)).mean(axis=(1, 2))
    moment = half + int((detail / (motion + 2))[half:].argmax())

    def frames(chosen: Iterable[Picture]) -> Iterator[np.ndarray]:
        return (_fitted(*picture) for picture in chosen)

    clip = write_video(folder / f"{number}.mp4", frames(pictures[start : start + length]), FPS)
    Image.fromarray(_fitted(*pictures[moment])).save(folder / f"{number}.png")
    # The ident parts one round of the loop from the next.
    loop = chain(_scene(number, 2), frames(pictures), _scene(number, 4, start_s=2))
    return Showing(
        name,
        write_video(folder / f"{number}.ts", loop, FPS),
        f"looking for its {start / FPS:.0f}-{(start + length) / FPS:.0f} s as a clip, "
        f"and its picture at {moment / FPS:.0f} s",
        [
            {"name": f"{name} clip", "clip": clip.name},
            {"name": f"{name} picture", "image": f"{number}.png"},
        ],
    )


def _scene(seed: int, seconds: float, start_s: float = 0) -> Iterator[np.ndarray]:
    return Scene(seed, SIZE).frames(seconds, FPS, start_s)


def _advert(seconds: float) -> Iterator[np.ndarray]:
    return islice(_shots("Balloon Tours", 7, 8, 11), round(seconds * FPS))


def _rival() -> Iterator[np.ndarray]:
    return _shots("Kite Trips", 12, 13, 14)


def _shots(caption: str, *seeds: int) -> Iterator[np.ndarray]:
    shots = (Scene(seed, SIZE, caption).frames(CLIP_S / len(seeds), FPS) for seed in seeds)
    return chain.from_iterable(shots)


def _steady(timed: Iterable[tuple[float, Picture]]) -> Iterator[Picture]:
    """FPS pictures a second, whatever the video's own rate."""
    shown, held = 0, None
    for time_s, picture in timed:
        while held is not None and shown < round(time_s * FPS):
            shown += 1
            yield held
        held = picture
    if held is not None:
        yield held


def _fitted(rgb: np.ndarray, aspect: float) -> np.ndarray:
    """The picture in that shape, between black bars."""
    width = min(max(round(SIZE[1] * aspect), 1), SIZE[0])
    height = min(max(round(width / aspect), 1), SIZE[1])
    image = Image.fromarray(rgb).resize((width, height), Image.Resampling.BILINEAR)
    return np.asarray(ImageOps.pad(image, SIZE))
