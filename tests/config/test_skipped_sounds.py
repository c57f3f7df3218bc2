from stbfilter.config.lineup import load_config


def test_radio_spots_among_the_clips_are_not_passed_over_in_silence(tmp_path):
    (tmp_path / "spots").mkdir()
    for name in "sale.mp4", "sale.wav", "jingle.mp3", "radio.MP3", "song.flac", "notes.txt":
        (tmp_path / "spots" / name).touch()
    path = tmp_path / "stbfilter.yaml"
    path.write_text("filters:\n  - {clip: spots}\n  - {sound: spots/jingle.mp3}\n")
    assert load_config(path).warnings == (
        f"{path}, line 2: `clip` passes over {tmp_path}/spots/radio.MP3 and 1 more; "
        "put sounds in a folder for `sound`",
    )
