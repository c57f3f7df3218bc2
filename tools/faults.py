"""Troubles a running receiver, and checks that it loses no stored event, that every recording
plays, and that it resumes unaided. Each fault has its own receiver and network namespace.
"""

import contextlib
import random
import sqlite3
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import av
import click

from stbfilter.storage.coverage import unwatched
from stbfilter.storage.database import FILE_NAME
from stbfilter.storage.events import Event
from stbfilter.storage.recordings import select_recordings
from tests.support.namespace import add_link, ip, run_in_namespace
from tests.support.receiver import Receiver, playback_errors, wait_for
from tools.load import material, trouble
from tools.load.trouble import CYCLE_S, GROUP, INTERFACE, PIDS, Feed

KILLS = 50
LINK = INTERFACE, "192.0.2.1/24"


class Trial:
    """What a fault works on, and what it says should hold afterwards."""

    def __init__(self, receiver: Receiver, feed: Feed) -> None:
        self.receiver, self.feed = receiver, feed
        self.committed: dict[int, Event] = {}
        self.watches_on = True
        """Whether the adverts that air during the fault must be found."""
        self.damages_video = False

    def note_events(self) -> list[Event]:
        events = self.receiver.events()
        self.committed |= {event.id: event for event in events}
        return events

    def until_state(self, state: str) -> None:
        wait_for(lambda: self.receiver.states()["tv"] == state, 90)

    def count(self, kind: str) -> int:
        return self.receiver.channels()["tv"]["errors"][kind]


def loss(trial: Trial) -> str:
    trial.damages_video, trial.feed.loss = True, 0.02
    time.sleep(3 * CYCLE_S)
    trial.feed.loss = 0
    assert trial.count("rtp_lost") and not trial.count("local_drops")
    return f"{trial.count('rtp_lost')} datagrams lost upstream"


def reordering(trial: Trial) -> str:
    trial.feed.reordering = 0.2
    time.sleep(3 * CYCLE_S)
    trial.feed.reordering = 0
    assert trial.count("rtp_reordered") and not trial.count("continuity_errors")
    return f"{trial.count('rtp_reordered')} datagrams put back in order"


def source_stops(trial: Trial) -> str:
    def switch(is_on: bool) -> None:
        trial.feed.is_on = is_on

    return _outage(trial, lambda: switch(False), lambda: switch(True))


def link_down(trial: Trial) -> str:
    return _outage(
        trial, lambda: ip(f"link set {INTERFACE} down"), lambda: ip(f"link set {INTERFACE} up")
    )


def link_replaced(trial: Trial) -> str:
    return _outage(trial, lambda: ip(f"link delete {INTERFACE}"), lambda: add_link(*LINK))


def _outage(trial: Trial, cut: Callable[[], None], mend: Callable[[], None]) -> str:
    trial.watches_on, trial.damages_video = False, True
    cut_at = time.time()
    cut()
    trial.until_state("no signal")
    noticed_s = time.time() - cut_at
    time.sleep(15 - noticed_s)
    mend()
    trial.until_state("watching")
    back_s = time.time() - cut_at - 15
    gaps = trial.receiver.query(unwatched, ["tv"], cut_at - 2, time.time())["tv"]
    stored_s = sum(gap.end - gap.start for gap in gaps if gap.cause == "no signal")
    assert abs(stored_s - 15 - back_s) < 3, gaps
    return f"seen in {noticed_s:.1f} s, back in {back_s:.1f} s, {stored_s:.1f} s marked unwatched"


def pid_change(trial: Trial) -> str:
    trial.damages_video = True  # The two streams are cut together in mid-picture.
    for pid in (*reversed(PIDS), PIDS[1]):
        trial.feed.pid = pid
        time.sleep(CYCLE_S + 2)
    return "the video, sound and clock moved three times"


def full_disk(trial: Trial) -> str:
    with trouble.filled(trial.receiver.state_dir):
        before = len(trial.note_events())
        time.sleep(2.5 * CYCLE_S)
        logged = len(trial.note_events()) - before
        assert logged >= 2 and "recording is paused" in str(trial.receiver.api("alarms"))
    return f"an alarm was raised, and {logged} events were logged meanwhile"


def stalled_disk(trial: Trial) -> str:
    """The recordings folder hangs, and the database cannot be written either."""
    receiver = trial.receiver
    with contextlib.closing(sqlite3.connect(receiver.state_dir / FILE_NAME)) as db:
        db.execute("BEGIN IMMEDIATE")
        with trouble.stalled(receiver.state_dir / "recordings"):
            slowest_s, deadline_s = 0.0, time.monotonic() + 2.5 * CYCLE_S
            while (asked_s := time.monotonic()) < deadline_s:
                assert receiver.states()["tv"] == "watching"
                slowest_s = max(slowest_s, time.monotonic() - asked_s)
                time.sleep(0.2)
            assert "has stalled" in receiver.log
    assert not trial.count("local_drops")
    return f"an alarm was raised, and the API answered within {slowest_s:.2f} s throughout"


def kills(trial: Trial) -> str:
    """One in five comes during start-up, when the last one's files are being recovered."""
    trial.watches_on = False
    receiver, chance, start_s, while_recording = trial.receiver, random.Random(1), 2.0, 0
    for _ in range(KILLS):
        receiver.kill()
        while_recording += receiver.query(_is_recording)
        trial.note_events()
        if chance.random() < 0.2:
            receiver.launch()
            time.sleep(chance.uniform(0.5, 1) * start_s)
        else:
            # The broadcast resumes at an advert, or most kills would find nothing open.
            trial.feed.stop()
            start_s = receiver.start()
            trial.feed = Feed(from_s=trouble.ADVERT_AT_S - 0.5)
            time.sleep(chance.uniform(0.5, 6))
    receiver.stop()
    receiver.start()
    return f"{KILLS} kills, {while_recording} with a recording open"


def _is_recording(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT count(*) FROM recordings WHERE open").fetchone()[0])


FAULTS = {
    fault.__name__.replace("_", "-"): fault
    for fault in (
        *(loss, reordering, source_stops, link_down, link_replaced, pid_change),
        *(full_disk, stalled_disk, kills),
    )
}


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(FAULTS)))
def main(names: tuple[str, ...]) -> None:
    for pid in PIDS:
        trouble.broadcast(pid)
    failed = False
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(len(FAULTS)) as pool:
        runs = {
            name: pool.submit(run_in_namespace, _run, name, Path(folder))
            for name in names or FAULTS
        }
        for name, run in runs.items():
            failed |= run.exception() is not None
            print(
                f"{name}: FAILED\n{run.exception()}"
                if run.exception()
                else f"{name}: {run.result()}",
                flush=True,
            )
    sys.exit(failed)


def _run(name: str, folder: Path) -> str:
    add_link(*LINK)
    trouble.mount("tmpfs", folder, "size=200m")  # so each trial has the folder to itself
    (folder / "state").mkdir()
    trouble.mount("tmpfs", folder / "state", "size=100m")
    receiver = Receiver(
        folder,
        channels=[{"name": "tv", "url": f"rtp://{GROUP}:5000", "interface": INTERFACE}],
        filters=[{"clip": trouble.advert(), "before": 1, "after": 1}],
        recordings={"min_free": "10 MB"},
    )
    receiver.environment["CACHE_DIRECTORY"] = str(material.FOLDER / "cache")
    with receiver:
        trial = Trial(receiver, Feed())
        # The fault strikes while an event and its recording are open.
        wait_for(lambda: [event for event in trial.note_events() if event.recording])
        story = FAULTS[name](trial)
        return f"{story}; {_check(trial)}"


def _check(trial: Trial) -> str:
    receiver, mended_at = trial.receiver, time.time()

    def resumed() -> list[Event]:
        return [
            e
            for e in trial.note_events()
            if e.start > mended_at and e.whole and e.recording and not e.open
        ]

    wait_for(resumed, 3 * CYCLE_S)
    assert not receiver.api("alarms")["alarms"]
    stopped_at = time.time()
    receiver.stop()
    events = {event.id: event for event in receiver.events()}
    for before in trial.committed.values():
        after = events[before.id]
        assert abs(after.start - before.start) < 2 and not after.open, (before, after)
    aired = trial.feed.airings(stopped_at - 2)
    found = [
        at for at in aired if any(e.whole and abs(e.start - at) < 1.5 for e in events.values())
    ]
    assert found == aired or not trial.watches_on, (aired, events)
    files = set((receiver.state_dir / "recordings").rglob("*.ts"))
    linked = {Path(event.recording) for event in events.values() if event.recording}
    # A kill may leave a file whose event was never committed, but none that has lost its event.
    listed = {Path(one.path): one for one in receiver.query(select_recordings, "1")}
    assert linked <= files == listed.keys(), (files ^ linked, files ^ listed.keys())
    for file in files - linked:
        span = listed[file]
        assert not [
            e for e in events.values() if span.start <= e.start <= span.end and not e.recording
        ]
    flawless = [file for file in files if not playback_errors(file)]
    assert all(map(_pictures, files))
    assert trial.damages_video or len(flawless) == len(files), list(map(playback_errors, files))
    finding = f"all {len(aired)} adverts found whole" if trial.watches_on else "resumed unaided"
    return (
        f"{finding}; all {len(trial.committed)} committed "
        f"events kept; all {len(files)} recordings play, {len(flawless)} with no decoding error"
    )


def _pictures(path: Path) -> int:
    count = 0
    with av.open(str(path)) as container:
        for packet in container.demux(video=0):
            with contextlib.suppress(av.InvalidDataError):
                count += len(packet.decode())
    return count


if __name__ == "__main__":
    main()
