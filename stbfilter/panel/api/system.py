"""The receiver as a whole: its load, its alarms, its health and its metrics."""

import asyncio
import os
import time
from datetime import datetime
from importlib.metadata import version
from typing import Literal

from aiohttp import hdrs, web

from stbfilter.panel.api.common import utc
from stbfilter.panel.routing import Call, Endpoints, Schema
from stbfilter.storage.recordings import recording_totals
lazy from stbfilter.panel import metrics

routes = Endpoints()


class Alarms(Schema):
    """What needs attention now."""

    alarms: list[str]
    """Present faults of the whole receiver, such as a full disk or many dead channels."""


class System(Alarms):
    """The receiver's load, storage and alarms."""

    name: str
    version: str
    uptime_s: float
    channels: int
    filters: int
    cpu_cores: float
    """In use by the daemon and its decoders, since the call before."""
    machine_cores: int
    memory_bytes: int
    machine_memory_bytes: int
    look_back_bytes: int
    recordings_folder: str
    recordings: int
    recordings_bytes: int
    history_enabled: bool
    history_bytes: int
    history_since: datetime | None
    """How far back the history reaches. Null while it is empty."""
    history_problem: str | None
    """Why nothing is being added to it."""
    disk_bytes: int | None
    """Null, as is the next, if the recordings folder does not answer."""
    disk_free_bytes: int | None
    distances_computed: int
    distances_exhaustive: int
    """How many picture filters would have needed with no pivots."""
    distances_saved: float | None
    """The share that was not computed."""


class Health(Schema):
    """Whether there is any alarm."""

    status: Literal["ok", "alarm"]


@routes.add("GET", "/api/system")
async def get_system(call: Call) -> System:
    """Get the receiver's use of CPU, memory and disk, and what pivots saved."""
    services, config = call.services, call.services.control.config
    figures, history = services.control.figures(), services.control.history()
    load, disk, (recordings, recordings_bytes) = await asyncio.gather(
        services.usage.load(),
        services.usage.disk(config.recordings_dir),
        services.database.run(recording_totals),
    )
    computed, exhaustive = figures.distances_computed, figures.distances_exhaustive
    return System(
        alarms=list(figures.alarms),
        name=config.name,
        version=version("stbfilter"),
        uptime_s=time.monotonic() - services.usage.started_s,
        channels=len(services.control.channels()),
        filters=len(services.control.filters()),
        cpu_cores=load.cpu_cores,
        machine_cores=len(os.sched_getaffinity(0)),
        memory_bytes=load.memory_bytes,
        machine_memory_bytes=os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
        look_back_bytes=figures.look_back_bytes,
        recordings_folder=str(config.recordings_dir),
        recordings=recordings,
        recordings_bytes=recordings_bytes,
        history_enabled=config.history.enabled,
        history_bytes=history.size_bytes,
        history_since=None if history.since is None else utc(history.since),
        history_problem=history.problem,
        disk_bytes=disk.total_bytes if disk else None,
        disk_free_bytes=disk.free_bytes if disk else None,
        distances_computed=computed,
        distances_exhaustive=exhaustive,
        distances_saved=max(0, 1 - computed / exhaustive) if exhaustive else None,
    )


@routes.add("GET", "/api/alarms")
async def get_alarms(call: Call) -> Alarms:
    """List the present alarms."""
    return Alarms(alarms=list(call.services.control.figures().alarms))


@routes.add("GET", "/healthz", public=True)
async def get_health(call: Call) -> Health:
    """Show that the daemon runs. An alarm leaves the status code at 200: a restart is no cure."""
    return Health(status="alarm" if call.services.control.figures().alarms else "ok")


@routes.add("GET", "/metrics", produces=("text/plain",))
async def get_metrics(call: Call) -> web.Response:
    """Get metrics in Prometheus's text format."""
    system, control = await get_system(call), call.services.control
    failed = sum(status.error is not None for status in control.filters().values())
    text = await asyncio.to_thread(metrics.render, dict(system), failed, control.channels())
    return web.Response(body=text, headers={hdrs.CONTENT_TYPE: metrics.CONTENT_TYPE})
