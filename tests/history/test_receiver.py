"""The history in a real receiver: a filter that comes late, a restart, and an added recording."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

from stbfilter.history.folder import History
from tests.support import footage
from tests.support.panel import ADVERT, broadcasting
from tests.support.receiver import Receiver, wait_for


def stbfilter(*arguments):
    command = [Path(sys.executable).with_name("stbfilter"), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_late_filter_finds_its_earlier_airings_once(tmp_path):
    advert = footage.video(tmp_path / "advert.mp4", [(ADVERT, 4)])
    tape = footage.video(tmp_path / "tape.mp4", [(5, 3), (ADVERT, 4), (6, 3)])
    notices = tmp_path / "notices"
    hook = {"run": ["sh", "-c", f"cat >> {notices}; echo >> {notices}"], "on": "history_searched"}
    with broadcasting(tmp_path) as url:
        channels = [{"name": "One", "url": url}]
        with Receiver(tmp_path, channels=channels, notifications={"commands": [hook]}) as receiver:
            wait_for(lambda: receiver.metric("s_frames")["One"] > 5 * 14)
            example = json.loads(receiver.request("/api/examples", advert.read_bytes()))["id"]
            trial = receiver.api("history/trial", {"example": example})
            assert any(match["whole"] for match in trial["matches"]) and trial["searched_s"] > 13
            assert receiver.api("system")["history_since"] and not receiver.events()

            made = time.time()
            receiver.api("filters", {"name": "advert", "example": example})
            wait_for(lambda: receiver.api("filters/advert")["search_progress"] is not None)
            receiver.stop()
            receiver.start()
            wait_for(lambda: notices.exists() and notices.read_text().endswith("\n"), 120)
            earlier = [event for event in receiver.events() if event.end < made]
            assert earlier and all(event.afterwards for event in earlier)
            starts = [event.start for event in earlier if event.whole]
            assert starts == pytest.approx([starts[0] + 9 * n for n in range(len(starts))], abs=0.5)

            adding = "history", "--config", receiver.config, "--add", tape, "--channel", "Tape"
            assert stbfilter(*adding, "--start", "2025-03-01T12:00Z").returncode == 0
            [event] = wait_for(lambda: receiver.events("Tape"), 60)
            assert event.start == pytest.approx(1740830403, abs=0.3) and event.whole
            wait_for(lambda: notices.read_text().count("history_searched") == 2)
            assert json.loads(notices.read_text().strip().splitlines()[-1])["events"] == 1

    again = stbfilter(*adding, "--start", "2025-03-01T12:00:04Z")
    assert again.returncode == 1 and "already" in again.stderr
    asked = stbfilter("history", "--config", receiver.config, "--clip", advert, "--json")
    first = json.loads(asked.stdout.splitlines()[0])
    assert first["channel"] == "Tape" and first["start"].startswith("2025-03-01T12:00:0")
    assert History(receiver.state_dir / "history").channels() == ["One", "Tape"]
