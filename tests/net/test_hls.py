import io
import subprocess

import av
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from hypothesis import given
from hypothesis import strategies as st

from stbfilter.config.route import Route
from stbfilter.errors import StbfilterError
from stbfilter.headend.channel import annotate_file, relay
from stbfilter.inspection.survey import inspect_pipe
from stbfilter.net.address import HttpAddress
from stbfilter.net.hls.cursor import SegmentCursor
from stbfilter.net.hls.playlists import choose_renditions, parse_media_playlist
from stbfilter.net.languages import language_codes
from tests.support.provider import Heard, Provider, media_list, outcome

OFFSET_S = 95_440  # so that the 33-bit clock wraps
MASTER = """\
#EXTM3U
#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",NAME="1",LANGUAGE="en",DEFAULT=YES,URI="en.m3u8"
#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",NAME="2",LANGUAGE="de-AT",URI="de.m3u8"
#EXT-X-STREAM-INF:BANDWIDTH=1,CODECS="mp4a.40.2"
sound.m3u8
""" + "".join(
    f'#EXT-X-STREAM-INF:BANDWIDTH={n},RESOLUTION=1x{n},AUDIO="a"\n{n}.m3u8\n'
    for n in (720, 360, 2160, 1080)
)


def segment(number):
    return b"G" + bytes([number]) * 187


def from_the_start(url):
    return HttpAddress(url, backlog=True)


@pytest.mark.parametrize(
    ("rendition", "language", "chosen"),
    [
        (None, "fr", "1080 en"),
        ("highest", "ger", "2160 de"),
        ("lowest", "de", "360 de"),
        ("800p", "eng", "720 en"),
        ("100", "en", "360 en"),
    ],
)
def test_a_channel_chooses_its_rendition_and_language(rendition, language, chosen):
    wanted = HttpAddress("", rendition=rendition, languages=language_codes(language))
    urls = choose_renditions("http://a/b//c.m3u8?d", MASTER.encode(), wanted)
    assert urls == tuple(f"http://a/b//{name}.m3u8" for name in chosen.split())


def follow(*windows):
    """The segments taken from each (first, last), with ! at a break. None is an outage."""
    cursor, taken = SegmentCursor(1, False), []
    for now_s, window in enumerate(windows):
        if window is None:
            cursor.note_absence()
            continue
        first, last, *prefix = window
        names = [f"{''.join(prefix)}{n}" for n in range(first, last + 1)]
        cursor.see(parse_media_playlist(media_list(names, first).encode()), now_s)
        while cursor.due:
            taken.append("!" * cursor.due[0].discontinuous + cursor.due[0].media.uri)
            cursor.advance(now_s, True)
    return " ".join(taken), cursor.missed


def test_each_segment_is_taken_once_whatever_the_playlist_does():
    assert follow((0, 5), (1, 6), (1, 6), None, (3, 8)) == ("5 6 7 8", 0)
    assert follow((0, 5), (9, 10)) == ("5 !9 10", 3)
    assert follow((0, 5), (1, 6), (0, 5), (2, 7)) == ("5 6 7", 0)  # a stale cache
    assert follow((7, 9), (0, 1), (0, 2)) == ("9 !0 1 2", 0)  # the encoder starts again
    assert follow((0, 1), None, (0, 0), (0, 1)) == ("1 !0 1", 0)
    assert follow((0, 1), None, (0, 2, "new")) == ("1 !new0 new1 new2", 0)


PIECES = [*MASTER.splitlines(), "#EXTINF:1,", "#EXTINF:x", "a.ts", "#EXT-X-TARGETDURATION:0"]
PIECES += [f"#EXT-X-{tag}" for tag in ("BYTERANGE:5", "BYTERANGE:@", "KEY:METHOD=AES-128", "MAP:")]
PIECES += [f"#EXT-X-{tag}" for tag in ("MEDIA-SEQUENCE:-1", "PROGRAM-DATE-TIME:0001-01-01", "KEY:")]


@given(st.lists(st.sampled_from(PIECES), max_size=12))
def test_any_playlist_is_read_or_refused_with_a_remedy(lines):
    data = "\n".join(["#EXT-X-TARGETDURATION:2", *lines]).encode()
    try:
        urls = choose_renditions("http://a/", data, HttpAddress(""))
        assert urls[0].startswith("http://a/") if urls else parse_media_playlist(data).target_s >= 1
    except StbfilterError as error:
        assert "; " in str(error)


async def test_keys_byte_ranges_dates_gaps_and_discontinuities():
    def encrypted(number, iv):
        cipher = Cipher(algorithms.AES(b"k" * 16), modes.CBC(iv.to_bytes(16))).encryptor()
        return cipher.update(segment(number) + b"\4" * 4)

    lines = ["#EXT-X-PROGRAM-DATE-TIME:2027-01-01T01:00:00+01:00", "#EXT-X-BYTERANGE:188@188"]
    lines += ["all", "#EXT-X-BYTERANGE:188", "all", '#EXT-X-KEY:METHOD=AES-128,URI="key"', "3"]
    lines += ['#EXT-X-KEY:METHOD=AES-128,URI="key",IV=0x0A', "#EXT-X-DISCONTINUITY", "4"]
    lines += ["#EXT-X-KEY:METHOD=NONE", "#EXT-X-GAP", "5", "6"]
    pages = {"/all": b"".join(map(segment, range(3))), "/key": b"k" * 16, "/6": segment(6)}
    pages |= {"/3": encrypted(3, 9), "/4": encrypted(4, 10), "/l": media_list(lines, 7, True)}
    with Provider(pages) as web:
        async with Heard(from_the_start(web.url("/l"))) as heard:
            assert "has ended" in await heard.fault()
    t, (a, b, c, d, e) = 1_798_761_600, map(segment, (1, 2, 3, 4, 6))
    assert heard.told == [t, a, t + 1, b, t + 2, c, "break", t + 3, d, "break", t + 5, e]
    assert (heard.input.counts["missed_segments"], heard.input.burst_s) == (1, 1)


async def test_an_expired_token_loses_nothing_and_a_lost_segment_only_itself():
    state = {"token": 0, "newest": 0}

    def master(request):
        state["token"] += 1
        return f"#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\nl?t={state['token']}\n"

    def listing(request):
        names = [f"{n}?t={state['token']}" for n in range(state["newest"] + 1)]
        state["newest"] = 5
        return media_list(names)

    pages = {"/m": master, "/l": listing, **{f"/{n}": segment(n) for n in (0, 1, 3, 5)}}
    pages["/2"] = lambda request: 403 if request.path.endswith("t=1") else segment(2)
    with Provider(pages) as web:
        async with Heard(HttpAddress(web.url("/m"))) as heard:
            await heard.until(lambda: segment(5) in heard.told)
    assert heard.told == [*map(segment, range(4)), "break", segment(5)]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (['#EXT-X-KEY:METHOD=SAMPLE-AES,URI="skd://a"', "0"], "DRM"),
        (['#EXT-X-KEY:METHOD=AES-128,URI="file://FILE"', "0"], "never opened"),
        (['#EXT-X-KEY:METHOD=AES-128,URI="0"', "0"], "key does not fit"),
        (['#EXT-X-MAP:URI="file://FILE"', "0"], "never opened"),
        (["file://FILE"], "never opened"),
        (["concat:FILE"], "never opened"),
        (["FILE"], "404"),
        (["script"], "no video or sound"),
    ],
)
async def test_what_cannot_be_had_is_explained_and_no_local_file_is_read(tmp_path, lines, cause):
    (tmp_path / "a.ts").write_bytes(segment(1))
    pages = {"/l": media_list(lines).replace("FILE", str(tmp_path / "a.ts")), "/0": segment(0)}
    pages["/script"] = f"ID3\4\0\0\0\0\0\0ffconcat version 1.0\nfile {tmp_path}/a.ts\n"
    with Provider(pages) as web:
        async with Heard(HttpAddress(web.url("/l"))) as heard:
            assert cause in await heard.fault()
    assert (heard.told, heard.input.is_protected) == ([], cause == "DRM")


async def test_a_recording_is_not_counted_as_if_it_were_live():
    with Provider({"/l": media_list(["0"], ended=True), "/0": segment(0)}) as web:
        data, fault = await outcome(HttpAddress(web.url("/l")))
    assert (data, "not live" in fault) == (b"", True)


@pytest.fixture(scope="module")
def source(tmp_path_factory, program):
    """Four seconds with B pictures and sound."""
    path = tmp_path_factory.mktemp("hls") / "source.ts"
    inputs = "-v error -f lavfi -i testsrc=d=4:s=64x64 -f lavfi -i sine=d=4:r=48000"
    coding = "-c:v libx264 -pix_fmt yuv420p -g 25 -bf 2 -c:a aac"
    subprocess.run([program("ffmpeg"), *inputs.split(), *coding.split(), path], check=True)
    return path


def stamps(file, offset_s=0):
    found = {"video": [], "audio": []}
    with av.open(file) as container:
        for packet in container.demux():
            if packet.size:
                found[packet.stream.type].append((packet.pts + 90_000 * offset_s) % 2**33)
                packet.decode()
    return found


def package(source, folder, options):
    command = f"ffmpeg -v error -copyts -i {source} {options} -c copy -muxdelay 0"
    command += f" -output_ts_offset {OFFSET_S}"
    command += " -avoid_negative_ts disabled -f hls -hls_time 1 -hls_list_size 0"
    subprocess.run([*command.split(), "-master_pl_name", "m", folder / "l%v.m3u8"], check=True)
    return {f"/{path.name}": path.read_bytes() for path in folder.iterdir()}


def apart(source, folder, options=""):
    """With the sound in a rendition of its own, which is cut at other times."""
    video = package(source, folder, f"{options} -an")
    (folder / "a").mkdir()
    sound = package(source, folder / "a", "-vn")
    master = MASTER.replace("1080.m3u8", "l0.m3u8").replace("en.m3u8", "a/l0.m3u8")
    return video | {f"/a{name}": data for name, data in sound.items()} | {"/m": master}


async def received(pages):
    with Provider(pages) as web:
        data, fault = await outcome(from_the_start(web.url("/m")))
    assert "has ended" in fault
    return stamps(io.BytesIO(data))


def assert_same_stamps(found, sent):
    """The muxer may still hold the last frames."""
    for kind, most_held in (("video", 1), ("audio", 6)):
        assert found[kind] == pytest.approx(sent[kind][: len(found[kind])], abs=2)
        assert len(found[kind]) >= len(sent[kind]) - most_held


async def test_fmp4_keeps_its_time_stamps(source, tmp_path):
    pages = package(source, tmp_path, "-bsf:a aac_adtstoasc -hls_segment_type fmp4")
    whole = b"".join(pages[name] for name in sorted(pages) if name.endswith((".mp4", ".m4s")))
    with av.open(io.BytesIO(whole)) as container:
        sent = {"video": [], "audio": []}
        for packet in filter(lambda packet: packet.size, container.demux()):
            sent[packet.stream.type].append(round(packet.pts * packet.time_base * 90_000) % 2**33)
    assert_same_stamps(await received(pages), sent)


async def test_separate_sound_is_joined_and_keeps_its_time_stamps(source, tmp_path):
    assert_same_stamps(await received(apart(source, tmp_path)), stamps(source, OFFSET_S))


async def test_bare_sound_takes_its_time_from_its_tag(source, tmp_path):
    pages = apart(source, tmp_path)
    for name in [name for name in pages if name.startswith("/a/") and name.endswith(".ts")]:
        with av.open(io.BytesIO(pages[name])) as container:
            packets = [packet for packet in container.demux() if packet.size]
        owner = b"com.apple.streaming.transportStreamTimestamp\0"
        frame = b"PRIV\0\0\0\x35\0\0" + owner + (packets[0].pts % 2**33).to_bytes(8)
        pages[name] = b"ID3\4\0\0\0\0\0\x3f" + frame + b"".join(map(bytes, packets))
    assert_same_stamps(await received(pages), stamps(source, OFFSET_S))


async def test_separate_sound_follows_the_video_over_a_discontinuity(source, tmp_path):
    pages = apart(source, tmp_path)
    for name in ("/l0.m3u8", "/a/l0.m3u8"):
        lines = [line for line in pages[name].decode().splitlines() if line.endswith(".ts")]
        pages[name] = media_list([*lines, "#EXT-X-DISCONTINUITY", *lines], ended=True)
    with Provider(pages) as web:
        async with Heard(from_the_start(web.url("/m"))) as heard:
            await heard.fault()
    at = heard.told.index("break")
    for part in (heard.told[:at], heard.told[at + 1 :]):
        assert_same_stamps(stamps(io.BytesIO(b"".join(part))), stamps(source, OFFSET_S))


async def test_our_metadata_stays_with_video_whose_sound_is_apart(source, tmp_path):
    annotate_file(source, tmp_path / "annotated.ts")
    (folder := tmp_path / "hls").mkdir()
    pages = apart(tmp_path / "annotated.ts", folder, "-map 0")
    with Provider(pages) as web:
        data, _ = await outcome(from_the_start(web.url("/m")))
    (programme,) = inspect_pipe(io.BytesIO(data), "")["programmes"]
    assert [one["codec"] for one in programme["streams"]] == ["h264", "klv", "aac"]
    assert programme["metadata"]["sframes"] == pytest.approx(20, abs=1)


def test_the_head_end_annotates_hls(source, tmp_path):
    with Provider(package(source, tmp_path, "")) as web:
        route = Route.parse(web.url("/m"), f"{tmp_path}/out.ts", False)
        relay(route, lambda counts: counts.s_frames < 10)
    with (tmp_path / "out.ts").open("rb") as file:
        assert inspect_pipe(file, "")["programmes"][0]["state"] == "annotated"
