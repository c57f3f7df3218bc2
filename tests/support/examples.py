"""Example files with pictures and sound of a test's own."""

from fractions import Fraction

import av
import numpy as np

RATE_HZ = 8000


def write(path, frames=(), samples=None, times_s=None, codec="mjpeg", pixels="yuvj420p", late_s=0):
    """Frames are a tenth of a second apart, or at `times_s`. Sound is float, and `late_s` late."""
    frames = list(frames)
    with av.open(path, "w") as container:
        if frames:
            video = container.add_stream(codec, 10, {"qmax": "3"})
            video.codec_context.height, video.codec_context.width = frames[0].shape[:2]
            video.codec_context.pix_fmt, video.codec_context.time_base = pixels, Fraction(1, 10)
        if samples is not None:
            audio = container.add_stream("pcm_s16le", RATE_HZ, layout="mono")
            for start in range(0, len(samples), RATE_HZ // 10):
                part = (samples[None, start : start + RATE_HZ // 10] * 32767).astype(np.int16)
                sound = av.AudioFrame.from_ndarray(part, "s16", "mono")
                sound.sample_rate, sound.pts = RATE_HZ, start + round(late_s * RATE_HZ)
                container.mux(audio.encode(sound))
        for index, values in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(values, "rgba" if values.shape[2] == 4 else "rgb24")
            frame.pts = index if times_s is None else round(times_s[index] * 10)
            container.mux(video.encode(frame))
        if frames:
            container.mux(video.encode(None))
    return path


def silence(seconds):
    return np.zeros(round(seconds * RATE_HZ), np.float32)


def tone(seconds, pitch_hz=1000):
    return 0.125 * np.sin(2 * np.pi * pitch_hz * np.arange(round(seconds * RATE_HZ)) / RATE_HZ)


def pips(seconds):
    return np.tile(np.concatenate([tone(0.1), silence(0.9)]), seconds)
