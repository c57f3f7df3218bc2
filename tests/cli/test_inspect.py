import json
import socket
import subprocess
import threading

import pytest
from click.testing import CliRunner
from PIL import Image

from stbfilter.cli.inspect import command
from stbfilter.errors import StbfilterError
from stbfilter.headend.channel import annotate_file
from stbfilter.metadata.annotator import Annotator
from stbfilter.ts.packet import Packetizer
from stbfilter.ts.pes import METADATA_STREAM_ID, build_pes
from stbfilter.ts.psi import H264, KLV_REGISTRATION, PRIVATE_PES, Pmt, Stream, build_pat, build_pmt
from stbfilter.ts.si import SDT_PID, build_sdt
from tests.support.footage import video
from tests.support.pivoted import drifting
from tests.support.provider import Provider, media_list

DESCRIPTIONS = drifting(0, 100)


def annotated_stream(alter=lambda items: items):
    streams = Stream(H264, 0x100), Stream(PRIVATE_PES, 0x101, KLV_REGISTRATION)
    tables = (0, build_pat({7: 0x20})), (0x20, build_pmt(Pmt(7, 0x100, streams)))
    parts = [Packetizer(pid).sections(table) for pid, table in tables]
    parts.append(Packetizer(SDT_PID).sections(build_sdt({7: "News"})))
    annotator, pictures, metadata = Annotator(), Packetizer(0x100), Packetizer(0x101)
    for i, item in enumerate(alter([annotator.annotate(each) for each in DESCRIPTIONS])):
        parts.append(pictures.pes(build_pes(0xE0, b"\0\0\0\1\x65\x88" + bytes(7340), 18_000 * i)))
        if item:
            parts.append(metadata.pes(build_pes(METADATA_STREAM_ID, item, 18_000 * i)))
    return b"".join(map(bytes, parts))


def inspect(*arguments, data=None):
    return (
        CliRunner().invoke(command, list(map(str, arguments)), data, catch_exceptions=False).stdout
    )


def report(*arguments, data=None):
    return json.loads(inspect(*arguments, "--json", data=data))


def test_an_annotated_stream_shows_its_pivot_rate_overhead_and_cost(tmp_path):
    (tmp_path / "a.ts").write_bytes(annotated_stream())
    (programme,) = report(tmp_path / "a.ts")["programmes"]
    assert (programme["program"], programme["name"], programme["state"]) == (7, "News", "annotated")
    assert [(s["codec"], s["is_metadata"]) for s in programme["streams"]] == [
        ("h264", False),
        ("klv", True),
    ]
    metadata = programme["metadata"]
    assert (metadata["sframes"], metadata["has_sound"]) == (100, False)
    assert metadata["kbit_s"] == pytest.approx(30, abs=1)
    assert metadata["overhead"] == pytest.approx(4 / 40, abs=0.005)
    assert 0.05 < metadata["pivot_rate"]["layout"] <= metadata["estimated_cost"]["copy"] < 1
    assert "pivot rate: layout " in inspect(tmp_path / "a.ts")


def test_lost_and_corrupt_metadata_are_counted():
    def alter(items):
        return [*items[:10], None, None, items[12][:-1] + bytes([items[12][-1] ^ 1]), *items[13:]]

    errors = report("-", data=annotated_stream(alter))["programmes"][0]["errors"]
    assert (errors["corrupt_metadata"], errors["missing_sframes"]) == (1, 3)


def test_heartbeats_alone_give_no_pivot_rate():
    data = annotated_stream(lambda items: [Annotator().heartbeat()] * 20)
    assert "pivot rate: too few pictures to tell" in inspect("-", data=data)


def test_a_live_address_is_listened_to():
    with socket.socket(type=socket.SOCK_DGRAM) as free:
        free.bind(("127.0.0.1", 0))
        address = free.getsockname()
    data, done = annotated_stream()[: 188 * 100], threading.Event()

    def send():
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            while not done.wait(0.05):
                for start in range(0, len(data), 1316):
                    sender.sendto(data[start : start + 1316], address)

    thread = threading.Thread(target=send)
    thread.start()
    try:
        found = report(f"udp://127.0.0.1:{address[1]}", "--seconds", 1)
    finally:
        done.set()
        thread.join()
    assert found["programmes"][0]["state"] == "annotated"


def test_http_and_hls_are_inspected_and_their_passwords_are_not_shown():
    with Provider(
        {"/a.ts": annotated_stream(), "/a.m3u8": media_list(["a.ts"], ended=True)}
    ) as web:
        for name in ("a.ts", "a.m3u8"):
            found = report(web.url(f"/{name}", "me:secret"), "--seconds", 30)
            assert found["programmes"][0]["metadata"]["sframes"] == 100
            assert "secret" not in str(found)
        with pytest.raises(StbfilterError, match="answered 404; check the address"):
            inspect(web.url("/absent.ts"))


def test_radio_can_be_watched_and_its_metadata_has_sound(tmp_path, program):
    command = [
        program("ffmpeg"),
        *["-v", "error", "-f", "lavfi", "-i", "anoisesrc=d=4:seed=1", "-c:a", "mp2"],
    ]
    subprocess.run([*command, tmp_path / "plain.ts"], check=True)
    (plain,) = report(tmp_path / "plain.ts")["programmes"]
    assert (plain["state"], plain["radio"]) == ("plain", True)
    annotate_file(tmp_path / "plain.ts", tmp_path / "annotated.ts")
    assert report(tmp_path / "annotated.ts")["programmes"][0]["metadata"]["has_sound"]


@pytest.mark.parametrize(
    "capture, state, codecs",
    [
        ("bdav_192byte_ac3.m2ts", "plain", ["h264", "ac3"]),
        ("mpeg2_1080i_hdmv_dts.ts", "plain", ["mpeg2video", "dts", "mpeg audio"]),
        ("scte35_80s_with_ad.ts", "plain", ["h264", "aac", "scte 35"]),
        ("radio_mp3_id3.ts", "plain", ["metadata", "mpeg audio"]),
        ("spts_scrambled.ts", "scrambled", ["h264", "ac3", "ac3", *["dvb subtitles"] * 2]),
        ("eit_schedule.ts", "no programme", []),
    ],
)
def test_real_captures_show_their_state_and_streams(capture, state, codecs, shared_data):
    programme = report(shared_data / "captures" / capture)["programmes"][0]
    assert (programme["state"], [s["codec"] for s in programme["streams"]]) == (state, codecs)


def test_every_capture_can_be_shown(shared_data):
    for capture in (shared_data / "captures").glob("*ts"):
        assert ": transport stream, " in inspect(capture)


def test_a_video_file_shows_its_format(tmp_path):
    video(tmp_path / "a.mp4", [(1, 1)])
    assert "video file, h264, 320x180, 25 frames/s, 1.0 s" in inspect(tmp_path / "a.mp4")


def test_anything_else_is_refused_with_its_cause(tmp_path):
    (tmp_path / "notes.ts").write_text("Good evening\n" * 500)
    Image.new("RGB", (64, 64)).save(tmp_path / "logo.png")
    for source, cause in {
        tmp_path / "notes.ts": "is not a video",
        tmp_path / "logo.png": "is a picture",
        tmp_path / "absent.ts": "No such file",
        tmp_path: "is not a file",
        "-": "standard input is not a transport stream",
    }.items():
        with pytest.raises(StbfilterError, match=cause):
            inspect(source, data=b"")
