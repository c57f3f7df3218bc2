import asyncio
import shutil

from stbfilter.config.filters import FilterConfig
from stbfilter.config.lineup import load_config
from stbfilter.daemon.daemon import Daemon
from stbfilter.daemon.library import WAITING
from tests.support.examples import write
from tests.support.footage import picture


async def test_long_clips_hold_up_no_filter_and_a_lost_folder_loses_none(
    tmp_path, receiver_in, media, monkeypatch
):
    (tmp_path / "ads").mkdir()
    shutil.copy(media.advert, tmp_path / "ads")
    receiver = receiver_in(tmp_path, {}, filters=[{"clip": tmp_path / "ads"}])
    monkeypatch.setattr("stbfilter.daemon.daemon.HEALTH_S", 0.05)
    hours = [picture(1), picture(2)], None, [0, 3 * 3600]
    films = [FilterConfig(name=n, clip=write(tmp_path / f"{n}.mkv", *hours)) for n in "abcde"]

    async def until(condition):
        async with asyncio.timeout(200):
            while not condition():  # noqa: ASYNC110
                await asyncio.sleep(0.05)

    async with Daemon(load_config(receiver.config)) as daemon:
        await until(lambda: not daemon.filters()["advert"].error)
        await daemon.put_filters(films)
        await daemon.put_filters([FilterConfig(name="cut", clip=media.advert, in_s=1, out_s=3)])
        await until(lambda: not daemon.filters()["cut"].error)
        assert daemon.filters()["cut"].kept_s == (1, 3)
        assert {daemon.filters()[film.name].error for film in films} == {WAITING}

        shutil.rmtree(tmp_path / "ads")
        await daemon.reload(load_config(receiver.config))
        await until(lambda: "ads are gone" in str(daemon.figures().alarms))
        assert daemon.filters()["advert"].error is None
