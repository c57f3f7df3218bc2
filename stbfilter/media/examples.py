"""Example files of every kind, described once and cached by their content."""

import hashlib
import struct
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from stbfilter.descriptors import markov
from stbfilter.descriptors.blank import blank_error
from stbfilter.descriptors.catalog import DESCRIPTION, Picture
from stbfilter.descriptors.describe import describe
from stbfilter.descriptors.picture import Prepared
from stbfilter.descriptors.views import layout_views
from stbfilter.engine.examples import ClipDescriptor, ClipExample, PictureExample
from stbfilter.errors import StbfilterError
from stbfilter.media.cache import ExampleCache
from stbfilter.media.containers import moving_streams, open_media, open_regular
from stbfilter.media.grounds import EXTREMES
from stbfilter.media.kinds import ExampleSpec, Kept, Kind
from stbfilter.media.spots import Progress, read_spot, stated_length_s
from stbfilter.media.stills import is_still, read_grounds

REVISION = 10  # of what is cached; raise it whenever an example would be described differently

Example = PictureExample | ClipExample

_SHORT_S = 300
_SPOT_HEADER = struct.Struct("<d4I")  # in_s, the shape of the frames, the number of words


def kind_of(path: Path) -> Kind:
    """What a file is, by its content: an animated GIF is a clip, and music with a cover a sound."""
    if is_still(path):
        return "image"
    try:
        with open_media(path) as media:
            if media.video and media.video.index in moving_streams(path):
                return "clip"
            return "sound" if media.audio else "image"
    except StbfilterError as error:
        raise StbfilterError(
            str(error).replace("is not a video", "is not a picture, video")
        ) from error


def load_example(
    spec: ExampleSpec, cache_dir: Path | None, advance: Progress | None = None
) -> Example:
    """Raises StbfilterError, with the reason, if the file will not do."""
    cache, digest, codec = ExampleCache(cache_dir), _digest(spec), _CODECS[spec.kind]
    data = cache.read(digest) or cache.write(digest, codec.describe(spec, advance))
    return codec.unpack(spec, digest, data)


def load_if_short(spec: ExampleSpec, cache_dir: Path | None) -> Example | None:
    """None for a file that would take long to describe."""
    if spec.kind != "image" and stated_length_s(spec) > _SHORT_S:
        return None
    return load_example(spec, cache_dir)


def cached_example(spec: ExampleSpec, cache_dir: Path | None) -> Example | None:
    digest = _digest(spec)
    data = ExampleCache(cache_dir).read(digest)
    return _CODECS[spec.kind].unpack(spec, digest, data) if data else None


def kept_part(example: Example) -> Kept | None:
    if isinstance(example, PictureExample):
        return None
    return Kept(example.in_s, round(example.in_s + example.duration_s, 3))


def load_picture(path: Path, cache_dir: Path | None) -> PictureExample:
    return cast(PictureExample, load_example(ExampleSpec("image", path), cache_dir))


def load_clip(
    path: Path,
    cache_dir: Path | None,
    descriptor: ClipDescriptor = "layout",
    advance: Progress | None = None,
) -> ClipExample:
    spec = ExampleSpec("clip", path, descriptor)
    return cast(ClipExample, load_example(spec, cache_dir, advance))


def picture_views(*grounds: Picture) -> np.ndarray:
    """The distinct views of a picture example, which may be given on several grounds."""
    shown = _with_detail(grounds)
    layouts = np.concatenate([layout_views(*each) for each in shown])
    _, firsts = np.unique(layouts, axis=0, return_index=True)
    views = np.full(len(firsts), describe(shown[0][0]), DESCRIPTION)
    views["layout"] = layouts[np.sort(firsts)]
    return views


def frame_views(grounds: Sequence[Picture], descriptor: ClipDescriptor) -> tuple[np.ndarray, bool]:
    """The views of a clip's frame, and whether it is flat."""
    shown = _with_detail(grounds)
    views = [
        layout_views(picture, prepared) if descriptor == "layout" else markov.extract(prepared.rgb)
        for picture, prepared in shown
    ]
    return np.vstack(views), shown[0][1].flat


def _with_detail(grounds: Sequence[Picture]) -> list[tuple[Picture, Prepared]]:
    """Those that are not flat, or else the first."""
    shown = [(picture, Prepared(picture)) for picture in grounds]
    return [each for each in shown if not each[1].flat] or shown[:1]


def _digest(spec: ExampleSpec) -> str:
    with open_regular(spec.path) as file:
        content = hashlib.file_digest(file, "sha256").hexdigest()[:32]  # type: ignore[call-overload]
    return "-".join(
        map(str, (content, spec.kind, spec.descriptor, spec.in_s, spec.out_s, REVISION))
    )


def _describe_picture(spec: ExampleSpec, _advance: Progress | None) -> bytes:
    views = picture_views(*read_grounds(spec.path, EXTREMES))
    if views["flat"][0]:
        raise blank_error(spec.path)
    return views.tobytes()


def _unpack_picture(spec: ExampleSpec, _digest: str, data: bytes) -> PictureExample:
    return PictureExample(np.frombuffer(bytearray(data), DESCRIPTION), str(spec.path.absolute()))


def _describe_spot(spec: ExampleSpec, advance: Progress | None) -> bytes:
    spot = read_spot(spec, lambda grounds: frame_views(grounds, spec.descriptor), advance)
    # Frames that are on two grounds have twice the views, so the others repeat theirs.
    shape = max(map(len, spot.frames), default=1), DESCRIPTION[spec.descriptor].itemsize
    frames = np.array([np.resize(views, shape) for views in spot.frames], np.uint8)
    header = _SPOT_HEADER.pack(spot.kept.start_s, len(frames), *shape, len(spot.words))
    return b"".join([header, spot.words.tobytes(), frames.tobytes(), spot.flat.tobytes()])


def _unpack_spot(spec: ExampleSpec, digest: str, data: bytes) -> ClipExample:
    in_s, *shape, word_count = _SPOT_HEADER.unpack_from(data)
    body = np.frombuffer(bytearray(data), np.uint8, offset=_SPOT_HEADER.size)
    words, frames, flat = np.split(body, np.cumsum([4 * word_count, np.prod(shape)]))
    arrays = frames.reshape(shape), flat.view(bool), words.view(np.uint32)
    return ClipExample(digest, spec.descriptor, *arrays, str(spec.path.absolute()), in_s)


class _ExampleCodec(NamedTuple):
    """How one kind of example becomes the bytes that are cached, and is made from them."""

    describe: Callable[[ExampleSpec, Progress | None], bytes]
    unpack: Callable[[ExampleSpec, str, bytes], Example]


_CODECS: dict[Kind, _ExampleCodec] = {
    "image": _ExampleCodec(_describe_picture, _unpack_picture),
    "clip": _ExampleCodec(_describe_spot, _unpack_spot),
    "sound": _ExampleCodec(_describe_spot, _unpack_spot),
}
