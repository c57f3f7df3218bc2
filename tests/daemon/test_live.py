"""From multicast to a recording, with and without metadata."""

from types import SimpleNamespace

import av
import numpy as np
import pytest

from tests.support import footage
from tests.support.namespace import in_namespace
from tests.support.receiver import playback_errors, wait_for
from tests.support.sending import chunks, play, sender

SECONDS = 20


def spliced(first, second, at_s):
    """The head-end replaces null packets, so both streams have the same bytes at the same place."""
    at = len(first) * at_s // SECONDS // 188 * 188
    return first[:at] + second[at:]


@pytest.fixture(scope="module")
@in_namespace
def run(tmp_path_factory, receiver_in, media):
    streams = {
        "annotated": media.annotated,
        "plain": media.plain,
        "metadata appears": spliced(media.plain, media.annotated, 5),
        "metadata stops": spliced(media.annotated, media.plain, 8),
    }
    groups = {name: f"239.1.1.{number}" for number, name in enumerate(streams)}
    channels = {name: f"udp://{group}:5000" for name, group in groups.items()}
    with receiver_in(tmp_path_factory.mktemp("live"), channels, analysis_cores=2) as receiver:
        plan = [(sender(groups[name]), chunks(data)) for name, data in streams.items()]
        play([(target, datagrams[:150]) for target, datagrams in plan], seconds=1)
        wait_for(lambda: receiver.metric("s_frames")["plain"], timeout_s=200)
        play([(target, datagrams[150:]) for target, datagrams in plan], seconds=7)
        states = receiver.states()
        wait_for(lambda: sum(not event.open for event in receiver.events()) == 2 * len(streams))
        receiver.stop()
        events = {name: receiver.events(name) for name in streams}
        return SimpleNamespace(states=states, events=events, log=receiver.log)


def summary(event):
    return event.filter, event.score, event.clip_start_s, event.clip_end_s, event.whole


def test_a_plain_channel_gives_the_same_events_as_its_annotated_copy(run):
    assert [event.filter for event in run.events["annotated"]] == ["advert", "card"]
    assert list(map(summary, run.events["plain"])) == list(map(summary, run.events["annotated"]))


@pytest.mark.parametrize("name", ["metadata appears", "metadata stops"])
def test_an_event_goes_on_while_the_metadata_comes_or_goes(run, name):
    for event, expected in zip(run.events[name], run.events["annotated"], strict=True):
        assert summary(event) == pytest.approx(summary(expected), abs=0.05)


def test_no_kernel_is_left_to_compile_once_the_receiver_is_ready(run):
    before, _, after = run.log.partition("info: ready;")
    assert "[cache]" in before and "[cache]" not in after


def test_local_analysis_starts_and_stops_with_the_metadata(run):
    assert run.states == {
        "annotated": "watching",
        "plain": "analysing locally",
        "metadata appears": "watching",
        "metadata stops": "analysing locally",
    }


@pytest.mark.parametrize("name", ["annotated", "plain"])
def test_a_clip_is_recorded_from_its_first_picture_to_its_last(run, media, program, name):
    program("ffmpeg")
    advert, card = run.events[name]
    assert (advert.whole, advert.checked, card.recording) == (True, True, None)
    assert playback_errors(advert.recording) == ""
    with av.open(advert.recording) as container:
        assert container.streams.audio
        pictures = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]

    def place_of(time_s):
        wanted = footage.picture(media.advert_scene, time_s).astype(int)
        differences = [np.abs(picture - wanted).mean() for picture in pictures]
        assert min(differences) < 8
        return int(np.argmin(differences))

    first, last = place_of(0), place_of(99 / 25)
    assert last - first == 99
    assert 25 <= first <= 60
    assert first / 25 == pytest.approx(advert.recording_offset_s, abs=0.11)
    assert 25 <= len(pictures) - last <= 75
