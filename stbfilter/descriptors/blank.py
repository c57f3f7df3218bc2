"""Blank examples, told without compiling anything."""

from PIL import Image

from stbfilter.descriptors import layout
from stbfilter.descriptors.catalog import PICTURE_HEIGHT, PICTURE_WIDTH, Picture
from stbfilter.errors import StbfilterError


def looks_blank(picture: Picture) -> bool:
    """Judged on the whole frame. Trimming its borders may show yet more pictures to be flat."""
    grey = Image.fromarray(picture.rgb).convert("F")
    return layout.is_flat(layout.window_of(grey, (0, 0, PICTURE_WIDTH, PICTURE_HEIGHT)))


class BlankError(StbfilterError):
    """The example was read, and holds nothing to look for."""


def blank_error(example: object) -> BlankError:
    return BlankError(
        f"{example} is blank (black, a plain slate or colour bars), so it would match nothing or "
        "everything; choose an example with some detail away from its edges"
    )
