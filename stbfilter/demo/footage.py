"""Generated footage: moving landscapes, a different one for every seed."""

import colorsys
import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import cast

import av
import numpy as np
from av.video.stream import VideoStream
from PIL import Image, ImageDraw, ImageFilter, ImageFont

Colour = tuple[int, int, int]

_HEIGHT, _VIEW = 360, 640  # scenes are painted at this size, and scaled to the one asked for
# A layer repeats after this width. The layers' speeds differ, so no view does.
_PANORAMA = 3 * _VIEW
_RATE_HZ = 48_000


class Scene:
    """A flight past hills, woods and towns. The same seed and time give the same picture."""

    def __init__(self, seed: int, size: tuple[int, int] = (640, 360), title: str = "") -> None:
        self._random = np.random.default_rng(seed)
        self._size = size
        self._hue = seed * 0.382 % 1  # the golden angle keeps neighbouring seeds far apart
        self._sky = self._fitted(self._paint_sky())
        painters = [self._paint_clouds, self._paint_ridge, self._paint_ridge]
        painters += [self._paint_town if seed % 2 else self._paint_wood, self._paint_balloons]
        pace = self._random.choice([-1, 1]) * self._random.uniform(0.8, 1.3)
        self._layers = []
        for depth, (paint, views_per_s) in enumerate(
            zip(painters, (0.011, 0.019, 0.037, 0.071, -0.029), strict=True)
        ):
            layer = Image.new("RGBA", (_PANORAMA, _HEIGHT))
            paint(ImageDraw.Draw(layer), depth)
            self._layers.append((self._fitted(layer), pace * views_per_s))
        self._title = title

    def picture(self, time_s: float) -> np.ndarray:
        """The RGB frame at a time."""
        frame = self._sky.copy()
        for layer, views_per_s in self._layers:
            left = round(time_s * views_per_s * frame.width) % layer.width
            frame.paste(layer, (-left, 0), layer)
            frame.paste(layer, (layer.width - left, 0), layer)
        if self._title:
            font = ImageFont.load_default(frame.height // 7)
            ImageDraw.Draw(frame).text(
                (frame.width / 2, frame.height * 0.8),
                self._title,
                font=font,
                anchor="mm",
                stroke_width=max(1, frame.height // 120),
                stroke_fill=self._colour(0, 0.6, 0.15),
            )
        return np.asarray(frame)

    def frames(self, seconds: float, fps: float = 25, start_s: float = 0) -> Iterator[np.ndarray]:
        return (self.picture(start_s + index / fps) for index in range(round(seconds * fps)))

    def _fitted(self, image: Image.Image) -> Image.Image:
        width, height = self._size
        soft = image.filter(ImageFilter.BoxBlur(0.5)) if height >= _HEIGHT else image
        return soft.resize((image.width // _VIEW * width, height), Image.Resampling.BILINEAR)

    def _colour(self, turn: float, saturation: float, value: float) -> Colour:
        red, green, blue = colorsys.hsv_to_rgb((self._hue + turn) % 1, saturation, value)
        return int(red * 255), int(green * 255), int(blue * 255)

    def _paint_sky(self) -> Image.Image:
        rows, columns = np.mgrid[:_HEIGHT, :_VIEW]
        low = np.minimum(rows / (0.7 * _HEIGHT), 1)[..., None]
        zenith, horizon = self._colour(0, 0.7, 0.5), self._colour(0.12, 0.4, 0.95)
        sky = (1 - low) * zenith + low * horizon
        x, y, radius = self._random.uniform((60, 40, 20), (_VIEW - 60, 150, 45))
        distance = np.hypot(columns - x, rows - y) / radius
        glow = np.where(distance < 1, 1, 0.5 * np.exp((1 - distance) / 1.5))[..., None]
        return Image.fromarray(((1 - glow) * sky + glow * (255, 248, 225)).astype(np.uint8))

    def _paint_clouds(self, draw: ImageDraw.ImageDraw, depth: int) -> None:
        for x, y in self._random.uniform((100, 30), (_PANORAMA - 100, 150), (10, 2)):
            for offset, radius in self._random.uniform((-50, 12), (50, 28), (7, 2)):
                box = (x + offset - radius, y - radius, x + offset + radius, y + radius)
                draw.pieslice(box, 180, 360, (*self._colour(0.1, 0.1, 1), 200))

    def _skyline(self, level: float, swing: float) -> np.ndarray:
        """The height of rough ground in each column; the two ends meet."""
        angle = np.arange(_PANORAMA + 1) * 2 * math.pi / _PANORAMA
        cycles = np.arange(3, 70)[:, None]
        phases = self._random.uniform(0, 2 * math.pi, cycles.shape)
        ground = (np.sin(cycles * angle + phases) / cycles**1.3).sum(axis=0)
        return level + swing * ground / np.abs(ground).max()

    def _paint_ground(self, draw: ImageDraw.ImageDraw, skyline: np.ndarray, fill: Colour) -> None:
        draw.polygon([(0, _HEIGHT), *enumerate(skyline.tolist()), (_PANORAMA, _HEIGHT)], fill)

    def _paint_ridge(self, draw: ImageDraw.ImageDraw, depth: int) -> None:
        skyline = self._skyline(self._random.uniform(90, 160) + 55 * depth, 95)
        for band in range(3):
            shade = self._colour(-0.04 * depth, 0.3 + 0.12 * depth, 0.9 - 0.2 * depth - 0.05 * band)
            self._paint_ground(draw, skyline + band * self._skyline(24, 18), shade)

    def _paint_wood(self, draw: ImageDraw.ImageDraw, depth: int) -> None:
        ground = self._skyline(325, 30)
        for x, tall in self._random.uniform((50, 50), (_PANORAMA - 50, 200), (26, 2)):
            fill = self._colour(-0.15, 0.7, self._random.uniform(0.2, 0.36))
            for tier in range(5):
                top, half = ground[int(x)] - tall * (1 - tier / 6), tall * (2 + tier) / 26
                foot = top + tall * 0.36
                draw.polygon([(x, top), (x - half, foot), (x + half, foot)], fill)
        self._paint_ground(draw, ground, self._colour(-0.15, 0.7, 0.3))

    def _paint_town(self, draw: ImageDraw.ImageDraw, depth: int) -> None:
        for x, wide, top in self._random.integers((0, 3, 120), (_PANORAMA - 90, 7, 310), (22, 3)):
            wall = self._colour(-0.1, 0.55, self._random.uniform(0.2, 0.36))
            draw.rectangle((x, top, x + 12 * wide + 6, _HEIGHT), wall)
            for row, column in np.argwhere(self._random.random((16, wide)) < 0.45):
                left, upper = x + 6 + 12 * column, top + 8 + 16 * row
                draw.rectangle((left, upper, left + 5, upper + 8), (255, 220, 140))
        self._paint_ground(draw, self._skyline(345, 8), self._colour(-0.1, 0.55, 0.3))

    def _paint_balloons(self, draw: ImageDraw.ImageDraw, depth: int) -> None:
        for x, y, r in self._random.uniform((50, 45, 14), (_PANORAMA - 50, 210, 42), (9, 3)):
            cloth, wicker = self._colour(self._random.uniform(0.35, 0.65), 0.8, 0.95), (70, 45, 30)
            draw.line((x, y, x, y + 1.6 * r), wicker, 2)
            draw.rectangle((x - r / 7, y + 1.5 * r, x + r / 7, y + 1.75 * r), wicker)
            draw.polygon(
                [(x - 0.8 * r, y + 0.6 * r), (x + 0.8 * r, y + 0.6 * r), (x, y + 1.45 * r)], cloth
            )
            for share, fill in ((1, cloth), (0.65, (255, 245, 230)), (0.28, cloth)):
                draw.ellipse((x - share * r, y - r, x + share * r, y + r), fill)


def write_video(
    path: Path,
    frames: Iterable[np.ndarray],
    fps: Fraction | int = 25,
    *,
    codec: str = "libx264",
    codec_options: dict[str, str] | None = None,
    mux_options: dict[str, str] | None = None,
    sound: bool = False,
) -> Path:
    """Encode RGB frames in the container that the suffix names, with a key frame each second."""
    options = {"g": str(math.ceil(fps)), "bf": "2", "colorspace": "smpte170m", "threads": "1"}
    options |= {"preset": "ultrafast"} if codec.startswith("libx26") else {"qmax": "4"}
    if codec == "libx265":
        options["x265-params"] = "log-level=none:pools=none"
    with av.open(f"file:{path}", "w", container_options=mux_options or {}) as container:
        video = cast(VideoStream, container.add_stream(codec, fps, options | (codec_options or {})))
        audio = (
            container.add_stream("mp2", _RATE_HZ, layout="mono", bit_rate=64000) if sound else None
        )
        samples = 0
        for index, rgb in enumerate(frames):
            if index == 0:
                video.codec_context.height, video.codec_context.width = rgb.shape[:2]
            frame = av.VideoFrame.from_ndarray(rgb, format="rgb24")
            frame.pts = index
            container.mux(video.encode(frame))
            while audio and samples < (index + 1) / fps * _RATE_HZ:
                container.mux(audio.encode(tone := _tone(samples)))
                samples += tone.samples
        container.mux(video.encode(None))
        if audio:
            container.mux(audio.encode(None))
    return path


def _tone(start: int) -> av.AudioFrame:
    wave = 300 * np.sin(np.arange(start, start + 1152) * 2 * math.pi * 220 / _RATE_HZ)
    frame = av.AudioFrame.from_ndarray(wave.astype(np.int16)[None], "s16", "mono")
    frame.sample_rate, frame.pts = _RATE_HZ, start
    return frame
