"""The receiver as a service: reloading, stopping, being killed."""

import signal
import subprocess
import threading
import time
from pathlib import Path

import psutil

from stbfilter.storage.coverage import NOT_RUNNING, unwatched
from stbfilter.storage.recordings import page_of_recordings
from tests.support.namespace import in_namespace
from tests.support.receiver import playback_errors, wait_for
from tests.support.sending import chunks, play, sender

NEWS = {"news": "udp://239.1.1.1:5000"}


def reload(receiver):
    receiver.process.send_signal(signal.SIGHUP)
    receiver.notified("RELOADING=1")
    return receiver.notified("READY=1")


def send_until_mid_advert(receiver, media):
    datagrams = chunks(media.annotated)
    half = len(datagrams) * 49 // 100
    play([(sender("239.1.1.1"), datagrams[:half])], seconds=1)
    wait_for(lambda: [event for event in receiver.events() if event.open and event.recording])
    return datagrams[half:]


@in_namespace
def test_a_reload_changes_channels_and_filters_and_the_others_lose_nothing(
    tmp_path, receiver_in, media
):
    advert, card = media.filters
    channels = NEWS | {"old": "udp://127.0.0.1:5001"}
    with receiver_in(tmp_path, channels, filters=[advert]) as receiver:
        rest = send_until_mid_advert(receiver, media)
        sending = threading.Thread(target=play, args=([(sender("239.1.1.1"), rest[:100])], 1))
        sending.start()
        receiver.config.write_text("chanels: []\n")
        assert "did you mean 'channels'" in reload(receiver)
        assert list(receiver.states()) == ["news", "old"]
        assert "old configuration stays" in str(receiver.api("alarms"))
        receiver.configure(
            channels=[receiver.settings["channels"][0], {"name": "new", "url": "udp://@:5001"}],
            filters=[advert, card, {"image": "missing.jpg"}],
        )
        reload(receiver)
        wait_for(lambda: not receiver.api("filters/card")["error"], timeout_s=200)
        sending.join()
        streams = [(sender("127.0.0.1", 5001), rest), (sender("239.1.1.1"), rest[100:])]
        play(streams, seconds=1)
        wait_for(lambda: receiver.metric("received_bytes")["news"] == len(media.annotated))
        assert list(receiver.states()) == ["news", "new"]
        assert "old configuration" not in str(receiver.api("alarms"))
        assert "the filter 'missing' is not in use" in receiver.log
        receiver.stop()
        found = [(event.filter, event.whole) for event in receiver.events("news")]
        assert found == [("advert", True), ("card", None)]
        assert [event.filter for event in receiver.events("new")] == ["card"]


@in_namespace
def test_sigterm_closes_events_and_recordings(tmp_path, receiver_in, media, program):
    program("ffmpeg")
    receiver = receiver_in(tmp_path, NEWS)
    receiver.environment["WATCHDOG_USEC"] = "900000"
    with receiver:
        receiver.notified("WATCHDOG=1")
        second = subprocess.run(receiver.command, capture_output=True, text=True)
        assert (second.returncode, second.stderr.count("\n")) == (1, 1)
        assert "another receiver is using the state folder" in second.stderr
        send_until_mid_advert(receiver, media)
        receiver.stop()
        (event,) = receiver.events()
        assert (event.open, playback_errors(event.recording)) == (False, "")


@in_namespace
def test_after_sigkill_the_next_start_recovers_resumes_and_keeps_what_the_panel_made(
    tmp_path, receiver_in, media, program
):
    program("ffmpeg")
    with receiver_in(tmp_path, {}, filters=[media.filters[0] | {"after": "30m"}]) as receiver:
        receiver.api("channels", {"name": "news", "url": NEWS["news"]})
        rest = send_until_mid_advert(receiver, media)
        receiver.request("/api/snapshots/news")
        workers = psutil.Process(receiver.process.pid).children(recursive=True)
        (before,) = receiver.events()
        receiver.kill()
        killed_at = time.time()
        receiver.start()
        wait_for(lambda: not receiver.recordings()[0]["open"])
        (after,) = receiver.events()
        assert (after.id, after.open, after.recording) == (before.id, False, before.recording)
        assert playback_errors(after.recording) == ""
        assert Path(after.recording).stat().st_size % 188 == 0
        gaps = receiver.query(unwatched, ["news"], killed_at, time.time())
        assert gaps["news"][0].cause == NOT_RUNNING
        assert receiver.channels()["news"]["origin"] == "panel"
        assert workers
        wait_for(lambda: not any(map(is_alive, workers)))
        for is_first in (True, False):  # and after an orderly restart
            if not is_first:
                receiver.start()
            earlier = receiver.query(page_of_recordings, 1)[0]
            play([(sender("239.1.1.1"), rest[len(rest) // 4 :])], seconds=1)
            wait_for(lambda before=earlier.id: receiver.recordings()[0]["id"] != before)
            receiver.stop()
            (resumed,) = receiver.query(page_of_recordings, 1)
            assert resumed.follows == earlier.id and "advert" in resumed.path
            assert resumed.gap_s is not None and playback_errors(resumed.path) == ""
        assert len(receiver.events()) == 1


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
