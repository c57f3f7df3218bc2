"""Example files, described once and cached by their content."""

import hashlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from stbfilter.descriptors import markov
from stbfilter.descriptors.blank import blank_error
from stbfilter.descriptors.catalog import DESCRIPTION, Picture
from stbfilter.descriptors.describe import describe
from stbfilter.descriptors.picture import Prepared
from stbfilter.descriptors.views import layout_views
from stbfilter.engine.examples import CLIP_FRAMES_PER_S, ClipDescriptor, ClipExample, PictureExample
from stbfilter.errors import StbfilterError
from stbfilter.media.stills import read_still
from stbfilter.media.video import open_regular, read_pictures

MAX_CLIP_S = 4 * 3600
MIN_CLIP_S = 1.0  # of pictures that are not flat
REVISION = 3  # of what is cached; raise it whenever an example would be described differently

_CHECK_BYTES = 16


def load_picture(path: Path, cache_dir: Path | None) -> PictureExample:
    entry = _Entry(path, cache_dir, "picture")
    return _picture(entry.read() or entry.write(_describe_picture(path)))


def load_clip(
    path: Path,
    cache_dir: Path | None,
    descriptor: ClipDescriptor = "layout",
    advance: Callable[[float], None] | None = None,
) -> ClipExample:
    """`advance` is told of each further second that is described."""
    entry = _Entry(path, cache_dir, descriptor)
    data = entry.read() or entry.write(_describe_clip(path, descriptor, advance))
    return _clip(entry.digest, descriptor, data)


def cached_picture(path: Path, cache_dir: Path | None) -> PictureExample | None:
    data = _Entry(path, cache_dir, "picture").read()
    return _picture(data) if data else None


def cached_clip(
    path: Path, cache_dir: Path | None, descriptor: ClipDescriptor = "layout"
) -> ClipExample | None:
    entry = _Entry(path, cache_dir, descriptor)
    data = entry.read()
    return _clip(entry.digest, descriptor, data) if data else None


def picture_views(picture: Picture) -> np.ndarray:
    """The distinct views of a picture example."""
    layouts = layout_views(picture, Prepared(picture))
    _, firsts = np.unique(layouts, axis=0, return_index=True)
    views = np.full(len(firsts), describe(picture), DESCRIPTION)
    views["layout"] = layouts[np.sort(firsts)]
    return views


def clip_frames(
    pictures: Iterable[tuple[float, Picture]], descriptor: ClipDescriptor
) -> tuple[np.ndarray, np.ndarray]:
    """The views of a clip's frame at each tick, and which are flat."""
    frames: list[np.ndarray] = []
    flat: list[bool] = []
    for time_s, picture in pictures:
        tick = round(time_s * CLIP_FRAMES_PER_S)
        while 0 < len(frames) < tick:  # a slow frame rate: the last picture stays on the screen
            frames.append(frames[-1])
            flat.append(flat[-1])
        if len(frames) <= tick:
            prepared = Prepared(picture)
            if descriptor == "layout":
                frames.append(layout_views(picture, prepared))
            else:
                frames.append(markov.extract(prepared.rgb)[None])
            flat.append(prepared.flat)
    return np.array(frames), np.array(flat)


def _describe_picture(path: Path) -> bytes:
    views = picture_views(read_still(path))
    if views["flat"][0]:
        raise blank_error(path)
    return views.tobytes()


def _describe_clip(
    path: Path, descriptor: ClipDescriptor, advance: Callable[[float], None] | None
) -> bytes:
    def pictures() -> Iterable[tuple[float, Picture]]:
        for time_s, picture in read_pictures(path, CLIP_FRAMES_PER_S):
            if time_s > MAX_CLIP_S:
                raise StbfilterError(f"{path} runs for over {MAX_CLIP_S // 3600} h; split it")
            if advance:
                advance(1 / CLIP_FRAMES_PER_S)
            yield time_s, picture

    frames, flat = clip_frames(pictures(), descriptor)
    if flat.all():
        raise blank_error(path)
    if (~flat).sum() < MIN_CLIP_S * CLIP_FRAMES_PER_S:
        raise StbfilterError(
            f"{path} has less than {MIN_CLIP_S:g} s of pictures with detail, too little for a "
            "clip; choose a longer one, or use a picture filter"
        )
    return np.array(frames.shape, "<u4").tobytes() + frames.tobytes() + flat.tobytes()


def _picture(data: bytes) -> PictureExample:
    return PictureExample(np.frombuffer(bytearray(data), DESCRIPTION))


def _clip(digest: str, descriptor: ClipDescriptor, data: bytes) -> ClipExample:
    shape = np.frombuffer(data, "<u4", 3)
    frames, flat = np.split(np.frombuffer(bytearray(data), np.uint8, offset=12), [shape.prod()])
    return ClipExample(digest, descriptor, frames.reshape(shape), flat.view(bool))


class _Entry:
    """One example's file in the cache. The cache only saves time, so its faults are not errors."""

    def __init__(self, example: Path, cache_dir: Path | None, kind: str) -> None:
        with open_regular(example) as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()[:32]  # type: ignore[call-overload]
        self.digest = f"{content}-{kind}-{REVISION}"
        self._path = Path(cache_dir, "examples", self.digest) if cache_dir else None

    def read(self) -> bytes | None:
        with suppress(OSError):
            stored = self._path.read_bytes() if self._path else b""
            data = stored[_CHECK_BYTES:]
            return data if stored[:_CHECK_BYTES] == _check(data) else None
        return None

    def write(self, data: bytes) -> bytes:
        if self._path:
            with suppress(OSError):
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._path.write_bytes(_check(data) + data)
        return data


def _check(data: bytes) -> bytes:
    """A file that a crash or a second writer left incomplete fails this, and is made again."""
    return hashlib.sha256(data).digest()[:_CHECK_BYTES]
