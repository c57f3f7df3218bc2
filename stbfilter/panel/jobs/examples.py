"""Admitting, taking and showing examples."""

import hashlib
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from PIL import Image, UnidentifiedImageError

from stbfilter.descriptors.catalog import Picture
from stbfilter.descriptors.picture import Prepared
from stbfilter.errors import StbfilterError
from stbfilter.media.examples import load_clip, load_picture
from stbfilter.media.frames import Converter
from stbfilter.media.playback import cut_clip
from stbfilter.media.recording import Playable
from stbfilter.media.stills import read_still
from stbfilter.media.video import read_pictures
from stbfilter.panel.jobs.video import as_jpeg, as_recording

MAX_CLIP_S = 1800

Kind = Literal["image", "clip"]


class Admitted(NamedTuple):
    id: str
    kind: Kind
    duration_s: float | None


def example_picture(path: Path, kind: Kind, analysed: bool) -> bytes:
    """A clip is shown by its picture at 1.5 s, as its events are, or by another with detail."""
    if kind == "image":
        picture = read_still(path)
    else:
        opening = [picture for _, picture in islice(read_pictures(path, 2 / 3), 3)]
        telling = (one for one in opening[1:] if not Prepared(one).flat)
        picture = next(telling, opening[0])
    return as_jpeg(Image.fromarray(Prepared(picture).rgb) if analysed else _unstretched(picture))


def admit_example(path: Path, cache_dir: Path) -> Admitted:
    """Find out what an uploaded file is, and describe it into the daemon's cache."""
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()[:32]
    try:
        try:
            load_picture(path, cache_dir)
            return Admitted(f"{digest}.image", "image", None)
        except StbfilterError as error:
            if not isinstance(error.__cause__, UnidentifiedImageError):
                raise
        return Admitted(f"{digest}.clip", "clip", _admit_clip(path, cache_dir))
    except StbfilterError as error:
        message = str(error).replace("is not a video", "is not a picture or a video")
        raise StbfilterError(message.replace(str(path), "the example")) from None


def take_from_recording(path: Path, start_s: float, length_s: float | None, target: Path) -> None:
    _take(Playable(path), start_s, length_s, target)


def take_from_stream(stream: bytes, length_s: float | None, target: Path) -> None:
    with as_recording(stream) as recording:
        start_s = max(0, recording.duration_s - length_s - 0.3) if length_s else 0
        _take(recording, start_s, length_s, target)


def _admit_clip(path: Path, cache_dir: Path) -> float:
    read_s = 0.0

    def count(seconds: float) -> None:
        """A file can misstate its length, so it is measured."""
        nonlocal read_s
        read_s += seconds
        if read_s > MAX_CLIP_S:
            raise StbfilterError(
                f"the clip runs for over {MAX_CLIP_S // 60} minutes, the panel's limit; "
                "cut it, or list it in the config file"
            )

    return load_clip(path, cache_dir, advance=count).duration_s


def _take(recording: Playable, start_s: float, length_s: float | None, target: Path) -> None:
    if start_s > recording.duration_s - (1 if length_s else -1):
        raise StbfilterError(f"the video ends after {recording.duration_s:.1f} s; start earlier")
    if length_s:
        cut_clip(recording, start_s, min(length_s, recording.duration_s - start_s), target)
    else:
        shown = recording.picture_at(start_s)
        _unstretched(Converter().picture(shown.frame, shown.pixel_aspect)).save(target, "PNG")


def _unstretched(picture: Picture) -> Image.Image:
    image = Image.fromarray(picture.rgb)
    return image.resize((round(image.height * min(max(picture.aspect, 0.1), 10)), image.height))
