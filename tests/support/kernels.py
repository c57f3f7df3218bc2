"""Compiles the kernels on two cores, so that the tests' workers do not all do it at once."""

from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from stbfilter import api
from stbfilter.daemon import warmup
from stbfilter.history import sieve
from stbfilter.media.examples import load_clip, load_picture
from tests.support import footage


def describe(folder):
    load_picture(footage.still(folder / "still.jpg", 1), None)
    load_clip(footage.video(folder / "clip.mp4", [(1, 2), (2, 2), (3, 2)], fps=10), None)


def use(folder):
    parts = [(1, 2), (2, 2), (3, 2), (4, 6), (1, 2), (2, 2), (3, 2), (5, 2)]
    channel = footage.video(folder / "channel.ts", parts, fps=10, sound=True)
    api.annotate(channel, folder / "annotated.ts")
    api.find_repeats(channel)


def main():
    with TemporaryDirectory() as name, ProcessPoolExecutor(2) as pool:
        folder = Path(name)
        jobs = [(warmup.warm_up,), (describe, folder), (sieve.warm_up,), (use, folder)]
        for future in [pool.submit(*job) for job in jobs]:
            future.result()
        api.scan(folder / "annotated.ts", clips=folder / "clip.mp4", images=folder / "still.jpg")


if __name__ == "__main__":
    main()
