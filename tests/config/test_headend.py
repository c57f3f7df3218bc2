from pathlib import Path

import pytest

from stbfilter.config.headend import load_headend_config
from stbfilter.config.route import Route
from stbfilter.errors import UsageError

EXAMPLE = Path(__file__).parents[2] / "config/headend.yaml"
ONE = "name: a, input: a.ts, output: 'udp://239.1.1.1:5000'"


def load(tmp_path, text):
    (tmp_path / "headend.yaml").write_text(text)
    return load_headend_config(tmp_path / "headend.yaml")


def test_the_example_loads_with_every_comment_taken_in(tmp_path):
    text = EXAMPLE.read_text().replace("  # - ", "  - ").replace("  #   ", "    ")
    config = load(tmp_path, text.replace("# input_", "input_").replace("# output_", "output_"))
    news, sport, tuner, barker = config.routes.values()
    assert (news.ttl, news.delay_s, news.output_interface) == (1, 1, "eth1")
    assert (sport.ttl, sport.output.rtp, tuner.delay_s) == (8, True, 3)
    assert (barker.input, barker.loop) == (tmp_path / "barker.ts", True)
    assert config.metrics_listen == "127.0.0.1:9720"


@pytest.mark.parametrize(
    ("channels", "message"),
    [
        ([f"{ONE}, dealy: 2"], "line 2.*did you mean 'delay'"),
        ([f"{ONE}, delay: 1ms"], "delay.*0.3"),
        ([ONE, ONE], "line 3.*two channels are called 'a'"),
        ([ONE, ONE.replace("name: a", "name: b").replace("udp", "rtp")], "'a' already sends"),
        (["name: a, input: a.ts, output: b.ts"], "sends to one like"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, channels, message):
    with pytest.raises(UsageError, match=message):
        load(tmp_path, "channels:\n" + "".join(f"- {{{channel}}}\n" for channel in channels))


def test_an_empty_file_is_refused_so_that_a_reload_cannot_stop_every_channel(tmp_path):
    with pytest.raises(UsageError, match="'channels' is missing"):
        load(tmp_path, "")


@pytest.mark.parametrize(
    ("source", "output", "loop", "message"),
    [
        ("a.ts", "b.ts", True, "fill the disk"),
        ("-", "udp://127.0.0.1:5000", True, "only a file"),
        ("udp://@:5000", "rtp://127.0.0.1:5000", False, "come back"),
        ("a.ts", "udp://@:5000", False, "no host"),
        ("a.ts", "udp:127.0.0.1:5000", False, "two slashes"),
        ("a.ts", "http://127.0.0.1/a", False, "cannot be HTTP"),
        ("mms://127.0.0.1:5000", "-", False, "not supported"),
    ],
)
def test_a_senseless_route_is_refused(source, output, loop, message):
    with pytest.raises(UsageError, match=message):
        Route.parse(source, output, loop)


def test_a_channel_takes_a_command_or_the_settings_of_hls(tmp_path):
    (tmp_path / "h.yaml").write_text(
        "language: de\nchannels:\n"
        "- {name: a, command: [cat, a.ts], output: 'udp://127.0.0.1:1', language: fre}\n"
        "- {name: b, input: 'http://box/a.m3u8', output: 'udp://127.0.0.1:2', rendition: 720p,\n"
        "   headers: {User-Agent: Box}}\n"
    )
    a, b = load_headend_config(tmp_path / "h.yaml").routes.values()
    assert (a.input.arguments, a.input.folder, a.language) == (("cat", "a.ts"), tmp_path, "fre")
    assert (b.input.rendition, b.input.headers) == ("720p", (("User-Agent", "Box"),))
    assert (b.language, b.input.languages) == ("deu", {"de", "deu", "ger"})
