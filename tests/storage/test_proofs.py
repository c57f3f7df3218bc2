import json
import subprocess
import time
from contextlib import closing

import av
import numpy as np
import pytest

from stbfilter.errors import UsageError
from stbfilter.media.caption import Caption
from stbfilter.media.proof import ProofFile, ProofOrder, write_proof
from stbfilter.storage.credentials import Credentials
from stbfilter.storage.database import connect
from stbfilter.storage.events import Event
from stbfilter.storage.links import Links, ProofLink
from stbfilter.storage.proofs import proof_order
from stbfilter.storage.recordings import Recording
from tests.support import footage

T0 = 1_700_000_000
EVENT = Event(1, "Čas", "a", T0 + 1, T0 + 4, 1, recording_id=1, recording_offset_s=1)


@pytest.mark.parametrize(("resumes_s", "lost"), [(2, 0), (3, 12.5)])
def test_a_clip_runs_on_across_a_split_and_shows_no_neighbour(tmp_path, resumes_s, lost):
    parts = {1: [(1, 1), (2, 1.52)], 2: [(2, 4 - resumes_s, resumes_s - 1), (3, 1)]}
    with closing(connect(tmp_path)) as db:
        for number, start in (1, T0), (2, T0 + resumes_s):
            path = footage.video(tmp_path / f"{number}.ts", parts[number], sound=True)
            row = Recording(number, "Čas", str(path), start, start + 2.5, 1, follows=number - 1)
            row.save(db)
        write_proof(proof_order(db, EVENT), tmp_path / "proof.mp4")
        with pytest.raises(UsageError, match="not recorded"):
            proof_order(db, EVENT._replace(recording_id=None))
    with av.open(tmp_path / "proof.mp4") as clip:
        frames = [frame.to_ndarray(format="rgb24") for frame in clip.decode(video=0)]
    with av.open(tmp_path / "proof.mp4") as clip:
        sound = np.hstack([frame.to_ndarray() for frame in clip.decode(audio=0)])
    pictures = np.array(frames, int)[:, : footage.SIZE[1]]
    errors = [np.abs(p - footage.picture(2, 0.2 + n / 25)).mean() for n, p in enumerate(pictures)]
    is_black = pictures.max(axis=(1, 2, 3)) < 40
    assert len(frames) == pytest.approx(65, abs=1) and is_black.sum() == pytest.approx(lost, abs=2)
    assert max(np.array(errors)[~is_black]) < 12
    assert sound.shape[1] / 48000 == pytest.approx(2.6, abs=0.1) and sound[:, -9600:].std() > 0.002
    assert frames[0][footage.SIZE[1] :].max() > 150


def test_an_airing_that_began_before_its_file_does_not_run_into_the_next(tmp_path):
    path = footage.video(tmp_path / "1.ts", [(2, 2, 1), (3, 2)])
    with closing(connect(tmp_path)) as db:
        Recording(1, "Čas", str(path), T0 + 2, T0 + 6, 1).save(db)
        write_proof(proof_order(db, EVENT._replace(recording_offset_s=0)), tmp_path / "proof.mp4")
    with av.open(tmp_path / "proof.mp4") as clip:
        first, *_, last = (f.to_ndarray(format="rgb24")[: footage.SIZE[1]] for f in clip.decode(0))
    assert first.max() < 40 and np.abs(last.astype(int) - footage.picture(2, 2.72)).mean() < 12


def test_a_radio_clip_has_its_sound_above_a_caption(tmp_path, program):
    tone = ["-v", "error", "-f", "lavfi", "-i", "sine=d=14", tmp_path / "radio.ts"]
    subprocess.run([program("ffmpeg"), *tone], check=True)
    files = (ProofFile(tmp_path / "radio.ts", 1, False),)
    write_proof(ProofOrder("Radio", T0, 12, files), tmp_path / "proof.mp4")
    with av.open(tmp_path / "proof.mp4") as clip:
        assert clip.streams.video[0].frames == 12 * 25
        levels = [frame.to_ndarray().std() for frame in clip.decode(audio=0)]
    assert len(levels) * 1024 / 48000 == pytest.approx(12, abs=0.1) and min(levels[1:-1]) > 0.03


def test_other_scripts_are_drawn_with_their_own_letters(program):
    program("fc-match")
    bands = [Caption(name, 640, 360).luma("12:00") for name in ("Один", "Мира", "אחדד")]
    assert len({band.tobytes() for band in bands}) == 3


def test_a_link_opens_one_event_until_it_expires_or_is_revoked(tmp_path, monkeypatch):
    links, other = Links(tmp_path), EVENT._replace(id=2)
    link, others = links.make(EVENT, 100), links.make(other, 100)
    assert ProofLink.parse(link.path.removeprefix("proof/")) == link and links.opens(link, EVENT)
    assert not links.opens(link, other)
    assert not links.opens(link, EVENT._replace(start=time.time() + 60))
    assert not links.opens(link._replace(expires=link.expires + 1), EVENT)
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: link.expires + 1)
        assert not links.opens(link, EVENT)
    links.revoke(1)
    assert not links.opens(link, EVENT) and links.opens(links.make(EVENT), EVENT)
    assert links.opens(others, other)
    links.revoke_all()
    links.make(other)
    assert not links.opens(others, other)


def test_a_released_credentials_file_keeps_its_tokens_beside_read_only_ones(tmp_path):
    digest = "2c26b46b68ffc68ff99b453c1d30413413422d706483bfa0f98a5e886266e7ae"
    secret = {"kind": "token", "name": "old", "created": T0, "expires": None}
    released = {"version": 1, "password": None, "secrets": {digest: secret}}
    (tmp_path / "credentials.json").write_text(json.dumps(released))
    credentials = Credentials(tmp_path)
    reader = credentials.add_token("reader", read_only=True)
    credentials.set_password("long enough")
    assert [credentials.kind_of(value) for value in ("foo", reader)] == ["token", "read-only token"]
