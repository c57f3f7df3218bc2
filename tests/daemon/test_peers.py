"""Streams that other programs send, and datagrams that other people captured."""

import struct
import subprocess
from types import SimpleNamespace

import pytest

from tests.support.namespace import in_namespace
from tests.support.receiver import wait_for
from tests.support.sending import play, sender

CAPTURES = {
    "rtp_multicast_vlan.pcap": 16,
    "udp_204byte.pcapng": 47,
    "udp_ipv4_ipv6.pcapng": 22,
}
PEERS = ("ffmpeg udp", "ffmpeg rtp", "multicat rtp", "dvblast")


def frames_of(capture):
    """The Ethernet frames of a little-endian pcap or pcapng file."""
    is_next_generation = capture.startswith(b"\n\r\r\n")
    at = 0 if is_next_generation else 24
    while at < len(capture):
        if is_next_generation:
            kind, size = struct.unpack_from("<II", capture, at)
            if kind == 6:
                yield capture[at + 28 :][: struct.unpack_from("<I", capture, at + 20)[0]]
        else:
            size = 16 + struct.unpack_from("<I", capture, at + 8)[0]
            yield capture[at + 16 : at + size]
        at += size


def payloads_of(capture):
    for frame in frames_of(capture):
        packet = frame[18:] if frame[12:14] == b"\x81\x00" else frame[14:]
        protocol, start = (
            (packet[6], 40) if packet[0] >> 4 == 6 else (packet[9], packet[0] % 16 * 4)
        )
        if protocol == 17:
            yield packet[start + 8 : start + int.from_bytes(packet[start + 4 : start + 6])]


@pytest.fixture(scope="module")
@in_namespace
def relayed(tmp_path_factory, receiver_in, media, program):
    folder = tmp_path_factory.mktemp("peers")
    # The programs send in real time, so they get only the six seconds around the advert.
    source, size = folder / "source.ts", len(media.annotated) // 188
    source.write_bytes(media.annotated[size * 48 // 200 * 188 : size * 110 // 200 * 188])
    subprocess.run([program("ingests"), "-p", "256", source], check=True, capture_output=True)
    (folder / "dvblast.conf").write_text("239.1.1.3:5000 1 1\n")
    ffmpeg = [program("ffmpeg"), "-v", "quiet", "-nostdin", "-re", "-i", source, "-map", "0"]
    commands = [
        [*ffmpeg, "-c", "copy", "-f", "mpegts", "udp://239.1.1.0:5000"],
        [*ffmpeg, "-c", "copy", "-f", "rtp_mpegts", "rtp://239.1.1.1:5000"],
        [program("multicat"), "-p", "256", source, "239.1.1.2:5000"],
    ]
    relay = [program("dvblast"), "-z", "-C", "-D", "239.1.1.2:5000", "-c", folder / "dvblast.conf"]
    channels = {name: f"udp://239.1.1.{number}:5000" for number, name in enumerate(PEERS)}
    with subprocess.Popen(relay, stderr=subprocess.DEVNULL) as dvblast:
        try:
            with receiver_in(folder, channels, analysis_cores=0) as receiver:
                quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
                senders = [subprocess.Popen(command, **quiet) for command in commands]
                assert [process.wait(60) for process in senders] == [0, 0, 0]
                shown = receiver.channels()
                receiver.stop()
                return SimpleNamespace(shown=shown, events={n: receiver.events(n) for n in PEERS})
        finally:
            dvblast.kill()


@pytest.mark.parametrize("peer", PEERS)
def test_the_metadata_serves_after_other_programs_have_sent_it(relayed, peer):
    assert [(event.filter, event.whole) for event in relayed.events[peer]] == [("advert", True)]
    assert relayed.shown[peer]["errors"]["corrupt_metadata"] == 0


@in_namespace
def test_captured_datagrams_are_read_as_transport_streams(tmp_path, receiver_in, shared_data):
    groups = {name: f"239.1.1.{number}" for number, name in enumerate(CAPTURES)}
    captures = {name: (shared_data / "captures" / name).read_bytes() for name in CAPTURES}
    payloads = {name: list(payloads_of(capture)) for name, capture in captures.items()}
    assert {name: len(datagrams) for name, datagrams in payloads.items()} == CAPTURES
    with receiver_in(tmp_path, {n: f"udp://{g}:5000" for n, g in groups.items()}) as receiver:
        play([(sender(groups[name]), payloads[name]) for name in CAPTURES], seconds=0.1)
        sent = {name: sum(map(len, datagrams)) for name, datagrams in payloads.items()}
        wait_for(lambda: receiver.metric("received_bytes") == sent)
        for channel in receiver.channels().values():
            assert channel["errors"]["sync_losses"] == channel["errors"]["skipped_bytes"] == 0
