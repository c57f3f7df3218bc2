import asyncio
import os
import time
from dataclasses import replace

import numpy as np
import pytest

from stbfilter.daemon.analysis import ChannelAnalysis
from stbfilter.daemon.backlog import MAX_LAG_S
from stbfilter.daemon.budget import Budget
from stbfilter.daemon.pool import Pool
from stbfilter.engine.coded import Purpose
from stbfilter.engine.examples import ClipFilter, PictureFilter
from stbfilter.engine.filterset import FilterSet
from stbfilter.engine.matcher import Matcher
from stbfilter.engine.multiplex import Multiplex
from stbfilter.engine.reception import Delivery
from stbfilter.filtering.measure import preset
from stbfilter.media.analyser import ChannelAnalyser
from stbfilter.media.examples import load_clip, load_picture
from stbfilter.metadata.sframe import PRESENT
from stbfilter.scan.transport import read_programmes
from stbfilter.ts.packet import NULL_PID, PACKET_BYTES, as_packets, pids
from tests.support import footage

SIZE = (160, 90)
DARK = [(5, 2), (footage.BLACK, 2.4), (6, 2)]
# A clip at each end, an extract of 3 s, and a clip whose middle is black.
PARTS = [(3, 5), (2, 16.3), (3, 3, 1), (4, 14), *DARK, (7, 16), (3, 5)]
SECONDS = sum(part[1] for part in PARTS)
STARTS_S = [0, 21.3, 38.3, 60.7]
FORMS = {
    "short groups": ("mpeg2video", {"g": "12", "sc_threshold": "1000000000"}),
    "open groups": ("libx264", {"g": "50", "x264-params": "open-gop=1:scenecut=0"}),
    "long groups": ("libx264", {"g": "200", "x264-params": "scenecut=0"}),
}


@pytest.fixture(scope="module")
def filters(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    clips = {"clip": [(3, 5)], "dark": DARK}
    paths = {name: footage.video(folder / f"{name}.mp4", clips[name], size=SIZE) for name in clips}
    return [ClipFilter(name, replace(load_clip(paths[name], None), file=None)) for name in clips]


@pytest.fixture(scope="module")
def streams(tmp_path_factory):
    folder, pictures = tmp_path_factory.mktemp("skim"), list(footage.frames(PARTS, size=SIZE))
    return {
        form: footage.write_video(
            folder / f"{form}.ts",
            pictures,
            codec=codec,
            codec_options=options,
            mux_options={"muxrate": "1000000"},
            sound=True,
        )
        for form, (codec, options) in FORMS.items()
    }


def outcome(updates):
    frames = np.concatenate([update.frames for update in updates])
    placed = (each for update in updates for each in update.airings)
    return frames, [replace(each.airing, key=0) for each in placed if each.airing.final]


def scanned(path, filters, may_skim):
    return outcome([update for _, update in read_programmes(path, filters, may_skim=may_skim)])


def share_shown(frames):
    return np.mean(frames["present"] & PRESENT["layout"] != 0)


@pytest.mark.parametrize("form", FORMS)
def test_a_skimmed_scan_gives_the_very_same_airings(streams, filters, form):
    all_frames, expected = scanned(streams[form], FilterSet(filters), may_skim=False)
    frames, airings = scanned(streams[form], FilterSet(filters), may_skim=True)
    assert [each.start_s for each in airings] == pytest.approx(STARTS_S, abs=0.3)
    assert airings == expected
    assert frames["time_s"] == pytest.approx(all_frames["time_s"])
    assert np.array_equal(frames["description"]["sound"], all_frames["description"]["sound"])
    assert share_shown(frames) > 0.95 if form == "long groups" else share_shown(frames) < 0.75


def test_a_scan_does_not_skim_for_pictures_or_when_exhaustive(streams, filters, tmp_path):
    still = load_picture(footage.still(tmp_path / "still.png", 9), None)
    picture = PictureFilter("still", still, preset("copy"))
    for filterset in FilterSet([picture]), FilterSet(filters, exhaustive=True):
        assert share_shown(scanned(streams["open groups"], filterset, may_skim=True)[0]) == 1


def received(path, filters, each_round=lambda channel, now_s: None, lag_rounds=2, ring_s=200):
    """Plays in real time by a made-up clock, to an analyser whose answers come late."""
    data = path.read_bytes()
    kept_bytes = PACKET_BYTES * np.count_nonzero(pids(as_packets(data)) != NULL_PID)
    multiplex = Multiplex(int(kept_bytes * ring_s / SECONDS), Delivery.DATAGRAMS)
    channel, analyser = multiplex.follow(Matcher(FilterSet(filters))), ChannelAnalyser()
    channel.skims, size, late, updates = True, 1_000_000 // 16, [[]] * lag_rounds, []
    for step in range(2 * round(SECONDS + 25)):
        now_s = step / 2
        multiplex.feed_bytes(data[step * size :][:size], now_s)
        if each_round(channel, now_s) == "lost":
            channel.restart_analysis()
            analyser, late = ChannelAnalyser(), [[]] * lag_rounds
        ((_, update),) = multiplex.collect(now_s, now_s)
        late.append([frame for run in update.coded for frame in analyser.analyse(run)])
        channel.feed_analysis(late.pop(0))
        updates.append(update)
    return updates


def switch(channel, now_s):
    channel.skims = now_s // 7 % 2 == 0


def lose(channel, now_s):
    return "lost" if now_s in (15, 25, 42) else None


@pytest.mark.parametrize("trouble", [lambda channel, now_s: None, switch, lose])
def test_a_skimmed_channel_is_watched_without_a_break_and_misses_nothing(streams, filters, trouble):
    updates = received(streams["open groups"], filters, trouble)
    frames, airings = outcome(updates)
    assert [each.start_s for each in airings] == pytest.approx(STARTS_S, abs=0.3)
    assert [each.whole for each in airings] == [True, False, True, True]
    assert np.diff(frames["time_s"][1:]) == pytest.approx(0.2, abs=0.01)
    assert (frames["time_s"][0], frames["time_s"][-1]) == pytest.approx((0, SECONDS), abs=0.4)
    assert {each.lacks for update in updates for each in update.watched} == {"detail", None}
    assert share_shown(frames) < 0.95


@pytest.mark.parametrize(("ring_s", "lag_rounds"), [(2, 2), (4, 8), (6, 16), (12, 30)])
def test_what_a_short_look_back_loses_of_an_airing_is_not_counted_as_watched(
    streams, filters, ring_s, lag_rounds
):
    _, expected = scanned(streams["open groups"], FilterSet(filters), may_skim=False)
    updates = received(streams["open groups"], filters, lag_rounds=lag_rounds, ring_s=ring_s)
    airings, watched = outcome(updates)[1], [each for u in updates for each in u.watched]
    assert airings != expected
    for airing in expected:
        for time_s in np.arange(airing.start_s + 1, airing.end_s - 1, 0.5):
            is_found = any(each.start_s <= time_s <= each.end_s for each in airings)
            is_whole = watched_throughout(watched, airing.start_s, airing.end_s)
            assert is_found or not is_whole, airing


def watched_throughout(watched, start_s, end_s):
    for each in watched:
        start_s = max(start_s, each.end_s) if each.start_s <= start_s + 1e-6 else start_s
    return start_s >= end_s


def test_a_channel_that_is_joined_between_key_frames_is_not_decoded_for_that(
    streams, filters, tmp_path
):
    (path := tmp_path / "late.ts").write_bytes(
        streams["open groups"].read_bytes()[4400 * PACKET_BYTES :]
    )
    runs = [run for update in received(path, filters)[:16] for run in update.coded]
    assert {run.purpose for run in runs} == {Purpose.SCOUT}


def test_a_picture_that_a_key_frame_shows_is_found_with_its_edges(streams, tmp_path):
    still = load_picture(footage.still(tmp_path / "still.png", 4, 7, SIZE), None)
    filters = [PictureFilter("still", replace(still, file=None), preset("copy"))]
    _, expected = scanned(streams["short groups"], FilterSet(filters), may_skim=False)
    frames, airings = outcome(received(streams["short groups"], filters))
    assert expected and share_shown(frames) < 0.7
    assert [(a.start_s, a.end_s) for a in airings] == [(a.start_s, a.end_s) for a in expected]


@pytest.mark.asyncio
async def test_the_receiver_s_workers_skim_a_channel_that_the_budget_demotes(streams, filters):
    data, size = streams["open groups"].read_bytes(), 1_000_000 // 16
    multiplex, pool, budget = Multiplex(delivery=Delivery.DATAGRAMS), Pool(size=1), Budget(8)
    channel = multiplex.follow(Matcher(FilterSet(filters)))
    analysis, updates, states = ChannelAnalysis(channel, pool, budget), [], []
    try:
        await pool.run(300, os.getpid)  # a first start compiles
        for step in range(2 * round(SECONDS + 25)):
            multiplex.feed_bytes(data[step * size :][:size], step / 2)
            ((_, update),) = multiplex.collect(step / 2, step / 2)
            if step == 20:
                budget.relieve(analysis, MAX_LAG_S, time.monotonic(), is_saturated=True)
            analysis.take(update.coded, time.monotonic())
            updates.append(update)
            await asyncio.sleep(0)
            for worker in [bench.worker for bench in pool._benches]:
                for _ in range(len(update.coded) + 2):  # a worker takes its jobs in turn
                    await worker.run(60, os.getpid)
            states.append(analysis.condition.state)
    finally:
        analysis.close()
        await asyncio.sleep(0)
        pool.close()
    frames, airings = outcome(updates)
    assert (states[19], states[60]) == ("analysing locally", "skimming")
    assert [each.start_s for each in airings] == pytest.approx(STARTS_S, abs=0.3)
    assert share_shown(frames) < 0.85
