"""Trying a filter on the history."""

from datetime import datetime

from stbfilter.panel.api.common import utc
from stbfilter.panel.api.trials import Trial, trial_filter
from stbfilter.panel.jobs.history import try_on_history
from stbfilter.panel.routing import Call, Endpoints, Schema

routes = Endpoints()


class PastMatch(Schema):
    """An airing in the history."""

    channel: str
    start: datetime
    end: datetime
    score: float
    whole: bool | None


class HistoryTrialResult(Schema):
    """What was found, newest first, and in how much."""

    matches: list[PastMatch]
    searched_s: float
    """Summed over the channels. It is 0 for a filter that cannot search the history."""
    complete: bool
    """False if the older part was left out, to answer in time."""


@routes.add("POST", "/api/history/trial")
async def try_filter_on_history(call: Call, body: Trial) -> HistoryTrialResult:
    """Search the history with a filter that need not be saved. No event is made."""
    control, (config, channels) = call.services.control, await trial_filter(call, body)
    await control.flush_history()
    folders = control.config.history_dir, control.config.cache_dir
    tried = None
    if control.history().since is not None:
        tried = await call.services.lanes.trials.run(try_on_history, config, channels, *folders)
    findings, searched_s, is_complete = tried or ([], 0, True)
    matches = [
        PastMatch(channel=on, start=utc(a.start_s), end=utc(a.end_s), score=a.score, whole=a.whole)
        for on, a, _ in findings
    ]
    return HistoryTrialResult(matches=matches, searched_s=searched_s, complete=is_complete)
