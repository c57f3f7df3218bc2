"""Filters: listing all, and making, changing and trying those of the panel."""

import asyncio
from datetime import datetime
from pathlib import Path
from typing import Self, get_args

from aiohttp import web
from pydantic import Field, model_validator

from stbfilter.config.filters import MAX_FILTERS, FilterConfig, FilterSettings
from stbfilter.filtering.measure import Match, Sensitivity, preset
from stbfilter.panel.api.common import (
    JPEG,
    KnownName,
    NameSearch,
    NewName,
    jpeg,
    require_editable,
    utc,
)
from stbfilter.panel.api.examples import ExampleId, View, kind_of
from stbfilter.panel.api.recordings import find_recording
from stbfilter.panel.jobs.examples import Kind
from stbfilter.panel.jobs.trial import run_trial
from stbfilter.panel.refusal import Refusal
from stbfilter.panel.routing import Call, Endpoints, RowId, Schema
from stbfilter.status import FilterStatus, Origin
from stbfilter.storage import definitions
from stbfilter.storage.activity import filter_activity

routes = Endpoints()


class NewFilter(FilterSettings):
    name: NewName
    example: ExampleId


class ShownFilter(FilterSettings):
    name: str
    origin: Origin
    kind: Kind
    duration_s: float | None
    error: str | None
    """Why the filter is not working."""
    events: int
    last_seen: datetime | None


class FilterQuery(NameSearch):
    limit: int = Field(100, ge=1, le=1000)


class FilterPage(Schema):
    items: list[ShownFilter]
    total: int
    """How many fit the query."""


class Preset(Schema):
    weights: dict[str, float]
    radius: float


class Presets(Schema):
    defaults: FilterSettings
    presets: dict[str, dict[str, Preset]]
    """By `match`, then by `sensitivity`."""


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
    start_s: float
    end_s: float
    score: float


class TrialResult(Schema):
    matches: list[TrialMatch]


@routes.add("GET", "/api/filters")
async def list_filters(call: Call, query: FilterQuery) -> FilterPage:
    """List filters: the panel's, newest first, and then those of the config file."""
    text = query.search.casefold()
    fitting = [s for name, s in call.services.control.filters().items() if text in name.casefold()]
    ordered = [status for status in reversed(fitting) if status.origin == "panel"]
    ordered += [status for status in fitting if status.origin == "config"]
    items = await _filters(call, ordered[query.offset :][: query.limit])
    return FilterPage(items=items, total=len(fitting))


@routes.add("POST", "/api/filters", status=201)
async def add_filter(call: Call, body: NewFilter) -> ShownFilter:
    """Make a filter from an example. It matches from the moment of the answer."""
    services = call.services
    async with services.editing:
        if body.name in services.control.filters():
            raise Refusal(409, f"a filter is called '{body.name}' already: rename this one")
        if len(services.control.filters()) >= MAX_FILTERS:
            raise Refusal(409, f"a receiver takes at most {MAX_FILTERS:,} filters")
        kind = kind_of(body.example)
        config = _config(body.name, kind, Path(body.example), body)
        _check_channels(call, body)
        path = await asyncio.to_thread(services.examples.keep, body.example)
        return await _put(call, config.model_copy(update={kind: path}))


@routes.add("GET", "/api/filters/{name}")
async def get_filter(call: Call, name: KnownName) -> ShownFilter:
    """Get one filter."""
    return (await _filters(call, [_find(call, name)]))[0]


@routes.add("PATCH", "/api/filters/{name}")
async def change_filter(call: Call, name: KnownName, body: FilterSettings) -> ShownFilter:
    """Change one of the panel's filters. What is left out stays as it is."""
    async with call.services.editing:
        status = _find(call, name)
        require_editable(status.origin, name)
        _check_channels(call, body, allowed=status.config.channels or ())
        settings = dict(status.config) | body.model_dump(exclude_unset=True)
        return await _put(call, FilterConfig.model_validate(settings))


@routes.add("DELETE", "/api/filters/{name}")
async def delete_filter(call: Call, name: KnownName) -> None:
    """Remove one of the panel's filters. Its events and recordings stay."""
    services = call.services
    async with services.editing:
        status = _find(call, name)
        require_editable(status.origin, name)
        await services.database.run(definitions.delete_filter, name)
        await services.control.remove_filter(name)
        example = status.config.example
        if all(s.config.example.name != example.name for s in services.control.filters().values()):
            await asyncio.to_thread(services.examples.discard, example)


@routes.add("GET", "/api/filter-pictures/{name}", produces=JPEG)
async def get_filter_picture(call: Call, name: KnownName, query: View) -> web.Response:
    """Get a picture of a filter's example."""
    config, pictures = _find(call, name).config, call.services.pictures
    return jpeg(call, await pictures.of_example(config.example, config.kind, query.view))


@routes.add("GET", "/api/presets")
async def get_presets(_call: Call) -> Presets:
    """Get a filter's defaults, and the weights and radius that each preset stands for."""
    presets = {
        match: {level: Preset(**vars(preset(match, level))) for level in get_args(Sensitivity)}
        for match in get_args(Match)
    }
    return Presets(defaults=FilterSettings(), presets=presets)


@routes.add("POST", "/api/recordings/{id}/trial")
async def try_filter(call: Call, id: RowId, body: Trial) -> TrialResult:
    """Search a recording with a filter that need not be saved. No event is made."""
    services, recording = call.services, await find_recording(call, id)
    if body.example:
        kind = kind_of(body.example)
        path = await asyncio.to_thread(services.examples.find, body.example)
    else:
        saved = _find(call, body.filter or "").config
        kind, path = saved.kind, saved.example
    config = _config("trial", kind, path, body.settings).model_copy(update={"channels": None})
    cache_dir = services.control.config.cache_dir
    found = await services.lanes.trials.run(run_trial, config, Path(recording.path), cache_dir)
    return TrialResult(
        matches=[TrialMatch(start_s=s.start_s, end_s=s.end_s, score=s.score) for s in found]
    )


def _find(call: Call, name: str) -> FilterStatus:
    if status := call.services.control.filters().get(name):
        return status
    raise Refusal(404, f"there is no filter called '{name}'")


def _settings(source: FilterSettings) -> dict[str, object]:
    return {name: getattr(source, name) for name in FilterSettings.model_fields}


def _config(name: str, kind: Kind, example: Path, settings: FilterSettings) -> FilterConfig:
    return FilterConfig.model_validate({"name": name, kind: example, **_settings(settings)})


def _check_channels(call: Call, settings: FilterSettings, allowed: tuple[str, ...] = ()) -> None:
    """A mistyped name would make a filter that never matches."""
    known = {status.config.name for status in call.services.control.channels()}
    for name in settings.channels or ():
        if name not in known and name not in allowed:
            raise Refusal(422, f"there is no channel called '{name}': add it first")


async def _put(call: Call, config: FilterConfig) -> ShownFilter:
    await call.services.database.run(definitions.save_filters, [config])
    await call.services.control.put_filters([config])
    return await get_filter(call, config.name)


async def _filters(call: Call, statuses: list[FilterStatus]) -> list[ShownFilter]:
    names = [status.config.name for status in statuses]
    activity = await call.services.database.run(filter_activity, names)
    return [
        ShownFilter.model_validate(
            _settings(status.config)
            | {
                "name": status.config.name,
                "origin": status.origin,
                "kind": status.config.kind,
                "duration_s": status.duration_s,
                "error": status.error,
                "events": events,
                "last_seen": last_start and utc(last_start),
            }
        )
        for status, (events, last_start) in zip(statuses, activity, strict=True)
    ]
