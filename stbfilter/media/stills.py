"""A picture file, as people save them, read as a viewer would show it."""

import io
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

import numpy as np
import pillow_heif
from av import VideoFrame
from PIL import Image, ImageCms, ImageOps, ImageSequence, UnidentifiedImageError

from stbfilter.descriptors.blank import looks_blank
from stbfilter.descriptors.catalog import Picture
from stbfilter.errors import StbfilterError
from stbfilter.media.containers import moving_streams, open_regular
from stbfilter.media.frames import Converter
from stbfilter.media.grounds import EXTREMES, SHADES, on_grounds
from stbfilter.media.video import read_pictures

MAX_STILL_PIXELS = 120_000_000
# Pillow knows more formats, but hands some of them to outside programs.
FORMATS: tuple[str, ...] = (
    "JPEG",
    "PNG",
    "WEBP",
    "AVIF",
    "HEIF",
    "GIF",
    "BMP",
    "TIFF",
    "JPEG2000",
    "PPM",
    "PSD",
)
FORMATS += ("ICO", "PCX", "QOI", "SGI", "DDS", "SUN", "TGA")  # TGA has no signature, so it is last

_WORKING_SIDE = 1280  # larger pictures are first reduced by a whole factor, to no less than this
_ANIMATED = ("GIF", "PNG", "WEBP", "AVIF")  # in other formats, further frames are layers or pages
_MAX_FRAMES = 300  # of an animation

pillow_heif.register_heif_opener()


def read_still(path: Path | str) -> Picture:
    return read_grounds(path, EXTREMES)[0]


def read_grounds(path: Path | str, shades: Sequence[int] = SHADES) -> list[Picture]:
    """The picture; if it has transparency, on each ground that shows it.

    Of an animation, it is the one with detail that is shown longest.
    """
    try:
        with _opened(path) as image:
            if not _is_animation(image):
                return _pictures(image, shades)
            return _longest_shown(
                (frame.info.get("duration", 0), _pictures(frame.copy(), shades))
                for frame in islice(ImageSequence.Iterator(image), _MAX_FRAMES)
            )
    except UnidentifiedImageError:
        return [_decoded_still(path)]


def is_still(path: Path | str) -> bool:
    """Whether the file is a picture in a format of Pillow's, and not a clip's worth of them."""
    try:
        with _opened(path) as image:
            # FFmpeg's libraries, which read clips, know no animated WebP.
            return not _is_animation(image) or image.format == "WEBP"
    except UnidentifiedImageError:
        return False


@contextmanager
def _opened(path: Path | str) -> Iterator[Image.Image]:
    with open_regular(path) as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about odd EXIF data, and sizes that we judge ourselves
        try:
            with Image.open(file, formats=FORMATS) as image:
                if image.width * image.height > MAX_STILL_PIXELS:
                    raise Image.DecompressionBombError
                yield image
        except Image.DecompressionBombError as error:
            raise StbfilterError(
                f"{path} has over {MAX_STILL_PIXELS // 10**6} megapixels; scale it down"
            ) from error
        except UnidentifiedImageError:
            raise
        except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
            raise StbfilterError(f"{path} is damaged ({error}); save it again") from error


def _is_animation(image: Image.Image) -> bool:
    return image.format in _ANIMATED and getattr(image, "is_animated", False)


def _longest_shown(frames: Iterable[tuple[float, list[Picture]]]) -> list[Picture]:
    return max(frames, key=lambda frame: (not looks_blank(frame[1][0]), frame[0]))[1]


def _decoded_still(path: Path | str) -> Picture:
    """In a format that only FFmpeg's libraries read, such as DPX or OpenEXR."""
    with suppress(StbfilterError):
        if not moving_streams(path):
            return next(read_pictures(path, 1))[1]
    raise StbfilterError(f"{path} is not a picture in a known format; save it as JPEG or PNG")


def _pictures(image: Image.Image, shades: Sequence[int]) -> list[Picture]:
    profile, coding = image.info.get("icc_profile"), image.info.get("nclx_profile")
    image.draft(None, (_WORKING_SIDE, _WORKING_SIDE))
    ImageOps.exif_transpose(image, in_place=True)
    image = _eight_bit(image)
    image = image.reduce(max(1, min(image.size) // _WORKING_SIDE))
    shown = _srgb(image, profile)
    pictures = []
    for each in (
        on_grounds(shown, image.getchannel("A"), shades) if image.mode == "RGBA" else [shown]
    ):
        frame = VideoFrame.from_ndarray(np.asarray(each), format="rgb24")
        if coding and not profile:
            frame.color_trc = coding["transfer_characteristics"]
            frame.color_primaries = coding["color_primaries"]
        pictures.append(Converter().picture(frame))
    return pictures


def _eight_bit(image: Image.Image) -> Image.Image:
    """The image in mode L, RGB, RGBA or CMYK."""
    if image.mode.startswith("I") or image.mode == "F":  # `convert` would clip these, not scale
        levels = np.nan_to_num(np.asarray(image, np.float32))
        white = 1 if image.mode == "F" else 65535
        return Image.fromarray((np.clip(levels / white, 0, 1) * 255 + 0.5).astype(np.uint8))
    if image.has_transparency_data:
        return image.convert("RGBA")
    return image if image.mode in ("L", "RGB", "CMYK") else image.convert("RGB")


def _srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if profile:
        try:
            source, srgb = io.BytesIO(profile), ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(image, source, srgb, outputMode="RGB") or image
        except ImageCms.PyCMSError:
            pass  # viewers also ignore a profile that is damaged or meant for another mode
    return image.convert("RGB")
