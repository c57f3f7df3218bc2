"""Showing a repeat's preview."""

from pathlib import Path

from stbfilter.media.examples import kind_of
from stbfilter.media.kinds import ExampleSpec
from stbfilter.panel.jobs.examples import example_picture


def preview_picture(path: Path, cache_dir: Path, at_s: float) -> bytes:
    return example_picture(ExampleSpec(kind_of(path), path), cache_dir, False, at_s)
