import pytest
from hypothesis import given
from hypothesis import strategies as st

from stbfilter.ts.clock import PCR_WRAP, PTS_HZ, PTS_WRAP, Timeline, build_pcr, read_pcrs
from stbfilter.ts.packet import NULL_PACKET, as_packets, build_packet

FRAME = 3600


def run(timeline, first, count, **options):
    stamps = [(first + n * FRAME) % PTS_WRAP for n in range(count)]
    return [timeline.advance((dts + 2 * FRAME) % PTS_WRAP, dts, **options) for dts in stamps]


@given(st.integers(0, PCR_WRAP - 1))
def test_a_pcr_survives_building_and_reading(ticks):
    packets = as_packets(NULL_PACKET + build_packet(0x100, 0, b"", adaptation=build_pcr(ticks)))
    assert [each.tolist() for each in read_pcrs(packets)] == [[1], [ticks]]
    assert len(read_pcrs(packets, 0x101)[0]) == 0


@pytest.mark.parametrize("jump_s", [0, -2, -5000, 11, 40000])
def test_the_timeline_runs_on_through_wraps_and_jumps(jump_s):
    timeline = Timeline()
    times = run(timeline, -20 * FRAME, 50) + run(timeline, 30 * FRAME + jump_s * PTS_HZ, 50)
    assert times == pytest.approx([n / 25 for n in range(100)])
    assert timeline.jumps == bool(jump_s)


@pytest.mark.parametrize(
    ("step_s", "options", "expected_s"),
    [
        (4, {}, 4),
        (4, {"flagged": True}, 0.04),
        (60, {"clock_run": 60 * PTS_HZ}, 60),
        (-900, {"absent_s": 30.0}, 30),
        (16, {"due_s": 15.5}, 16),
        (16, {"due_s": 1.0}, 0.04),
    ],
)
def test_a_gap_keeps_its_length_where_time_really_passed(step_s, options, expected_s):
    timeline = Timeline()
    run(timeline, 0, 1)
    assert run(timeline, step_s * PTS_HZ, 1, **options) == [pytest.approx(expected_s)]


@pytest.mark.parametrize("error_s", [-4, 4, 9000])
def test_one_damaged_stamp_shifts_nothing_after_it(error_s):
    timeline = Timeline()
    run(timeline, 0, 10)
    run(timeline, 10 * FRAME + error_s * PTS_HZ, 1)
    assert run(timeline, 11 * FRAME, 2) == pytest.approx([11 / 25, 12 / 25])
    assert timeline.latest_s == pytest.approx(12 / 25)


def test_stamps_that_begin_at_a_jump_belong_after_it():
    timeline = Timeline()
    run(timeline, 0, 50)
    run(timeline, 0, 10)
    assert timeline.place(2 * FRAME) == pytest.approx(50 / 25)


def test_a_stamp_that_trails_a_jump_keeps_its_own_time():
    timeline = Timeline()
    run(timeline, 0, 50)
    assert timeline.place(40 * FRAME) == pytest.approx(38 / 25)
    run(timeline, 0, 10)
    assert timeline.place(45 * FRAME) == pytest.approx(43 / 25)
    assert timeline.place(2 * FRAME) == pytest.approx(50 / 25)
    assert timeline.place(500 * PTS_HZ) is None
