"""Filters: listing all, and making and changing those of the panel."""

import asyncio
from collections.abc import Collection, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, Self, get_args

from aiohttp import web
from pydantic import Field, model_validator

from stbfilter.config.filters import MAX_FILTERS, NO_CAP, FilterConfig, FilterSettings
from stbfilter.config.suggestions import suggestion
from stbfilter.filtering.measure import Match, Sensitivity, preset
from stbfilter.media.kinds import Kind
from stbfilter.panel.api.common import (
    JPEG,
    KnownName,
    KnownNames,
    NameSearch,
    NewName,
    StartAndEnd,
    require_editable,
    utc,
)
from stbfilter.panel.api.examples import ExampleId, ExampleView, example_jpeg, kind_of
from stbfilter.panel.api.names import present_names, resolve
from stbfilter.panel.refusal import Refusal
from stbfilter.panel.routing import Call, Endpoints, Schema
from stbfilter.status import FilterStatus, Origin
from stbfilter.storage import definitions
from stbfilter.storage.activity import filter_activity

routes = Endpoints()

_OF_A_FILE = {"in_s", "out_s"}
_OF_A_KIND = {"match", "weights", "radius", "descriptor", "min_coverage"}


class NewFilter(FilterSettings):
    """A filter to make from an example."""

    name: NewName
    example: ExampleId


class FilterChanges(FilterSettings):
    """What is left out stays as it is."""

    example: ExampleId | None = None
    """Replaces the example. Settings that belong to the old file or its kind are dropped."""

    @model_validator(mode="after")
    def _weights_are_usable(self) -> Self:
        """They are checked once they are merged with the rest."""
        return self


class ShownFilter(FilterSettings):
    """A filter, with its state and its activity."""

    name: str
    origin: Origin
    kind: Kind
    duration_s: float | None
    kept_s: StartAndEnd | None
    """The part of the example's file that is matched."""
    has_sound: bool
    missing_channels: list[str]
    """Those of its `channels` that do not exist."""
    missing_until: bool
    """Its `until` names a filter that does not exist, so it records up to the cap."""
    error: str | None
    """Why the filter is not working."""
    search_progress: float | None
    """The share of the history that has been searched for it, while that goes on."""
    events: int
    last_seen: datetime | None


class FilterQuery(NameSearch):
    """Which filters to list."""

    limit: int = Field(100, ge=1, le=1000)
    channel: KnownNames
    """Only filters that name one of these channels."""


class FilterPage(Schema):
    """Some of the filters that fit."""

    items: list[ShownFilter]
    total: int
    """How many fit the query."""


class Preset(Schema):
    """What a choice of match and sensitivity stands for."""

    weights: dict[str, float]
    radius: float


class Presets(Schema):
    """What a filter's settings mean when they are left alone."""

    defaults: FilterSettings
    presets: dict[str, dict[str, Preset]]
    """By `match`, then by `sensitivity`."""


@routes.add("GET", "/api/filters")
async def list_filters(call: Call, query: FilterQuery) -> FilterPage:
    """List filters: the panel's, newest first, and then those of the config file."""
    text = query.search.casefold()
    fitting = [s for name, s in call.services.control.filters().items() if text in name.casefold()]
    if channels := set(await resolve(call, "channel", query.channel)):
        fitting = [s for s in fitting if channels.intersection(s.config.channels or ())]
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
            message = f"a filter is called '{body.name}' already: rename this one"
            raise Refusal(409, message, field="name")
        if len(services.control.filters()) >= MAX_FILTERS:
            raise Refusal(409, f"a receiver takes at most {MAX_FILTERS:,} filters")
        _check_until(call, body)
        settings = _settings(body) | {"channels": await _channels(call, body.channels)}
        return await _put(call, await _with_example(call, body.name, body.example, settings))


@routes.add("GET", "/api/filters/{name}")
async def get_filter(call: Call, name: KnownName) -> ShownFilter:
    """Get one filter."""
    return (await _filters(call, [find_filter(call, name)]))[0]


@routes.add("PATCH", "/api/filters/{name}")
async def change_filter(call: Call, name: KnownName, body: FilterChanges) -> ShownFilter:
    """Change one of the panel's filters. What is left out stays as it is."""
    async with call.services.editing:
        status = find_filter(call, name)
        require_editable(status.origin, name)
        old, changes = status.config, body.model_dump(exclude_unset=True, exclude={"example"})
        _check_until(call, body, old)
        if body.channels:
            changes["channels"] = await _channels(call, body.channels, old.channels or ())
        if not body.example:
            settings = _settings(old) | changes
            return await _put(call, filter_config(name, old.kind, old.example, settings))
        dropped = _OF_A_FILE if kind_of(body.example) == old.kind else _OF_A_FILE | _OF_A_KIND
        settings = {key: value for key, value in _settings(old).items() if key not in dropped}
        shown = await _put(call, await _with_example(call, name, body.example, settings | changes))
        await _discard_if_unused(call, old.example)
        return shown


@routes.add("DELETE", "/api/filters/{name}")
async def delete_filter(call: Call, name: KnownName) -> None:
    """Remove one of the panel's filters. Its events and recordings stay."""
    services = call.services
    async with services.editing:
        status = find_filter(call, name)
        require_editable(status.origin, name)
        await services.database.run(definitions.delete_filter, name)
        await services.control.remove_filter(name)
        await _discard_if_unused(call, status.config.example)


@routes.add("GET", "/api/filter-pictures/{name}", produces=JPEG)
async def get_filter_picture(call: Call, name: KnownName, query: ExampleView) -> web.Response:
    """Get a picture of a filter's example."""
    return await example_jpeg(call, find_filter(call, name).config.spec, query)


@routes.add("GET", "/api/presets")
async def get_presets(_call: Call) -> Presets:
    """Get a filter's defaults, and the weights and radius that each preset stands for."""
    presets = {
        match: {level: Preset(**vars(preset(match, level))) for level in get_args(Sensitivity)}
        for match in get_args(Match)
    }
    return Presets(defaults=FilterSettings(), presets=presets)


def find_filter(call: Call, name: str) -> FilterStatus:
    if status := call.services.control.filters().get(name):
        return status
    raise Refusal(404, f"there is no filter called '{name}'")


def _settings(source: FilterSettings) -> dict[str, object]:
    return {name: getattr(source, name) for name in FilterSettings.model_fields}


def filter_config(
    name: str, kind: Kind, example: Path, settings: Mapping[str, Any]
) -> FilterConfig:
    return FilterConfig.model_validate({"name": name, kind: example, **settings})


async def _with_example(
    call: Call, name: str, example: str, settings: Mapping[str, Any]
) -> FilterConfig:
    """The example is kept only once the settings have passed."""
    kind = kind_of(example)
    config = filter_config(name, kind, Path(example), settings)
    path = await asyncio.to_thread(call.services.examples.keep, example)
    return config.model_copy(update={kind: path})


async def _discard_if_unused(call: Call, example: Path) -> None:
    if all(s.config.example.name != example.name for s in call.services.control.filters().values()):
        await asyncio.to_thread(call.services.examples.discard, example)


async def _channels(
    call: Call, typed: Collection[str] | None, named_before: Collection[str] = ()
) -> tuple[str, ...] | None:
    """A channel that does not exist would make a filter that never matches."""
    present, names = present_names(call, "channel").union(named_before), []
    for text in typed or ():
        meant = [text] if text in present else await resolve(call, "channel", [text], "channels")
        if present.isdisjoint(meant):
            message = f"there is no channel called '{text}' any more: add it first"
            raise Refusal(422, message, field="channels")
        names += [name for name in meant if name in present]
    return tuple(dict.fromkeys(names)) or None


def _check_until(call: Call, body: FilterSettings, old: FilterSettings | None = None) -> None:
    """A recording would run to its cap for a misspelt name, and for seconds with no cap."""
    if not body.until or (old and old.until == body.until):
        return
    if body.until not in (names := call.services.control.filters()):
        message = f"there is no filter called '{body.until}'{suggestion(body.until, names)}"
        raise Refusal(422, message, field="until")
    if "after_s" not in body.model_fields_set and not (old and old.is_titles):
        raise Refusal(422, NO_CAP, field="after_s")


async def _put(call: Call, config: FilterConfig) -> ShownFilter:
    await call.services.database.run(definitions.save_filters, [config])
    await call.services.control.put_filters([config])
    return await get_filter(call, config.name)


async def _filters(call: Call, statuses: list[FilterStatus]) -> list[ShownFilter]:
    names = [status.config.name for status in statuses]
    activity = await call.services.database.run(filter_activity, names)
    channels, progress = present_names(call, "channel"), call.services.control.history().progress
    filters = call.services.control.filters()
    return [
        ShownFilter.model_validate(
            _settings(status.config)
            | {
                "name": status.config.name,
                "origin": status.origin,
                "kind": status.config.kind,
                "duration_s": status.duration_s,
                "kept_s": status.kept_s,
                "has_sound": status.has_sound,
                "missing_channels": [c for c in status.config.channels or () if c not in channels],
                "missing_until": bool(status.config.until and status.config.until not in filters),
                "error": status.error,
                "search_progress": progress.get(status.config.name),
                "events": events,
                "last_seen": last_start and utc(last_start),
            }
        )
        for status, (events, last_start) in zip(statuses, activity, strict=True)
    ]
