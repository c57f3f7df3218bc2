import asyncio
import contextlib

import pytest

from stbfilter.config.lineup import load_config
from stbfilter.daemon.playlists import PlaylistKeeper
from tests.support.provider import Provider, media_list
from tests.support.receiver import wait_for

BAD = [b"", b"#EXTM3U\n", b"<html>\nhttp://127.0.0.1/help\n</html>", b"Account expired", b"\xff\0"]


def listing(*names, url="udp://127.0.0.1:1"):
    return "".join(f"#EXTINF:0,{name}\n{url}\n" for name in names).encode()


@contextlib.asynccontextmanager
async def started(folder, playlist):
    """A keeper, as a receiver's start makes it, with its alarms and a queue of its changes."""
    path = folder / "c.yaml"
    path.write_text(f"channels: [{{name: A, url: 'udp://@:1'}}]\nplaylists: [{playlist}]")
    alarms, changes = {}, asyncio.Queue()
    keeper = PlaylistKeeper(alarms.__setitem__)
    keeper.reload, keeper.alarms, keeper.changes = (
        lambda: keeper.use(load_config(path)),
        alarms,
        changes,
    )
    await keeper.reload()
    task = asyncio.create_task(keeper.serve(lambda: changes.put(names(keeper))))
    try:
        yield keeper
    finally:
        task.cancel()
        await asyncio.wait([task])


def names(keeper):
    return [channel.name for channel in keeper.channels]


async def test_a_file_that_goes_bad_keeps_its_channels_with_an_alarm(tmp_path):
    file = tmp_path / "a.m3u"
    file.write_bytes(listing("A", "B"))
    async with started(tmp_path, "a.m3u") as keeper:
        before = keeper.channels
        assert (names(keeper), keeper.alarms) == (["A", "A (2)", "B"], {"playlist 1": None})
        for data in [*BAD, None]:
            file.unlink() if data is None else file.write_bytes(data)
            keeper.alarms.clear()
            await keeper.reload()
            assert keeper.channels == before
            assert "last good copy is used" in keeper.alarms["playlist 1"]
    async with started(tmp_path, "a.m3u") as keeper:
        assert (keeper.channels, "No such file" in keeper.alarms["playlist 1"]) == (before, True)
        file.write_bytes(listing("C"))
        await keeper.reload()
        assert (names(keeper), keeper.alarms) == (["A", "C"], {"playlist 1": None})


async def test_an_address_is_refreshed_and_its_last_good_copy_outlives_a_restart(tmp_path):
    with Provider({"/l.m3u": listing("B")}) as web:
        setting = f"{{url: '{web.url('/l.m3u?key=secret')}', refresh: 1s}}"
        async with started(tmp_path, setting) as keeper:
            assert names(keeper) == ["A", "B"]
            web.pages["/l.m3u"] = listing("B", "C")
            assert await asyncio.wait_for(keeper.changes.get(), 30) == ["A", "B", "C"]
            for page in [*BAD, 503]:
                web.pages["/l.m3u"] = page
                await keeper.reload()
                assert names(keeper) == ["A", "B", "C"]
                assert "last good copy is used" in keeper.alarms.pop("playlist 1")
    async with started(tmp_path, setting) as keeper:
        assert names(keeper) == ["A", "B", "C"]
        assert "refused" in str(keeper.alarms) and "secret" not in str(keeper.alarms)
    (copy,) = tmp_path.glob("*/playlists/*")
    assert copy.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(("choice", "fresh"), [("B", ["C"]), ("'*'", range(5001))])
async def test_a_list_that_loses_every_choice_or_outgrows_the_limit_is_bad(tmp_path, choice, fresh):
    with Provider({"/l": listing("B")}) as web:
        async with started(tmp_path, f"{{url: '{web.url('/l')}', only: {choice}}}") as keeper:
            web.pages["/l"] = listing(*fresh)
            await keeper.reload()
            assert (names(keeper), "'only'" in keeper.alarms["playlist 1"]) == (["A", "B"], True)


async def test_a_playlists_secrets_serve_only_its_own_servers_channels(tmp_path):
    with Provider() as web:
        web.pages["/l"] = listing("B", url=web.url("/1")) + listing("C", url="http://127.0.0.2/1")
        setting = f"{{url: '{web.url('/l', 'me:pw')}', headers: {{User-Agent: Box, X-Key: k}}}}"
        async with started(tmp_path, setting) as keeper:
            home, other = (channel.address for channel in keeper.channels[1:])
    assert (home.url, len(home.headers)) == (web.url("/1", "me:pw"), 2)
    assert (other.url, other.headers) == ("http://127.0.0.2/1", (("User-Agent", "Box"),))


def test_a_receiver_follows_a_playlist_and_shows_drm_and_a_bad_copy(tmp_path, receiver_in):
    protected = media_list(['#EXT-X-KEY:METHOD=SAMPLE-AES,URI="skd://a"', "0.ts"])
    with Provider({"/l": listing("A"), "/b.m3u8": protected}) as web:
        playlists = [{"url": web.url("/l"), "refresh": "1s"}]
        with receiver_in(tmp_path, {}, filters=[], playlists=playlists) as receiver:
            assert list(receiver.states()) == ["A"]
            web.pages["/l"] = listing("B", url=web.url("/b.m3u8"))
            wait_for(lambda: receiver.states() == {"B": "scrambled"})
            assert "DRM" in receiver.channels()["B"]["cause"]
            web.pages["/l"] = "<html>Expired</html>"
            wait_for(lambda: "last good copy" in str(receiver.api("alarms")))
            assert list(receiver.states()) == ["B"]
