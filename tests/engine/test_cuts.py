import io

import av
import pytest

from stbfilter.engine.cuts import CutPolicy, Padding
from stbfilter.ts.clock import PTS_HZ, PTS_WRAP
from stbfilter.ts.monitor import Monitor
from stbfilter.ts.packet import as_packets, pids
from stbfilter.ts.pes import PesReader
from stbfilter.ts.psi import AC3, HEVC
from stbfilter.ts.tables import Tables
from tests.support.broadcast import KEY_PICTURE, Broadcast, Receiver


def recorder(max_length_s=1e9, scenes=(1, 2), **paddings):
    by_name = {name[1:]: Padding(*padding) for name, padding in paddings.items()}
    return Receiver(*scenes, policy=CutPolicy(by_name, max_length_s))


def units(data, pid=0x100):
    reader = PesReader(pid)
    return reader.feed(as_packets(data)) + reader.flush()


def spans(receiver):
    """Of each closed file, in seconds of a broadcast that starts at PTS 0."""
    assert receiver.closed == list(receiver.files)
    videos = [units(data) for data in receiver.files.values()]
    return [(video[0].pts / PTS_HZ, video[-1].pts / PTS_HZ) for video in videos]


@pytest.mark.parametrize("annotated", [True, False])
def test_a_recording_is_padded_and_opens_with_tables_and_a_key_picture(annotated):
    receiver = recorder(_1=(25.5, 3))
    receiver.play(Broadcast(pts=0, annotated=annotated).pictures((0, 60), (1, 4), (0, 12)))
    assert spans(receiver) == [(34, 67.8)]
    (data,), tables, monitor = receiver.files.values(), Tables(), Monitor()
    assert pids(as_packets(data))[:3].tolist() == [0, 0x1000, 0x100]
    assert list(tables.feed(as_packets(data))) == [0, 1]
    assert tables.pmts[1] == Broadcast(annotated=annotated).pmt
    assert units(data)[0].payload.startswith(KEY_PICTURE)
    assert [len(unit.payload) for unit in units(data, 0x101)] == [300] * 170
    assert len(units(data, 0x102)) == 168 * annotated
    monitor.feed(as_packets(data))
    assert monitor.counts["continuity_errors"] == 0
    assert receiver.reports[0].cut.start_s == 34


def test_overlapping_events_share_a_file_and_others_do_not():
    receiver = recorder(_1=(2, 2), _2=(2, 5))
    receiver.play(
        Broadcast(pts=0).pictures((0, 10), (1, 2), (0, 3), (2, 2), (0, 20), (1, 1), (0, 9))
    )
    assert spans(receiver) == [(7, 22.8), (34, 40.8)]
    assert [report.cut.key for report in receiver.reports] == [1, 1, 2]


def test_an_event_that_needs_a_longer_lead_in_gets_it():
    receiver = recorder(_1=(0, 0), _2=(20, 0))
    receiver.play(Broadcast(pts=0).pictures((0, 30), (1, 2), (2, 2), (0, 9)))
    assert spans(receiver) == [(29, 32.8), (11, 34.8)]


def test_a_filter_without_padding_is_only_logged():
    receiver = recorder(_1=(2, 2))
    receiver.play(Broadcast().pictures((0, 5), (2, 2), (0, 9)))
    assert (receiver.files, receiver.reports[0].cut) == ({}, None)


def test_a_long_recording_is_split_without_loss_or_growth_of_the_ring():
    receiver, broadcast = recorder(120, _1=(0, 298)), Broadcast(pts=0)
    receiver.play(broadcast.pictures((0, 5), (1, 2), (0, 200)))
    assert len(receiver.channel.programme.pictures) < 20 * 5
    receiver.play(broadcast.pictures((1, 1), (0, 320)))
    assert spans(receiver) == [
        (4, 123.8),
        (124, 243.8),
        (244, 363.8),
        (364, 483.8),
        (484, pytest.approx(507.3, abs=0.6)),
    ]
    assert [(each.cut.key, each.cut.follows) for each in receiver.reports] == [(1, None), (2, 1)]


@pytest.mark.parametrize(
    ("outage_s", "expected"), [(8, [(4, 29.6)]), (20, [(4, 11.6), (32, 41.6)])]
)
def test_a_recording_rides_out_an_outage_in_files_that_keep_time(outage_s, expected):
    receiver, broadcast = recorder(_1=(0, 60)), Broadcast(pts=0)
    receiver.play(broadcast.pictures((0, 5), (1, 2), (0, 5)))
    receiver.wait(outage_s)
    broadcast.pts += outage_s * PTS_HZ
    receiver.play(broadcast.pictures((0, 10)))
    receiver.wait(20)
    assert len(receiver.closed) == len(expected) - 1
    receiver.wait(40)
    assert spans(receiver) == expected


def test_a_recording_can_be_moved_to_a_new_file():
    receiver, broadcast = recorder(_1=(0, 20)), Broadcast(pts=0)
    receiver.play(broadcast.pictures((0, 5), (1, 2), (0, 5.4)))
    for _ in range(3):
        receiver.channel.split(receiver.reports[0].cut)
        receiver.play(broadcast.pictures((0, 8)))
    assert spans(receiver) == [(4, 12.8), (13, 27.8)]


def test_stopping_closes_open_events_and_recordings():
    receiver = recorder(_1=(2, 60))
    receiver.play(Broadcast(pts=0).pictures((0, 5), (1, 5)))
    receiver.stop()
    assert (spans(receiver), len(receiver.reports)) == ([(2, 9.6)], 1)


@pytest.mark.parametrize(
    "change", [{"pid": 0xFFF, "pat": {1: 0x50}}, {"video_type": HEVC}, {"sound_type": AC3}]
)
def test_a_new_file_begins_where_a_pid_or_a_codec_changes(change):
    receiver, broadcast = recorder(_1=(2, 2)), Broadcast(pts=PTS_WRAP - 6 * PTS_HZ)
    receiver.play(broadcast.pictures((0, 5), (1, 2)))
    maps = [broadcast.pmt]
    vars(broadcast).update(change)
    receiver.play(broadcast.pictures((1, 2), (0, 9)))
    for data, pmt in zip(receiver.files.values(), [*maps, broadcast.pmt], strict=True):
        tables = Tables()
        assert list(tables.feed(as_packets(data))) == [0, 1]
        assert tables.pmts[1].streams == pmt.streams
        assert len(units(data, pmt.video.pid)) in (24, 25)
    assert [(each.cut.key, round(each.offset_s, 1)) for each in receiver.reports] == [(1, 2.9)]


@pytest.mark.parametrize(
    "name", ["spts_1080i_ac3_subs", "spts_576i_mpeg2_subs", "hevc_360p", "mpts_2prog_clear_1080i"]
)
def test_a_stretch_of_a_real_broadcast_decodes_from_its_first_picture(shared_data, name):
    receiver = Receiver(analyse=False)
    receiver.multiplex.feed_bytes((shared_data / "captures" / f"{name}.ts").read_bytes())
    receiver.multiplex.end_input()
    receiver.collect()
    with av.open(io.BytesIO(receiver.channel.recent(1))) as container:
        assert len(container.streams.video) == 1
        assert bool(container.streams.audio) == (name != "hevc_360p")
        first = next(container.demux(video=0))
        assert first.is_keyframe and first.pos <= 6 * 188
        frame = (first.decode() or [next(container.decode(video=0))])[0]
        assert frame.pts == first.pts and not frame.is_corrupt
