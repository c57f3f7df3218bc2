"""One receiver takes a live broadcast from real servers, which start again between two airings."""

import contextlib
import itertools
import os
import re
import subprocess
import time
from types import SimpleNamespace

import av
import psutil
import pytest
import yaml

from stbfilter.demo.footage import write_video
from stbfilter.status import WATCHED
from tests.support import footage
from tests.support.namespace import in_namespace
from tests.support.provider import Provider
from tests.support.receiver import playback_errors, wait_for

FPS, ADVERT_S = 25, 4
MEDIAMTX = {
    "logLevel": "warn",
    "rtspAddress": "127.0.0.1:8554",
    "rtspTransports": ["tcp"],
    "rtmpAddress": "127.0.0.1:1935",
    "hlsAddress": "127.0.0.1:8888",
    "hlsAlwaysRemux": True,
    "srtAddress": "127.0.0.1:8890",
    "webrtc": False,
    "authInternalUsers": [
        {"user": "any", "permissions": [{"action": "publish"}]},
        {"user": "me", "pass": "secret", "permissions": [{"action": "read"}]},
    ],
    "paths": {"all_others": {}},
}
COPY_RTSP = "-rtsp_transport tcp -analyzeduration 1000000 -i rtsp://me:secret@127.0.0.1:8554/tv"
SERVED = {
    "rtsp": "rtsp://me:secret@127.0.0.1:8554/tv",
    "rtsp with G.711": "rtsp://me:secret@127.0.0.1:8554/camera",
    "rtmp": "rtmp://127.0.0.1/tv?user=me&pass=secret",
    "srt": "srt://127.0.0.1:9000?passphrase=secret-secret",
    "srt listener": "srt://127.0.0.1:9001?mode=listener",
    "srt of MediaMTX": "srt://127.0.0.1:8890?streamid=read:tv:me:secret",
    "hls of MediaMTX": "http://me:secret@127.0.0.1:8888/tv/index.m3u8",
    "command": {"command": f"ffmpeg -v error {COPY_RTSP} -c copy -f mpegts -".split()},
}
PACKAGED = {"hls with AES": "aes.m3u8", "hls in fMP4": "mp4.m3u8", "hls in two": "two.m3u8"}
HLS = "-f hls -hls_time 1 -hls_list_size 6 -hls_flags temp_file"
OUTPUTS = [
    "-c:a aac -f rtsp -rtsp_transport tcp rtsp://127.0.0.1:8554/tv",
    "-c:a pcm_alaw -ar 8000 -f rtsp -rtsp_transport tcp rtsp://127.0.0.1:8554/camera",
    "-c:a copy -f mpegts udp://127.0.0.1:9100?pkt_size=1316",
    "-c:a copy -f mpegts udp://127.0.0.1:9101?pkt_size=1316",
    f"-c:a copy {HLS} -hls_key_info_file key.info aes.m3u8",
    f"-c:a aac {HLS}+program_date_time -hls_segment_type fmp4 mp4.m3u8",
    f"-c:a aac {HLS} -var_stream_map STREAMS -master_pl_name two.m3u8 two_%v.m3u8",
]


class Folder:
    """The pages of a `Provider`, from files."""

    def __init__(self, path):
        self.path = path

    def get(self, name, missing):
        try:
            return (self.path / name.lstrip("/")).read_bytes()
        except OSError:
            return missing


@contextlib.contextmanager
def servers(folder, mediamtx):
    """Gives the pipe that takes the broadcast. They are all killed at the end."""
    folder.mkdir()
    (folder / "mediamtx.yml").write_text(yaml.safe_dump(MEDIAMTX))
    (folder / "key").write_bytes(os.urandom(16))
    (folder / "key.info").write_text("key\nkey\n")
    os.mkfifo(folder / "live.ts")
    words = "ffmpeg -nostdin -v error -analyzeduration 500000 -i live.ts "
    words += " ".join(f"-map 0 -c:v copy {output}" for output in OUTPUTS)
    commands = [
        [mediamtx, "mediamtx.yml"],
        ["srt-live-transmit", "-q", "udp://127.0.0.1:9100", f"{SERVED['srt']}&mode=listener"],
        ["srt-live-transmit", "-q", "udp://127.0.0.1:9101", "srt://127.0.0.1:9001"],
        [word.replace("STREAMS", "a:0,agroup:a v:0,agroup:a") for word in words.split()],
    ]
    with contextlib.ExitStack() as stack:
        for command in commands:
            stack.callback(stack.enter_context(subprocess.Popen(command, cwd=folder)).kill)
        wait_for(lambda: 8554 in {one.laddr.port for one in psutil.net_connections("tcp")})
        yield folder / "live.ts"


def live(receiver, scene, airings):
    """Pictures in real time: others until every channel is watched, then the advert, then others
    until every channel has this many airings."""

    def others(first_scene, is_done):
        for number in range(first_scene, first_scene + 40):
            yield from footage.frames([(number, 1)], FPS)
            if is_done():
                return

    def all_watched():
        channels = receiver.channels().values()
        return all(one["state"] in WATCHED and one["bit_rate_bps"] for one in channels)

    def all_aired():
        return sum(not event.open for event in receiver.events()) >= airings * len(
            receiver.states()
        )

    pictures = itertools.chain(
        footage.frames([(90 + airings, 4)], FPS),
        others(100 * airings, all_watched),
        footage.frames([(scene, ADVERT_S)], FPS),
        others(100 * airings + 50, all_aired),
    )
    for number, picture in enumerate(pictures):
        if not number:
            start_s = time.monotonic()
        time.sleep(max(0, start_s + number / FPS - time.monotonic()))
        yield picture


@pytest.fixture(scope="module")
@in_namespace
def run(tmp_path_factory, receiver_in, media, program):
    program("ffmpeg"), program("srt-live-transmit")
    mediamtx = program("mediamtx")
    folder = tmp_path_factory.mktemp("servers")
    with Provider(Folder(folder / "0")) as web:
        channels = SERVED | {name: web.url(f"/{page}") for name, page in PACKAGED.items()}
        with receiver_in(folder, channels, analysis_cores=16) as receiver:
            for airings in (1, 2):
                web.pages.path = folder / str(airings)
                with servers(web.pages.path, mediamtx) as pipe:
                    pictures = live(receiver, media.advert_scene, airings)
                    write_video(pipe, pictures, FPS, sound=True, mux_options={"flush_packets": "1"})
                    shown = receiver.channels()
            receiver.stop()
            events = {name: receiver.events(name) for name in channels}
            files = {
                name: sorted(folder.glob(f"state/recordings/{name}/*.ts")) for name in channels
            }
            return SimpleNamespace(events=events, files=files, shown=shown, log=receiver.log)


@pytest.mark.parametrize("name", [*SERVED, *PACKAGED])
def test_each_airing_is_whole_before_and_after_the_servers_restart(run, name):
    found = [(event.filter, event.whole, event.end - event.start) for event in run.events[name]]
    assert found == [("advert", True, pytest.approx(ADVERT_S, abs=0.4))] * 2, run.log


@pytest.mark.parametrize("name", [*SERVED, *PACKAGED])
def test_each_recording_plays_with_sound(run, name):
    assert len(run.files[name]) == 2
    for path in run.files[name]:
        errors = str(playback_errors(path)).splitlines()
        if "rtsp://" in str(SERVED.get(name)):  # Its first sender report may step the clock back.
            errors = [line for line in errors if not re.search("monotonically|repeated", line)]
        assert not errors
        with av.open(path) as container:
            sound = list(container.decode(audio=0))
        assert sum(frame.samples / frame.sample_rate for frame in sound) > ADVERT_S
        assert sound[len(sound) // 2].to_ndarray().any()


def test_no_password_is_shown_or_logged(run):
    assert "secret" not in f"{run.log} {run.shown}"
