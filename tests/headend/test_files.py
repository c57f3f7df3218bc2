import os
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from stbfilter.engine.coded import CodedRun
from stbfilter.errors import StbfilterError
from stbfilter.headend import analysis
from stbfilter.headend.channel import annotate_file
from stbfilter.headend.inserter import FIRST_METADATA_PID
from stbfilter.media.analyser import Analyser
from stbfilter.metadata.sframe import PRESENT
from stbfilter.ts import psi
from stbfilter.ts.clock import build_pcr
from stbfilter.ts.packet import NULL_PACKET, Packetizer, as_packets, build_packet
from stbfilter.ts.pes import PesReader, build_pes
from tests.support import footage
from tests.support.annotated import NULL, Stream, assert_only_annotated, pid_of, split

VIDEO, PMT = 0x100, 0x1000


def with_pid(packet, pid):
    return bytes([0x47, packet[1] & 0xE0 | pid >> 8, pid & 0xFF]) + packet[3:]


def with_pmt(data, change):
    """Each PMT replaced by `change(pmt)`."""
    section = psi.build_pmt(change(Stream(data).pmts[1][0]))
    writer = Packetizer(PMT)
    return b"".join(writer.sections(section) if pid_of(p) == PMT else p for p in split(data))


def padded(size_bytes):
    """A change that fills a PMT to this length with descriptors."""

    def change(pmt):
        spare, descriptors = size_bytes - len(psi.build_pmt(pmt)), b""
        while spare:
            length = spare if spare <= 200 else 100
            descriptors += bytes([0x80, length - 2]) + bytes(length - 2)
            spare -= length
        return replace(pmt, descriptors=descriptors)

    return change


def assert_versions_follow_content(pmts):
    for old, new in pairwise(pmts):
        assert old.streams == new.streams or old.version != new.version


def test_s_frames_are_those_of_the_analyser_and_stand_beside_their_pictures(plain, annotate):
    output = Stream(annotate(plain.read_bytes())[0])
    pictures, packets = output.items(VIDEO), as_packets(plain.read_bytes())
    video, sound = (
        reader.feed(packets) + reader.flush() for reader in map(PesReader, (VIDEO, VIDEO + 1))
    )
    codec = output.pmts[1][0].sound().codec
    expected = Analyser().analyse(CodedRun("h264", video, codec, sound, last=True))
    frames = output.s_frames()
    assert frames["time_s"].tolist() == [each.pts for each in expected]
    assert frames["present"].tolist() == [each.present for each in expected]
    assert all(frames["present"] & PRESENT["sound"])
    assert list(frames["description"]) == [each.description for each in expected]
    order = [pts for _, pts, _ in pictures]
    for index, pts, _ in output.items():
        pictures_before = sum(start < index for start, *_ in pictures)
        assert abs(pictures_before - order.index(pts)) <= 3


def test_without_nulls_packets_are_added_and_the_overhead_is_reported(plain, annotate):
    data = plain.read_bytes()
    output, counts = annotate(data)
    assert_only_annotated(Stream(data), Stream(output))
    assert counts.added_packets * 188 == len(output) - len(data)
    assert counts.added_packets <= 4 * counts.s_frames
    assert f"{len(output) / len(data) - 1:.2%} overhead" in counts.summary()[0]


@pytest.mark.parametrize("pmt_bytes", [60, 172, 173, 183, 184, 360])
def test_a_constant_rate_stream_keeps_every_packet_in_place(constant, annotate, pmt_bytes):
    data = with_pmt(constant.read_bytes(), padded(pmt_bytes))
    before, after = Stream(data), Stream(annotate(data)[0])
    assert len(after.packets) == len(before.packets)
    moved = {
        pid_of(old) for old, new in zip(before.packets, after.packets, strict=True) if old != new
    }
    assert moved == {PMT, NULL}
    assert after.continuity_errors() == 0
    assert len(after.pmts[1]) >= len(before.pmts[1]) - 1
    assert all(FIRST_METADATA_PID in pmt.pids for pmt in after.pmts[1])
    assert len(after.s_frames()) == 16


@pytest.mark.parametrize("pmt_bytes", [173, 367, 1013])
def test_a_pmt_that_outgrows_its_packets_gets_another(plain, annotate, pmt_bytes):
    data = with_pmt(plain.read_bytes(), padded(pmt_bytes))
    after = Stream(annotate(data)[0])
    assert_only_annotated(Stream(data), after)
    assert len(after.s_frames()) == 16


def test_a_pmt_without_room_leaves_its_programme_alone(plain, annotate, caplog):
    data = with_pmt(plain.read_bytes(), padded(1020))
    assert annotate(data)[0] == data
    assert "too full" in caplog.text


def test_a_pcr_in_the_packets_of_the_pmt_stays(plain, annotate):
    section = b"\0" + psi.build_pmt(Stream(plain.read_bytes()).pmts[1][0])
    data = b"".join(
        build_packet(PMT, p[3], section.ljust(176, b"\xff"), True, build_pcr(index))
        if pid_of(p) == PMT
        else p
        for index, p in enumerate(split(plain.read_bytes()))
    )
    before, after = Stream(data), Stream(annotate(data)[0])
    assert_only_annotated(before, after)
    assert [pcr for _, pcr in after.pcrs()] == [pcr for _, pcr in before.pcrs()]


def test_with_too_few_nulls_no_metadata_is_lost(plain, annotate):
    packets = split(plain.read_bytes())
    data = b"".join(p + NULL_PACKET * (index % 50 == 0) for index, p in enumerate(packets))
    output, counts = annotate(data)
    assert_only_annotated(Stream(data), Stream(output))
    assert len(Stream(output).s_frames()) == 16
    assert counts.replaced_nulls > 0 < counts.added_packets


def test_annotating_twice_leaves_one_metadata_stream(plain, annotate):
    once, _ = annotate(plain.read_bytes())
    twice, counts = annotate(once)
    assert twice == once
    assert counts.upstream_programmes == 1


def test_annotation_takes_over_where_an_earlier_one_stops(tmp_path, annotate):
    plain = footage.video(tmp_path / "a.ts", [(2, 12)], fps=5).read_bytes()
    packets = split(annotate(plain)[0])
    data = b"".join(p for i, p in enumerate(packets) if i < 40 or pid_of(p) != FIRST_METADATA_PID)
    after = Stream(annotate(data)[0])
    assert 15 <= len(after.s_frames(FIRST_METADATA_PID + 1)) <= 35
    assert_versions_follow_content(after.pmts[1])


def test_a_foreign_klv_stream_is_kept_beside_ours(plain, annotate):
    foreign = psi.Stream(0x06, FIRST_METADATA_PID, psi.KLV_REGISTRATION)
    data = with_pmt(plain.read_bytes(), lambda pmt: replace(pmt, streams=(*pmt.streams, foreign)))
    data += Packetizer(foreign.pid).pes(build_pes(0xFC, b"\x06\x0e\x2b\x34" + bytes(13), 0))
    after = Stream(annotate(data)[0])
    assert_only_annotated(Stream(data), after)
    assert len(after.s_frames()) == 16


@pytest.mark.parametrize(("stream_type", "s_frames"), [(0x80, 5), (0x33, 0)])
def test_cable_mpeg_2_is_video_and_an_unknown_codec_is_not_radio(
    tmp_path, annotate, stream_type, s_frames
):
    def relabelled(pmt):
        video, sound = pmt.streams
        return replace(pmt, streams=(replace(video, stream_type=stream_type), sound))

    path = footage.video(tmp_path / "a.ts", [(3, 1)], codec="mpeg2video", sound=True)
    output, counts = annotate(with_pmt(path.read_bytes(), relabelled))
    assert counts.s_frames == pytest.approx(s_frames, rel=0.2)
    assert not s_frames or all(Stream(output).s_frames()["present"] & PRESENT["layout"])


def test_moved_pids_and_codecs_are_followed_and_the_version_changes(plain, annotate, tmp_path):
    moves = {"mpegts_start_pid": str(FIRST_METADATA_PID), "output_ts_offset": "40"}
    second = footage.video(tmp_path / "b.ts", [(3, 2)], codec="mpeg2video", mux_options=moves)
    moves = {"mpegts_pmt_start_pid": "256", "mpegts_start_pid": "512", "mpegts_service_id": "7"}
    third = footage.video(tmp_path / "c.ts", [(4, 2)], mux_options=moves)
    data = plain.read_bytes() + second.read_bytes() + third.read_bytes()
    output, counts = annotate(data)
    after = Stream(output)
    assert len(after.metadata_pids) == 2
    assert counts.s_frames == pytest.approx(35, abs=3)
    assert after.rows_without({PMT, 256} | after.metadata_pids) == Stream(data).rows_without(
        {PMT, 256}
    )
    assert_versions_follow_content(after.pmts[1])
    assert all(pmt.streams[-1].pid in after.metadata_pids for pmt in after.pmts[1] + after.pmts[7])


def test_programmes_that_share_a_pmt_packet_are_each_annotated_unless_scrambled(plain, annotate):
    pmts = [psi.Pmt(n, VIDEO, (psi.Stream(0x1B, 0x100 * n),)) for n in (1, 2, 3)]
    tables = {
        0: psi.build_pat(dict.fromkeys((1, 2, 3), PMT)),
        PMT: b"".join(map(psi.build_pmt, pmts)),
    }
    data = b""
    for packet in split(plain.read_bytes()):
        if (pid := pid_of(packet)) in tables:
            data += Packetizer(pid, packet[3]).sections(tables[pid])
        elif pid == VIDEO:
            scrambled = with_pid(packet, 0x300)[:3] + bytes([packet[3] | 0x80]) + packet[4:]
            data += packet + with_pid(packet, 0x200) + scrambled
    after = Stream(annotate(data)[0])
    assert_only_annotated(Stream(data), after)
    assert [len(after.s_frames(after.pmts[n][0].streams[-1].pid)) for n in (1, 2)] == [16, 16]
    assert set(after.pmts[3]) == {pmts[2]}


def test_heartbeats_keep_the_stream_alive_without_pictures(constant, annotate):
    packets = split(constant.read_bytes())
    cut = len(packets) // 6
    tail = [
        p[:3] + bytes([p[3] | 0x80]) + p[4:] if pid_of(p) == VIDEO else p for p in packets[cut:]
    ]
    output, counts = annotate(b"".join(packets[:cut] + tail))
    indices, stamps, _ = zip(*Stream(output).items(), strict=True)
    assert counts.heartbeats >= 4
    assert max(np.diff([0, *indices, len(packets)])) * 188 * 8 / 1e6 < 0.7
    assert min(np.diff(stamps)) > 0


def test_pictures_before_the_first_pmt_are_analysed(plain, annotate):
    packets = split(plain.read_bytes())
    data = b"".join(p for i, p in enumerate(packets) if i > 150 or pid_of(p) not in (0, PMT))
    after = Stream(annotate(data)[0])
    assert len(after.s_frames()) == 16
    assert after.items()[0][0] > after.by_pid[PMT][0]


@pytest.mark.parametrize(("prefix", "suffix"), [(4, 0), (0, 16)])
def test_longer_packets_keep_their_form(plain, annotate, prefix, suffix):
    packets = enumerate(split(plain.read_bytes()))
    data = b"".join(i.to_bytes(4)[:prefix] + p + i.to_bytes(16)[:suffix] for i, p in packets)
    before, after = (Stream(d, 188 + prefix + suffix) for d in (data, annotate(data)[0]))
    assert_only_annotated(before, after)
    assert len(after.s_frames()) == 16


@settings(max_examples=15, suppress_health_check=list(HealthCheck))
@given(seed=st.integers(0, 2**32))
def test_damage_passes_through(plain, annotate, seed):
    random = np.random.default_rng(seed)
    packets = np.frombuffer(plain.read_bytes(), np.uint8).reshape(-1, 188)[:300].copy()
    packets[random.integers(300, size=60), random.integers(3, 24, 60)] = random.integers(
        256, size=60
    )
    data = packets[random.random(300) > 0.05].tobytes()
    after = Stream(annotate(data)[0])
    assert after.rows_without({PMT, *after.metadata_pids}) == Stream(data).rows_without({PMT})


def test_a_truncated_stream_is_annotated_and_the_rest_counted(plain, annotate):
    output, counts = annotate(plain.read_bytes()[:-100])
    assert len(Stream(output).s_frames()) >= 15
    assert counts.skipped_bytes == 88


@pytest.mark.parametrize(("data", "cause"), [(b"", "empty"), (b"Good text\n" * 999, "not a trans")])
def test_a_failure_leaves_the_old_output_and_no_part_file(tmp_path, annotate, data, cause):
    (tmp_path / "out.ts").write_text("old")
    with pytest.raises(StbfilterError, match=cause):
        annotate(data)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.ts", "out.ts"]
    assert (tmp_path / "out.ts").read_text() == "old"


def test_a_crashed_analysis_fails_a_file_rather_than_thin_it(plain, tmp_path, monkeypatch):
    monkeypatch.setattr(analysis.Analyser, "analyse", lambda *_: os._exit(1))
    with pytest.raises(StbfilterError, match="crashed"):
        annotate_file(plain, tmp_path / "out.ts")
    assert not list(tmp_path.iterdir())
