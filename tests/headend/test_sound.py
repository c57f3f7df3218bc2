import subprocess
from dataclasses import replace

import numpy as np
import pytest

from stbfilter import api
from stbfilter.config.route import Route
from stbfilter.descriptors.sound import words_at
from stbfilter.headend import channel
from stbfilter.metadata.sframe import ALL_PRESENT, PRESENT
from stbfilter.ts.packet import NULL_PACKET
from tests.support import footage
from tests.support.annotated import Stream, assert_only_annotated, pid_of, split
from tests.support.listener import Listener

SECONDS, SOUND, FIRST_SOUND_PID = 3, PRESENT["sound"], 0x101
TUNES = {"eng": footage.tune(1, SECONDS), "ger": footage.tune(2, SECONDS)}


def multiplexed(path, options):
    """Video, then a sound track in each language."""
    command = ["ffmpeg", "-v", "error", "-i", footage.video(path.with_stem("v"), [(2, SECONDS)])]
    for language, tune in TUNES.items():
        tune.tofile(path.with_name(language))
        command += ["-f", "f32le", "-ar", "8000", "-i", path.with_name(language)]
    options += " -c:v copy -c:a ac3 -ar 48000 -b:a 96k -muxrate 1000000"
    options += " -metadata:s:a:0 language=eng -metadata:s:a:1 language=ger"
    subprocess.run([*command, *options.split(), path], check=True)
    return path


@pytest.fixture(scope="module")
def bilingual(tmp_path_factory):
    return multiplexed(tmp_path_factory.mktemp("sound") / "a.ts", "-map 0 -map 1 -map 2")


def language_of(stream, sound_pid=FIRST_SOUND_PID):
    """Whose words the S-frames have."""
    frames = stream.s_frames()
    starts = (frames["time_s"] - stream.items(sound_pid)[0][1]) * 8000 / 90000
    moments = (starts[:, None] + 320 * np.arange(5)).astype(int).ravel().clip(0, SECONDS * 8000)
    words = frames["description"]["sound"].ravel()
    wrong = {
        language: np.unpackbits((words ^ words_at(tune, moments)).view(np.uint8)).mean()
        for language, tune in TUNES.items()
    }
    return [language for language, share in wrong.items() if share < 0.15]


def assert_stamps_rise(stream):
    assert min(np.diff([pts for _, pts, _ in stream.items()])) > 0


def assert_items_precede_their_stamps(stream):
    indices, stamps, _ = zip(*stream.items(), strict=True)
    assert all(np.interp(indices, *zip(*stream.pcrs(), strict=True)) / 300 < stamps)


def relayed(path, delay_s):
    with Listener() as listener:
        route = Route.parse(str(path), f"udp://{listener.place}", False)
        channel.relay(replace(route, delay_s=delay_s), lambda counts: True)
    return Stream(listener.data)


@pytest.mark.parametrize(("asked", "heard"), [(None, "eng"), ("de", "ger"), ("fra", "eng")])
def test_the_sound_in_the_chosen_language_is_fingerprinted(bilingual, tmp_path, asked, heard):
    api.annotate(bilingual, tmp_path / "out.ts", language=asked)
    after = Stream((tmp_path / "out.ts").read_bytes())
    assert set(after.s_frames()["present"]) == {ALL_PRESENT | SOUND}
    assert language_of(after) == [heard]
    (pid,) = after.metadata_pids
    assert len(after.by_pid[pid]) * 188 * 8 / SECONDS < 40_000
    assert_items_precede_their_stamps(after)


def test_radio_is_annotated_with_sound_alone(tmp_path, annotate):
    data = multiplexed(tmp_path / "radio.ts", "-map 1 -map 2").read_bytes()
    after = Stream(annotate(data)[0])
    assert_only_annotated(Stream(data), after)
    frames = after.s_frames()
    assert set(frames["present"]) == {SOUND}
    assert set(np.diff(frames["time_s"])) == {18000}
    assert len(frames) == pytest.approx(5 * SECONDS, abs=1)
    assert language_of(after, sound_pid=0x100) == ["eng"]
    assert_stamps_rise(after)
    assert_items_precede_their_stamps(after)


def test_live_s_frames_wait_for_their_sound_and_move_no_packet(bilingual):
    before, after = Stream(bilingual.read_bytes()), relayed(bilingual, delay_s=1)
    assert_only_annotated(before, after)
    assert after.pcrs() == before.pcrs()
    assert set(after.s_frames()["present"]) == {ALL_PRESENT | SOUND}
    assert language_of(after) == ["eng"]


def test_when_sound_stops_no_picture_is_lost_and_stamps_still_rise(bilingual, tmp_path):
    packets = split(bilingual.read_bytes())
    kept = [
        NULL_PACKET if pid_of(packet) == FIRST_SOUND_PID and index > len(packets) / 3 else packet
        for index, packet in enumerate(packets)
    ]
    (tmp_path / "a.ts").write_bytes(b"".join(kept))
    after = relayed(tmp_path / "a.ts", delay_s=0.5)
    frames = after.s_frames()
    assert len(frames) == pytest.approx(5 * SECONDS, abs=1)
    assert frames["present"][[0, -1]].tolist() == [ALL_PRESENT | SOUND, ALL_PRESENT]
    assert len(after.items()) > len(frames)  # heartbeats filled the wait
    assert_stamps_rise(after)
