from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stbfilter.config.filters import FilterConfig
from stbfilter.config.lineup import load_config, unknown_channels
from stbfilter.config.values import parse_duration_s, parse_size_bytes
from stbfilter.errors import UsageError

CLEAN = """\
state_dir: state
panel: {listen: "127.0.0.1:8081"}
channels:
  - {name: News, url: "udp://239.1.1.1:5000", interface: eth0}
  - name: Télé
    url: rtp://192.0.2.7@232.1.1.2:5000
    program: 1201
filters:
  - {name: advert, clip: advert.mp4, after: 30m}
  - {name: weather, image: map.png, match: similar, channels: [News], record: false}
"""


@pytest.fixture
def load(tmp_path):
    def load(text):
        path = tmp_path / "c.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_config(path)

    return load


def test_values_and_relative_paths(load, tmp_path):
    config = load(CLEAN)
    assert config.recordings_dir == tmp_path / "state/recordings"
    assert (config.panel.host, config.panel.port) == ("127.0.0.1", 8081)
    assert [(c.name, c.program) for c in config.channels] == [("News", None), ("Télé", 1201)]
    advert, weather = config.filters
    assert (advert.kind, advert.example, advert.after_s) == ("clip", tmp_path / "advert.mp4", 1800)
    assert (weather.channels, weather.record) == (("News",), False)
    assert "edge_histogram" in weather.measure().weights
    assert FilterConfig.model_validate_json(advert.model_dump_json()) == advert


def test_nothing_is_deleted_by_default(load, tmp_path):
    config = load("")
    assert config.recordings.max_age_s is config.recordings.max_size_bytes is None
    assert config.state_dir.parent == tmp_path


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("program: ", "program:\t").replace("\n", "\t\n").encode(),
        CLEAN.replace("é", "e\u0301").encode(),
        CLEAN.replace("1201", "0x4B1").replace("false", "No").replace("sim", "Sim").encode(),
        CLEAN.replace("[News]", "News").encode(),
        f"---\n{CLEAN}playlists:\nrecordings: ~\n---\n".encode(),
    ],
)
def test_files_as_people_save_them_mean_the_same(load, saved):
    assert load(saved) == load(CLEAN)


@pytest.mark.parametrize("name", ["No", "24", "007", "1.10", "on", "12:30", "2024-01-01"])
def test_names_stay_text(load, name):
    config = load(
        f"channels:\n- name: {name}\n  url: udp://239.1.1.1:5000\n"
        f"filters:\n- clip: a.mp4\n  channels:\n  - {name}"
    )
    assert config.channels[0].name == config.filters[0].channels[0] == name


def test_tilde_is_the_home_folder(load):
    config = load("state_dir: ~\nfilters: [{clip: ~/a.mp4}]")
    assert (config.state_dir, config.filters[0].clip) == (Path.home(), Path.home() / "a.mp4")


def test_anchors_share_settings(load):
    a, b = load("filters:\n- &a {clip: a.mp4, after: 1m}\n- {clip: b.mp4, <<: *a}").filters
    assert (a.name, b.name, b.after_s) == ("a", "b", 60)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("program", "programme"), "c.yaml, line 7: .*did you mean 'program'"),
        (CLEAN.replace("    url", "    uri"), "line 6: unknown key 'uri'; did you mean 'url'"),
        (CLEAN.replace("after", "aftr"), "line 9: .*did you mean 'after'"),
        (CLEAN.replace("    url", "\turl"), "line 6: .*tab"),
        (CLEAN.replace(": ", ":\xa0", 1), "no-break space"),
        (CLEAN + "channels: []", "line 11: 'channels' is already set on line 3"),
        (CLEAN + "max_age: 3d", "line 11: .*belongs under 'recordings'"),
        (CLEAN.encode("latin-1"), "line 5: .*UTF-8"),
        (CLEAN.replace("Télé", "News"), "line 5: two channels are called 'News'"),
        (CLEAN.replace("weather", "advert"), "line 10: two filters"),
        (CLEAN.replace("rtp:", "ftp:"), "line 6: url: ftp:// is not supported"),
        (CLEAN.replace("similar", "alike"), "line 10: match: expected 'copy' or 'similar'"),
        (CLEAN.replace("image", "clip"), "line 10: .*for an image"),
        (CLEAN.replace("match: similar", "weights: {layout: 1}"), "need a radius"),
        (CLEAN.replace("match: similar", "radius: nan"), "radius"),
        (CLEAN.replace("[News]", "[News"), "line 10: not valid YAML"),
        ("recordings: {max_age: 30}", "write the unit"),
        ("recordings: {max_size: 500}", "with its unit"),
        ("recordings: {max_size: 0}", "delete every recording"),
        ("recordings: {file_name: '{channel.__class__}'}", "the fields are"),
        ("recordings: {file_name: '../{channel}'}", "inside the recordings folder"),
        ("panel: {listen: nowhere}", "a host and a port"),
        ("playlists: [gone.m3u]", "line 1: cannot read the playlist"),
        ("name: !!python/object/apply:os.getcwd []", "expected text"),
        ("name: a\n---\nname: b", "line 2: a second document"),
        ("a: &a [*a]", "no anchor"),
        ("just some words", "expected keys and values"),
        pytest.param(BOMB, "limit of 500,000 values", id="alias bomb"),
        pytest.param("a: " + "[" * 900, "nested deeper", id="deep"),
        pytest.param("#" * 8_000_001, "larger than 8 MB", id="large"),
    ],
)
def test_errors_name_the_line_and_the_cause(load, text, message):
    with pytest.raises(UsageError, match=message) as error:
        load(text)
    assert "\n" not in str(error.value)


def test_errors_keep_secrets(load):
    with pytest.raises(UsageError, match="line 1: url") as error:
        load("notifications: {mqtt: {url: 'ftp://me:hunter2@host'}}")
    assert "hunter2" not in str(error.value)


@given(st.integers(0, len(CLEAN)), st.integers(0, 9), st.text("\t\n -:{}[]&*~!|>'\"?<a1\0"))
def test_any_edit_loads_or_is_refused_in_one_line(tmp_path_factory, at, cut, typed):
    path = tmp_path_factory.getbasetemp() / "edited.yaml"
    path.write_text(CLEAN[:at] + typed + CLEAN[at + cut :])
    try:
        assert len(load_config(path).channels) <= 3
    except UsageError as error:
        assert str(error).startswith(f"{path}, line ")


def test_quantities():
    durations = {"90": 90, "1h30m": 5400, "1.5 Hours": 5400, "14 days": 1209600, "0:30:00": 1800}
    assert {text: parse_duration_s(text) for text in durations} == durations
    sizes = {"2 GB": 2 * 10**9, "1.5G": 15 * 10**8, "2GiB": 2**31, "500 mb": 5 * 10**8}
    assert {text: parse_size_bytes(text) for text in sizes} == sizes
    for ambiguous in ["1,5 GB", "1:30", "1h30", "-5s"]:
        for parse in (parse_duration_s, parse_size_bytes):
            with pytest.raises(ValueError, match="such as"):
                parse(ambiguous)


def test_a_folder_gives_one_filter_per_file(load, tmp_path):
    (tmp_path / "spots/old").mkdir(parents=True)
    for name in ["a.mp4", "b.MOV", "old/b.mp4", "._a.mp4", "Thumbs.db", "notes.txt", "cover.jpg"]:
        (tmp_path / "spots" / name).touch()
    config = load("filters:\n- {clip: spots, after: 1m}\n- {name: art, image: spots}")
    assert [f.name for f in config.filters] == ["a", "b.MOV", "old/b.mp4", "art/cover"]
    assert (config.filters[0].clip, config.filters[0].after_s) == (tmp_path / "spots/a.mp4", 60)


def test_part_of_a_playlist(load, tmp_path):
    names = ["News", "Sport [HD]", "Sport [SD]", "Čas", "Shop"]
    entries = [f"#EXTINF:-1,{name}\nudp://239.0.0.{n}:1\n" for n, name in enumerate(names)]
    (tmp_path / "a.m3u").write_text("".join(entries) + "mms://x\n", encoding="cp1250")
    config = load(
        CLEAN + "playlists:\n- {path: a.m3u, encoding: cp1250, interface: eth1,"
        " only: [news, Sport*, Čas, Shoop], skip: '*[SD]'}"
    )
    assert [(c.name, c.interface) for c in config.channels[2:]] == [
        ("News (2)", "eth1"),
        ("Sport [HD]", "eth1"),
        ("Čas", "eth1"),
    ]
    assert "line 11: skipped: mms://" in config.warnings[0]
    assert "did you mean 'Shop'" in config.warnings[1]


def test_a_mistyped_channel_in_a_filter_is_found(load):
    (message,) = unknown_channels(load(CLEAN).filters, ["news", "Sport"])
    assert "'weather'" in message and "did you mean 'news'" in message


def test_every_fault_is_reported_once(tmp_path):
    (tmp_path / "c.yaml").write_text(
        "recordings: {file_name: '{title}.MKV', max_age: soon}\n"
        "notifications:\n  webhooks: {ulr: 'http://127.0.0.1/', filters: [[]]}\n"
    )
    with pytest.raises(UsageError, match=r"did you mean 'url'.*first of 4") as refusal:
        load_config(tmp_path / "c.yaml")
    _, ending, age, name = refusal.value.faults
    assert "leave out .mkv" in ending and "line 1: max_age" in age and "line 3: filters" in name


def test_a_notification_for_a_misspelt_filter_is_found(tmp_path):
    (tmp_path / "c.yaml").write_text("notifications: {commands: {run: 'true', filters: advret}}")
    (message,) = load_config(tmp_path / "c.yaml").notifications.unknown_names(["advert"], [])
    assert "'advret', which does not exist; did you mean 'advert'" in message
