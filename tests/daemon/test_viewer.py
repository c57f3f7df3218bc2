"""The viewer's job, as docs/recording.md gives it: a programme, once, from titles to credits."""

import json
import signal
import socket
import time
import urllib.error
import urllib.request
from pathlib import Path

import av
import pytest

from stbfilter.headend.channel import annotate_file
from stbfilter.storage.plans import stored_plans
from tests.support import footage
from tests.support.listener import free_port
from tests.support.receiver import wait_for
from tests.support.sending import chunks, play, sender

TITLES, CREDITS = 21, 22
SPEED = 5


def broadcast(path, *parts):
    """Its datagrams, and how long they take to send."""
    footage.video(path.with_suffix(".plain.ts"), parts, mux_options={"muxrate": "700000"})
    annotate_file(path.with_suffix(".plain.ts"), path)
    return chunks(path.read_bytes()), sum(part[1] for part in parts) / SPEED


def test_a_programme_is_recorded_once_from_its_titles_to_its_credits(tmp_path, receiver_in, media):
    titles, credits = (TITLES, 8), (CREDITS, 3)
    trailer, advert = (TITLES, 4), (media.advert_scene, 4)
    evening = broadcast(
        tmp_path / "evening.ts",
        *[(1, 3), trailer, (2, 4), titles, (3, 2), advert, (4, 2), credits, (5, 10)],
    )
    rerun = broadcast(tmp_path / "rerun.ts", (1, 3), titles, (3, 5))
    quiz = {"name": "quiz", "clip": footage.video(tmp_path / "titles.mp4", [titles]), "before": 1}
    quiz |= {"until": "credits", "after": "1h", "cooldown": "20h", "edl": True}
    others = [
        {"clip": footage.video(tmp_path / "credits.mp4", [credits]), "record": False},
        {"clip": media.advert, "record": False},
    ]
    port, told = free_port(), tmp_path / "notices"
    told.touch()
    command = {
        "run": ["tee", "-a", told],
        "filters": "quiz",
        "on": ["event_start", "recording_end"],
    }

    def air(datagrams, seconds):
        play([(sender("127.0.0.1", port), datagrams)], seconds)

    def notices(count):
        wait_for(lambda: told.read_text().count("\n") >= count)
        return list(map(json.loads, told.read_text().splitlines()))

    def holds(count):
        def ended():
            return [e.held for e in receiver.events() if e.filter == "quiz" and not e.open]

        wait_for(lambda: len(ended()) == count)
        return ended()

    with receiver_in(
        tmp_path,
        {"One": f"udp://127.0.0.1:{port}"},
        filters=[quiz, *others],
        notifications={"commands": command},
        panel={"listen": f"127.0.0.1:{free_port(socket.SOCK_STREAM)}"},
    ) as receiver:
        air(*evening)
        start, end = notices(2)
        assert (start["type"], end["type"]) == ("event_start", "recording_end")
        assert holds(2) == ["coverage", None]
        assert [event["filter"] for event in end["events"]] == ["quiz", "advert", "credits"]
        lead_in_s = end["events"][0]["recording_offset_s"]
        with av.open(end["recording"]) as container:
            assert 1 <= lead_in_s <= 3
            assert container.duration / av.time_base - lead_in_s >= 19
        skipped = [float(word) for word in Path(end["edl"]).read_text().split()]
        assert skipped == pytest.approx([lead_in_s + 10, lead_in_s + 14, 3], abs=0.3)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(start["picture"], timeout=60) as picture:
            assert picture.read().startswith(b"\xff\xd8")

        receiver.stop()
        receiver.start()
        air(*rerun)
        assert holds(3) == ["coverage", None, "cooldown"]
        assert len(receiver.recordings()) == 1  # but for the credits, it would have resumed

        receiver.configure(filters=[quiz | {"cooldown": 0}, *others])
        receiver.process.send_signal(signal.SIGHUP)
        wait_for(lambda: receiver.api("filters/quiz")["cooldown_s"] == 0)
        air(*rerun)
        running = wait_for(lambda: [each for each in receiver.recordings() if each["open"]])[0]
        receiver.api(f"recordings/{running['id']}/stop", {})
        assert [each["recording_id"] for each in notices(4)[1::2]] == [
            end["recording_id"],
            running["id"],
        ]
        assert receiver.query(stored_plans)[0].until < time.time() + 60
        with pytest.raises(urllib.error.HTTPError, match="409"):
            receiver.api(f"recordings/{running['id']}/stop", {})

        receiver.api(f"recordings/{end['recording_id']}", method="DELETE")
        assert not Path(end["edl"]).exists()
