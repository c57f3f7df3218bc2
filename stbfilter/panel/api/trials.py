"""Trying a filter on a recording."""

import asyncio
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from stbfilter.config.filters import FilterConfig, FilterSettings
from stbfilter.panel.api.common import KnownName
from stbfilter.panel.api.examples import ExampleId, kind_of
from stbfilter.panel.api.filters import filter_config, find_filter
from stbfilter.panel.api.names import resolve
from stbfilter.panel.api.recordings import find_recording
from stbfilter.panel.jobs.trial import run_trial
from stbfilter.panel.routing import Call, Endpoints, RowId, Schema

routes = Endpoints()


class Trial(Schema):
    """Names either an example or an existing filter, whose example is then used."""

    example: ExampleId | None = None
    filter: KnownName | None = None
    settings: FilterSettings = Field(default_factory=FilterSettings)

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.example is None) == (self.filter is None):
            raise ValueError("give either 'example' or 'filter'")
        return self


class TrialMatch(Schema):
    """An airing, in seconds from the start of the recording."""

    start_s: float
    end_s: float
    score: float


class TrialResult(Schema):
    """Empty for a recording of a channel that the settings leave out."""

    matches: list[TrialMatch]


async def trial_filter(call: Call, body: Trial) -> tuple[FilterConfig, tuple[str, ...]]:
    """The filter, set for every channel, and the channels that were chosen, if any."""
    if body.example:
        kind = kind_of(body.example)
        path = await asyncio.to_thread(call.services.examples.find, body.example)
    else:
        saved = find_filter(call, body.filter or "").config
        kind, path = saved.kind, saved.example
    config = filter_config("trial", kind, path, dict(body.settings) | {"channels": None})
    channels = await resolve(call, "channel", body.settings.channels or (), "settings.channels")
    return config, channels


@routes.add("POST", "/api/recordings/{id}/trial")
async def try_filter(call: Call, id: RowId, body: Trial) -> TrialResult:
    """Search a recording with a filter that need not be saved. No event is made."""
    services, recording = call.services, await find_recording(call, id)
    config, channels = await trial_filter(call, body)
    if channels and recording.channel not in channels:
        return TrialResult(matches=[])
    cache_dir = services.control.config.cache_dir
    found = await services.lanes.trials.run(run_trial, config, Path(recording.path), cache_dir)
    return TrialResult(
        matches=[TrialMatch(start_s=s.start_s, end_s=s.end_s, score=s.score) for s in found]
    )
