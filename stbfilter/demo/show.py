"""The demo: a head-end and a receiver on loopback, and their matches as they happen."""

import socket
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from stbfilter.config.loader import load
from stbfilter.config.names import tidy_name
from stbfilter.config.receiver import Config
from stbfilter.demo import schedule
from stbfilter.demo.services import Service, service
from stbfilter.errors import StbfilterError, UsageError
from stbfilter.media.video import probe
from stbfilter.net.playlist import UniqueNames
from stbfilter.storage import database
from stbfilter.storage.credentials import Credentials
from stbfilter.storage.events import Event, Selection, all_events
from stbfilter.storage.repeats import unexplained
lazy from stbfilter.history.sieve import warm_up
lazy from stbfilter.media.examples import load_clip, load_picture

MAX_VIDEOS = 8
LATE_S = 20
"""When a filter is added, to be found in the history."""
_POLL_S = 0.2

Say = Callable[[str], None]


class Demo:
    """Makes footage, plays it through a head-end to a receiver, and tells what is found."""

    def __init__(self, state_dir: Path, videos: Sequence[Path], say: Say) -> None:
        if len(videos) > MAX_VIDEOS:
            raise UsageError(f"the demo plays at most {MAX_VIDEOS} videos; name fewer")
        for video in videos:
            probe(video)
        self.state_dir = state_dir.absolute()
        self.folder = self.state_dir / "stbfilter-demo"
        self.config = self.folder / "receiver.yaml"
        if (self.state_dir / database.FILE_NAME).exists() and not self.config.exists():
            raise UsageError(f"{state_dir} belongs to a real receiver; choose another --state-dir")
        self.events: dict[int, Event] = {}
        self._videos, self._say = videos, say
        self._began = time.time()
        self._name_width = 0
        self._repeats: set[int] = set()
        self._later_settings: dict[str, Any] | None = None

    def run(self, seconds: float) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            with ExitStack() as stack:
                self._watch(self._start(stack), seconds)
        finally:
            if self.events:
                self._tell_news()

    def _start(self, stack: ExitStack) -> list[Service]:
        """Both programs start with no channels, so that they compile while the footage is made."""
        self._say("Starting a head-end and a receiver, and making footage for them.")
        self._say("The very first run also compiles them, which takes a minute or two.")
        panel = f"127.0.0.1:{_free_ports(socket.SOCK_STREAM, 1)[0]}"
        settings: dict[str, Any] = {
            "state_dir": "..",
            "panel": {"listen": panel},
            "recordings": {"max_size": "1 GB", "min_free": "50 MB"},
        }
        receiver = stack.enter_context(
            service("receiver", ["stbfilter.cli.main", "run"], self.config, settings)
        )
        headend = stack.enter_context(
            service(
                "head-end",
                ["stbfilter.cli.headend"],
                self.folder / "headend.yaml",
                {"channels": []},
            )
        )
        showings = self._make_footage()
        self._name_width = max(len(showing.name) for showing in showings)
        self._say("The footage is made; waiting for both programs.")
        receiver.wait_until_ready()
        headend.wait_until_ready()
        urls = [f"udp://127.0.0.1:{p}" for p in _free_ports(socket.SOCK_DGRAM, len(showings))]
        routes = list(zip(showings, urls, strict=True))
        settings["channels"] = [{"name": s.name, "url": url} for s, url in routes]
        settings["filters"] = [
            one | {"before": "2s", "after": "2s"} for s in showings for one in s.filters
        ]
        self._analyse_examples(settings["filters"])
        if not self._videos:
            self._prepare_late_filter(settings)
        receiver.reload(settings)
        outputs = [
            {"name": s.name, "input": s.stream.name, "output": url, "loop": True}
            for s, url in routes
        ]
        headend.reload({"channels": outputs})
        self._say("\nOn the air, in a loop:")
        for showing in showings:
            self._say(f"  {showing.name}: {showing.story}")
        code = Credentials(self.state_dir).new_login_code()
        self._say(f"\nThe panel (this link logs you in once):\n  http://{panel}/login#{code}")
        return [receiver, headend]

    def _make_footage(self) -> list[schedule.Showing]:
        if not self._videos:
            return [schedule.first_channel(self.folder), schedule.second_channel(self.folder)]
        names, showings = UniqueNames(), []
        for number, video in enumerate(self._videos, 1):
            name = names.take(tidy_name(video.stem[:40]) or "video")
            showings.append(schedule.users_channel(number, name, video, self.folder))
        return showings

    def _analyse_examples(self, filters: list[dict[str, str]]) -> None:
        """The receiver would do it in the background, and might miss the first airing."""
        cache = load(self.config, Config).cache_dir
        for one in filters:
            try:
                if "clip" in one:
                    load_clip(self.folder / one["clip"], cache)
                else:
                    load_picture(self.folder / one["image"], cache)
            except StbfilterError as error:
                self._say(f"One filter is left out: {error}")

    def _prepare_late_filter(self, settings: dict[str, Any]) -> None:
        warm_up()
        late = schedule.late_filter(self.folder)
        self._analyse_examples([late])
        self._later_settings = settings | {"filters": [*settings["filters"], late]}

    def _watch(self, services: list[Service], seconds: float) -> None:
        self._say(f"\nWatching for {seconds:g} s. Ctrl-C stops sooner.")
        began_s = time.monotonic()
        while (on_air_s := time.monotonic() - began_s) < seconds:
            if self._later_settings and on_air_s > LATE_S:
                self._say("A filter comes late, so the receiver searches its history for it.")
                services[0].reload(self._later_settings)
                self._later_settings = None
            time.sleep(_POLL_S)
            for one in services:
                one.check()
            self._tell_news()

    def _tell_news(self) -> None:
        with closing(database.connect(self.state_dir)) as db:
            for event in all_events(db, Selection(since=self._began)):
                before, self.events[event.id] = self.events.get(event.id), event
                if before is None and not event.afterwards:
                    self._tell(event, "is on")
                if not event.open and (before is None or before.open):
                    self._tell(event, _outcome(event))
            for repeat in unexplained(db, {event.filter for event in self.events.values()}):
                if repeat.id not in self._repeats:
                    self._repeats.add(repeat.id)
                    self._say(
                        f"Discovered: {repeat.length_s:.0f} s that aired {repeat.airings} times, "
                        "with no filter. Name it on the panel's Discover page."
                    )

    def _tell(self, event: Event, news: str) -> None:
        channel = event.channel.ljust(self._name_width)
        self._say(f"  {time.strftime('%H:%M:%S')}  {channel}  {event.filter} {news}")


def _outcome(event: Event) -> str:
    share = {None: "", True: " whole", False: f" in part ({event.coverage or 0:.0%})"}[event.whole]
    recorded = ", recorded" if event.recording else ""
    if event.afterwards:
        share += f" at {time.strftime('%H:%M:%S', time.localtime(event.start))}, found afterwards"
    return f"aired{share}: {event.end - event.start:.1f} s, score {event.score:.2f}{recorded}"


def _free_ports(kind: socket.SocketKind, count: int) -> list[int]:
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.socket(type=kind)) for _ in range(count)]
        for one in probes:
            one.bind(("127.0.0.1", 0))
        return [one.getsockname()[1] for one in probes]
