import subprocess
from itertools import pairwise

import av
import numpy as np
import pytest

from stbfilter.descriptors.catalog import NO_SOUND
from stbfilter.descriptors.sound import words_at
from stbfilter.engine.coded import MAX_SOUND_LAG_S, CodedRun
from stbfilter.media.analyser import Analyser, FrameAnalyser
from stbfilter.media.sound import Downmixer
from stbfilter.metadata.sframe import ALL_PRESENT, PRESENT
from stbfilter.ts.clock import PTS_HZ, PTS_WRAP
from stbfilter.ts.pes import PesReader
from tests.support import footage

SECONDS, CELL, SOUND = 6, 18000, PRESENT["sound"]
TUNE = footage.tune(1, SECONDS)
CODINGS = {
    "mp2": ("mp3", "-c:a mp2 -ar 48000 -ac 2"),
    "aac": ("aac", "-c:a aac -aac_coder fast -ar 44100 -ac 2"),
    "latm": ("aac_latm", "-c:a aac -aac_coder fast -ar 24000 -mpegts_flags latm"),
    "ac3": ("ac3", "-c:a ac3 -ar 48000 -ac 2"),
    "ac3 5.1": ("ac3", "-c:a ac3 -ar 32000 -ac 6"),
    "eac3": ("eac3", "-c:a eac3 -ar 48000 -ac 6"),
}


def units_of(data, pid):
    reader = PesReader(pid)
    return reader.feed(np.frombuffer(data, np.uint8).reshape(-1, 188).copy()) + reader.flush()


def moved(units, ticks):
    return [unit._replace(pts=(unit.pts + ticks) % PTS_WRAP) for unit in units]


def coded(coding, samples=TUNE):
    """The codec, and PES packets that start about stamp 0."""
    codec, options = CODINGS[coding]
    command = f"ffmpeg -v error -f f32le -ar 8000 -i - {options} -pes_payload_size 0 -f mpegts -"
    data = subprocess.run(command.split(), input=samples.tobytes(), capture_output=True, check=True)
    units = units_of(data.stdout, 0x100)
    return codec, moved(units, -units[0].pts)


@pytest.fixture(scope="module")
def video_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("analyser") / "a.ts"
    return footage.video(path, [(1, SECONDS)], size=(160, 90))


@pytest.fixture(scope="module")
def video(video_path):
    units = units_of(video_path.read_bytes(), 0x100)
    return moved(units, -units[0].pts)


@pytest.fixture(scope="module")
def sound():
    return coded("mp2")[1]


def wrong_share(s_frames, start_pts=0, samples=TUNE):
    """Of the bits, against the source's, allowing for an encoder's delay."""
    words = np.array([each.description["sound"] for each in s_frames]).ravel()
    starts = np.array([(each.pts - start_pts) % PTS_WRAP * 8000 // PTS_HZ for each in s_frames])
    moments = (starts[:, None] + 320 * np.arange(5)).ravel()
    expected = (words_at(samples, (moments - d).clip(0, len(samples))) for d in range(0, 400, 40))
    return min(np.unpackbits((words ^ each).view(np.uint8)).mean() for each in expected)


def part(units, step, lag_steps=0):
    """The share that a multiplex would hold in one fifth of a second."""
    start, end = (max(s - lag_steps, 0) * len(units) // (5 * SECONDS) for s in (step, step + 1))
    return units[start:end]


def live(analyser, video, sound, sound_lag_steps=0):
    """What each of many short runs gives."""
    lags = max(-sound_lag_steps, 0), max(sound_lag_steps, 0)
    return [
        analyser.analyse(CodedRun("h264", part(video, i, lags[0]), "mp3", part(sound, i, lags[1])))
        for i in range(5 * SECONDS + abs(sound_lag_steps))
    ]


def flat(batches):
    return [each for batch in batches for each in batch]


@pytest.mark.parametrize("coding", CODINGS)
def test_radio_gives_five_s_frames_of_sound_a_second(coding):
    codec, units = coded(coding)
    analyser = Analyser()
    found = flat(analyser.analyse(CodedRun(sound_codec=codec, sound=[unit])) for unit in units)
    found += analyser.finish()
    assert [each.pts for each in found[:30]] == list(range(0, SECONDS * PTS_HZ, CELL))
    assert {each.present for each in found} == {SOUND}
    assert wrong_share(found[:30]) < 0.1


@pytest.mark.parametrize("lag_steps", [-10, 0, 10])
def test_pictures_get_the_same_sound_however_it_is_multiplexed(video, sound, lag_steps):
    video, sound = moved(video, -2 * PTS_HZ), moved(sound, -2 * PTS_HZ)  # across the wrap
    at_once = Analyser().analyse(CodedRun("h264", video, "mp3", sound, last=True))
    analyser = Analyser()
    found = flat(live(analyser, video, sound, lag_steps)) + analyser.finish()
    assert found == at_once
    assert {each.present for each in found} == {ALL_PRESENT | SOUND}
    assert wrong_share(found, -2 * PTS_HZ) < 0.1
    positions = {unit.pts: unit.position for unit in video}
    assert all(each.position == positions[each.pts] for each in found)


def test_s_frames_stop_waiting_for_sound_that_does_not_come(video):
    batches = live(Analyser(), video, [])
    assert any(batches[: 5 * MAX_SOUND_LAG_S + 3])
    assert len(flat(batches)) >= 5 * SECONDS - 1
    assert {each.present for each in flat(batches)} == {ALL_PRESENT}


def test_the_wait_is_no_longer_at_a_low_frame_rate(tmp_path):
    options = {"fps": 1, "size": (160, 90), "codec_options": {"bf": "0"}}
    video = units_of(footage.video(tmp_path / "a.ts", [(1, 8)], **options).read_bytes(), 0x100)
    assert len(Analyser().analyse(CodedRun("h264", video, "mp3"))) >= 8 - MAX_SOUND_LAG_S


def test_a_gap_has_no_sound_and_delays_little(video, sound):
    kept = [unit for unit in sound if not 2 * PTS_HZ <= unit.pts < 3 * PTS_HZ]
    found = Analyser().analyse(CodedRun("h264", video, "mp3", kept))
    mute = [each.pts // CELL for each in found if not each.present & SOUND]
    assert mute == [11, 12, 13, 14]
    assert len(found) >= 5 * SECONDS - 2
    assert wrong_share(found[16:]) < 0.1


def test_stamps_that_come_again_get_their_own_sound(video, sound):
    other = footage.tune(2, SECONDS)
    run = CodedRun("h264", video + video, "mp3", sound + coded("mp2", other)[1], last=True)
    found = Analyser().analyse(run)
    assert len(found) == 10 * SECONDS
    assert wrong_share(found[:30]) < 0.1
    assert wrong_share(found[30:], samples=other) < 0.1


@pytest.mark.parametrize("is_radio", [False, True])
def test_s_frames_have_the_position_of_their_own_lap(video, sound, is_radio):
    lap = sound if is_radio else video
    units = [unit._replace(position=i) for i, unit in enumerate(lap + lap)]
    run = CodedRun(None, (), "mp3", units) if is_radio else CodedRun("h264", units)
    found = Analyser().analyse(run._replace(last=True))
    assert all(0 <= each.pts - units[each.position].pts < CELL for each in found)
    laps = [each.position // len(lap) for each in found]
    assert laps == sorted([0, 1] * (len(found) // 2))


def test_slices_of_a_run_give_what_it_does(video, sound):
    video, sound = (
        [unit._replace(position=i * 1000 // len(units)) for i, unit in enumerate(units)]
        for units in (video, sound)
    )
    run, analyser = CodedRun("h264", video, "mp3", sound, last=True), Analyser()
    assert [len(each.video) for each in run.slices(60)] == [60, 60, 30]
    assert flat(map(analyser.analyse, run.slices(60))) == Analyser().analyse(run)


def test_sound_goes_on_through_a_change_of_layout_and_rate():
    parts = np.split(TUNE, 3)
    codings = ("ac3", "ac3 5.1", "ac3")
    units = flat(moved(coded(codings[i], parts[i])[1], 2 * i * PTS_HZ) for i in range(3))
    found = Analyser().analyse(CodedRun(sound_codec="ac3", sound=units, last=True))
    assert all(wrong_share(found[start + 1 : start + 8]) < 0.1 for start in (0, 10, 20))


@pytest.mark.parametrize("coding", ["mp2", "latm", "ac3"])
def test_sound_recovers_from_damage(coding):
    codec, units = coded(coding)
    random = np.random.default_rng(1)
    for i in range(len(units) // 6, len(units) // 2):
        data = np.frombuffer(units[i].payload, np.uint8).copy()
        data[random.integers(len(data), size=8)] = random.integers(256, size=8)
        cut = int(random.integers(len(data) // 2, 2 * len(data)))
        units[i] = units[i]._replace(payload=data[:cut].tobytes(), damaged=cut < len(data))
    found = Analyser().analyse(CodedRun(sound_codec=codec, sound=units, last=True))
    assert all(earlier.pts < later.pts for earlier, later in pairwise(found))
    assert wrong_share(found[-10:-1]) < 0.1


def test_digital_silence_is_present_and_has_no_words(video):
    codec, units = coded("ac3", np.zeros_like(TUNE))
    found = Analyser().analyse(CodedRun("h264", video, codec, units, last=True))
    assert all(each.present & SOUND for each in found)
    assert all((each.description["sound"] == NO_SOUND).all() for each in found)


def test_only_the_descriptors_asked_for_are_computed(video):
    run = CodedRun("h264", video[:10], last=True, descriptors=frozenset({"markov"}))
    first = Analyser().analyse(run)[0]
    assert first.present == PRESENT["layout"] | PRESENT["markov"]
    assert first.description["markov"].any() and not first.description["color_structure"].any()


def sound_frames(layout="mono", start_s=0.0):
    for index, values in enumerate(TUNE.reshape(-1, 1, 400)):
        planes = values.repeat(av.AudioLayout(layout).nb_channels, 1).reshape(1, -1)
        frame = av.AudioFrame.from_ndarray(planes, "flt", layout)
        frame.sample_rate = 8000
        yield start_s + index / 20, frame


def test_decoded_frames_give_the_s_frames_of_the_broadcast(video_path, video):
    analyser, found = FrameAnalyser(has_video=True, has_sound=True), []
    with av.open(video_path) as container:
        pictures = [(i / 25, frame) for i, frame in enumerate(container.decode(video=0))]
    for time_s, frame in sorted([*pictures, *sound_frames()], key=lambda each: each[0]):
        if isinstance(frame, av.VideoFrame):
            found += analyser.picture(frame, time_s, time_s + 1 / 25)
        else:
            found += analyser.sound(frame, time_s)
    found += analyser.finish()
    broadcast = Analyser().analyse(CodedRun("h264", video, last=True))
    assert [each.pts for each in found] == [each.pts for each in broadcast]
    assert wrong_share(found) < 0.01


def test_a_frame_lasts_as_long_as_it_is_shown():
    analyser = FrameAnalyser(has_video=True, has_sound=False)
    frame = av.VideoFrame.from_ndarray(footage.picture(1), "rgb24")
    found = [*analyser.picture(frame, 0.1, 4.1), *analyser.picture(frame, 4.1, 4.14)]
    stamps = [each.pts for each in found + analyser.finish()]
    assert stamps == [9000, *range(CELL, 20 * CELL, CELL), 20 * CELL + 9000]


def test_a_slide_that_is_held_for_a_minute_has_all_its_sound():
    analyser = FrameAnalyser(has_video=True, has_sound=True)
    for lap in range(60 // SECONDS):
        for time_s, frame in sound_frames(start_s=lap * SECONDS):
            assert not analyser.sound(frame, time_s)
    slide = av.VideoFrame.from_ndarray(footage.picture(1), "rgb24")
    found = [*analyser.picture(slide, 0, 60), *analyser.finish()]
    assert len(found) == 300
    assert wrong_share(found, samples=np.tile(TUNE, 60 // SECONDS)) < 0.01


@pytest.mark.parametrize("layout", ["mono", "5.1", "10 channels", "16 channels"])
def test_any_layout_is_mixed_down_and_keeps_its_time(layout):
    downmixer = Downmixer()
    for time_s, frame in sound_frames(layout, start_s=1):
        downmixer.feed(frame, round(time_s * PTS_HZ))
    downmixer.interrupt()
    parts = downmixer.take()
    assert parts[0].pts == PTS_HZ
    assert np.corrcoef(np.concatenate([part.values for part in parts]), TUNE)[0, 1] > 0.99
