"""Admitting, taking and showing examples."""

import hashlib
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from stbfilter.descriptors.catalog import Picture
from stbfilter.descriptors.picture import Prepared
from stbfilter.engine.examples import CLIP_FRAMES_PER_S, ClipExample
from stbfilter.errors import StbfilterError
from stbfilter.media.examples import cached_example, kept_part, kind_of, load_example
from stbfilter.media.frames import Converter
from stbfilter.media.kinds import ExampleSpec, Kind
from stbfilter.media.playback import cut_clip
from stbfilter.media.recording import Playable, PlayableExample
from stbfilter.media.stills import read_still
from stbfilter.media.video import read_pictures
from stbfilter.panel.jobs.video import as_jpeg, as_recording, waveform

MAX_CLIP_S = 1800

_INTO_CLIP_S = 1.5  # past a fade-in
_MAX_WAVEFORM_S = 60
_UNFINISHED_S = 0.3  # the newest pictures of a live stream may lack those that they refer to


class Admitted(NamedTuple):
    """What an uploaded file turned out to be."""

    id: str
    kind: Kind
    duration_s: float | None = None
    kept_s: tuple[float, float] | None = None
    has_sound: bool = False


def example_picture(
    spec: ExampleSpec, cache_dir: Path, analysed: bool, at_s: float | None
) -> bytes:
    """A clip is shown at `at_s`, or by a picture with detail early in the part that is kept."""
    example = None if spec.kind == "image" else cached_example(spec, cache_dir)
    start_s, end_s = (example and kept_part(example)) or (0, _MAX_WAVEFORM_S)
    if spec.kind == "sound":
        length_s = min(end_s - start_s, _MAX_WAVEFORM_S)
        return as_jpeg(waveform(PlayableExample(spec.path), start_s, length_s))
    if spec.kind == "image":
        picture = read_still(spec.path)
    elif at_s is not None:
        picture, *_ = _pictures_from(spec.path, at_s, 1 / CLIP_FRAMES_PER_S, 1)
    else:
        first, *later = _pictures_from(spec.path, start_s, _INTO_CLIP_S, 3, end_s)
        picture = next((one for one in later if not Prepared(one).flat), first)
    return as_jpeg(Image.fromarray(Prepared(picture).rgb) if analysed else _unstretched(picture))


def admit_example(path: Path, cache_dir: Path) -> Admitted:
    """Find out what an uploaded file is, and describe it into the daemon's cache."""
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()[:32]
    read_s = 0.0

    def count(seconds: float) -> None:
        """A file can misstate its length, so it is measured."""
        nonlocal read_s
        read_s += seconds
        if read_s > MAX_CLIP_S:
            raise StbfilterError(
                f"the example runs for over {MAX_CLIP_S // 60} minutes, the panel's limit; "
                "cut it, or list it in the config file"
            )

    try:
        kind = kind_of(path)
        example = load_example(ExampleSpec(kind, path), cache_dir, count)
    except StbfilterError as error:
        raise StbfilterError(str(error).replace(str(path), "the example")) from None
    if not isinstance(example, ClipExample):
        return Admitted(f"{digest}.{kind}", kind)
    has_sound = len(example.words) > 0
    return Admitted(f"{digest}.{kind}", kind, example.duration_s, kept_part(example), has_sound)


def take_from_recording(
    path: Path, languages: Collection[str], start_s: float, length_s: float | None, target: Path
) -> float | None:
    """Returns the length that could be taken, as does the next."""
    return _take(Playable(path, languages), start_s, length_s, target)


def take_from_stream(
    stream: bytes, languages: Collection[str], length_s: float | None, target: Path
) -> float | None:
    with as_recording(stream, languages) as recording:
        start_s = max(0, recording.duration_s - length_s - _UNFINISHED_S) if length_s else 0
        return _take(recording, start_s, length_s, target)


def _pictures_from(
    path: Path, start_s: float, step_s: float, count: int, end_s: float = float("inf")
) -> list[Picture]:
    timed = read_pictures(path, CLIP_FRAMES_PER_S)
    first_s = start_s - 0.5 / CLIP_FRAMES_PER_S
    step = round(step_s * CLIP_FRAMES_PER_S)
    later = (each for each in timed if each[0] >= first_s)
    chosen = islice(later, 0, (count - 1) * step + 1, step)
    pictures = [picture for time_s, picture in chosen if time_s < end_s]
    if not pictures:
        raise StbfilterError("the example ends before that time")
    return pictures


def _take(source: Playable, start_s: float, length_s: float | None, target: Path) -> float | None:
    if start_s > source.duration_s - (1 if length_s else -1):
        raise StbfilterError(f"it ends after {source.duration_s:.1f} s; start earlier")
    if length_s:
        length_s = min(length_s, source.duration_s - start_s)
        cut_clip(source, start_s, length_s, target)
    elif source.is_sound_only:
        raise StbfilterError("radio has no picture; take some seconds of it instead")
    else:
        shown = source.picture_at(start_s)
        _unstretched(Converter().picture(shown.frame, shown.pixel_aspect)).save(target, "PNG")
    return length_s


def _unstretched(picture: Picture) -> Image.Image:
    image = Image.fromarray(picture.rgb)
    return image.resize((round(image.height * min(max(picture.aspect, 0.1), 10)), image.height))
