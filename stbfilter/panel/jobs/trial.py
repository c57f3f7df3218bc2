"""Tries a filter on a recording."""

import time
from pathlib import Path

from stbfilter.config.engine import engine_filter
from stbfilter.config.filters import FilterConfig
from stbfilter.engine.airing import Airing
from stbfilter.engine.filterset import FilterSet
from stbfilter.errors import StbfilterError
from stbfilter.media.examples import load_example
from stbfilter.scan.source import scan_source

MAX_TRIAL_S = 240


def run_trial(config: FilterConfig, recording: Path, cache_dir: Path) -> list[Airing]:
    deadline_s = time.monotonic() + MAX_TRIAL_S

    def keep_time(_share: float) -> None:
        if time.monotonic() > deadline_s:
            raise StbfilterError("the recording is too long to try here; use `stbfilter scan`")

    filters = FilterSet([engine_filter(config, load_example(config.spec, cache_dir))])
    return [*scan_source(recording, filters, advance=keep_time)]
