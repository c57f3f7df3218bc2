"""The band under a proof clip, which names the channel and tells the time."""

import re
import subprocess
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

_BLACK, _WHITE = 16, 235  # luma, in the limited range
_LINES_HIGH = 14  # the picture is this many bands high
_LEAST_HEIGHT = 20
_RUNS = re.compile(r"[ -~]+|[^ -~](?:[^A-Za-z]*[^ -~])?")  # a font may lack the Latin letters


class Caption:
    """Draws the band for pictures of one size."""

    def __init__(self, channel: str, width: int, picture_height: int) -> None:
        self._width = width
        self.height = max(_LEAST_HEIGHT, 2 * round(picture_height / _LINES_HIGH / 2))
        self._channel = self._line(channel)

    def luma(self, time_text: str) -> np.ndarray:
        """Shaped (height, width). Text that is too wide is squeezed."""
        band = Image.new("L", (self._width, self.height), _BLACK)
        clock = self._squeezed(self._line(time_text), self._width * 2 // 3)
        band.paste(clock, (self._width - clock.width, 0))
        band.paste(self._squeezed(self._channel, self._width - clock.width))
        return np.asarray(band)

    def _line(self, text: str) -> Image.Image:
        size, margin = self.height * 2 // 3, self.height // 4
        runs = [(run, _font(_font_file(run), size)) for run in _RUNS.findall(text)]
        width = sum(font.getlength(run) for run, font in runs)
        line = Image.new("L", (round(width) + 2 * margin, self.height), _BLACK)
        left: float = margin
        for run, font in runs:
            ImageDraw.Draw(line).text((left, self.height - margin), run, _WHITE, font, "ls")
            left += font.getlength(run)
        return line

    def _squeezed(self, line: Image.Image, width: int) -> Image.Image:
        return line.resize((min(line.width, width), self.height))


def _font_file(text: str) -> str:
    """The machine's best font for the text, or none where Pillow's own will do or must."""
    if text.isascii():
        return ""
    pattern = f"sans:scalable=true:charset={' '.join(f'{ord(c):x}' for c in set(text))}"
    try:
        command = ["fc-match", "--format=%{file}", pattern]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout
    except OSError:
        return ""


@cache
def _font(file: str, size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.truetype(file, size) if file else ImageFont.load_default(size)
